//! Checks Slurm itself: its release, its commands, and what the controller has loaded.

use super::check::Check;
use super::epilog;
use super::host::Host;

pub fn release(host: &Host) -> Check {
    let conf = host.conf.path.display();
    match (host.release, host.conf.unreadable.first()) {
        (_, Some(file)) => Check::warning(
            "slurm",
            format!(
                "{conf} includes {}, which cannot be read, so the checks below may be wrong",
                file.display()
            ),
            "make the file readable, or correct the Include line",
        ),
        (Some(release), None) => Check::ok("slurm", format!("release {release}, configured by {conf}")),
        (None, None) => Check::fault(
            "slurm",
            "Slurm's release is unknown: its commands were not found, or do not run",
            "put the folder that holds scontrol on PATH, and run this again",
        ),
    }
}

pub fn commands(host: &Host) -> Check {
    let fix = || {
        let folder = host
            .client
            .as_ref()
            .map_or("THE FOLDER THAT HOLDS scontrol".into(), |client| client.bin_dir.to_string_lossy());
        format!("put this at the top of {}:\nslurm_bin_dir = {folder:?}", host.settings_path.display())
    };
    let Some(folder) = host.epilog_bin_dir() else {
        return Check::fault("commands", "the epilog has no PATH, and will not find Slurm's commands", fix());
    };
    if let Some(setting) = host.settings.slurm_bin_dir.as_ref().filter(|setting| **setting != folder) {
        return Check::fault(
            "commands",
            format!("slurm_bin_dir is {}, which has no scontrol", setting.display()),
            fix(),
        );
    }
    match ["sinfo", "sacct", "sacctmgr"].iter().find(|name| !folder.join(name).is_file()) {
        Some(name) => Check::warning(
            "commands",
            format!("the epilog also runs {name}, which is not in {}", folder.display()),
            "install all of Slurm's client commands on this node",
        ),
        None => Check::ok("commands", format!("the epilog finds scontrol in {}", folder.display())),
    }
}

pub fn controller(host: &Host) -> Option<Check> {
    let running = match host.client.as_ref()?.run("scontrol", &["show", "config"]) {
        Ok(text) => text,
        Err(error) => {
            return Some(Check::warning(
                "controller",
                format!("it cannot be asked, so diagnoses will lack Slurm's own record: {error}"),
                "see why this fails:\nscontrol ping",
            ));
        }
    };
    let pairs = running
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.trim(), value.trim()));
    let loaded: Vec<&str> =
        pairs.filter(|(key, _)| key.split('[').next() == Some("Epilog")).map(|(_, value)| value).collect();
    Some(match epilog::patterns(host).into_iter().find(|pattern| !loaded.contains(pattern)) {
        Some(pattern) => Check::warning(
            "controller",
            format!("it has not loaded Epilog={pattern}, so this node's slurmd may not have either"),
            "give the controller the same slurm.conf, then:\nscontrol reconfigure",
        ),
        None => Check::ok("controller", "it answers, and has loaded the same Epilog"),
    })
}
