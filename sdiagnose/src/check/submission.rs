//! Asks Slurm whether it would accept these options, the site's own rules included.

use crate::sbatch::Setting;
use gather::slurm::{Error, Session};

pub enum Verdict {
    Accepted {
        partition: Option<String>,
    },
    /// Slurm's words.
    Refused(String),
}

/// sbatch is given the options and an empty command, and never the script.
pub fn test(slurm: &Session, settings: &[Setting]) -> Result<Verdict, Error> {
    let is_memory =
        |setting: &Setting| ["mem", "mem-per-cpu", "mem-per-gpu"].contains(&setting.name.as_str());
    // On one command line the forms of memory conflict, while a command line may override a script's.
    let memory_overridden = settings.iter().any(|setting| is_memory(setting) && setting.line.is_none());
    let passed = settings.iter().filter(|setting| {
        let is_overridden = memory_overridden && is_memory(setting) && setting.line.is_some();
        !is_overridden
            && !["wrap", "help", "usage", "version", "verbose", "quiet", "wait"]
                .contains(&setting.name.as_str())
    });
    let spelt = passed.map(|Setting { name, value, .. }| {
        value.as_ref().map_or(format!("--{name}"), |value| format!("--{name}={value}"))
    });
    let arguments: Vec<String> = ["--wrap=true".into()].into_iter().chain(spelt).collect();
    let printed = slurm.test_submission(&arguments)?;
    if printed.success {
        // Its start time is left aside: it counts every waiting job as if each had the cluster to itself.
        let named =
            printed.stderr.split_once(" in partition ").and_then(|(_, rest)| rest.split_whitespace().next());
        return Ok(Verdict::Accepted { partition: named.map(String::from) });
    }
    if printed.stderr.contains("Unable to contact") {
        return Err(Error::TimedOut);
    }
    let lines =
        printed.stderr.lines().filter(|line| !line.starts_with("Try \"sbatch") && !line.trim().is_empty());
    let words = lines.map(|line| {
        ["sbatch: ", "error: ", "fatal: ", "allocation failure: "]
            .iter()
            .fold(line, |line, prefix| line.trim_start_matches(prefix))
    });
    Ok(Verdict::Refused(words.map(|line| line.trim_end_matches('.')).collect::<Vec<_>>().join("; ")))
}
