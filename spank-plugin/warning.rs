//! Finds the job's `--signal`. Slurm's record does not show it, and a job that it ends looks killed.

use nix::sys::signal::Signal;
use record::{Millis, Warning};
use std::io::Read;
use std::{fs::File, path::Path};

/// The last `--signal` among the words of a command line or of `#SBATCH` lines.
pub fn among<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut words = words.into_iter();
    let mut found = None;
    while let Some(word) = words.next() {
        found = if word == "--signal" { words.next() } else { word.strip_prefix("--signal=").or(found) };
    }
    found
}

pub fn in_script(path: &Path) -> Option<Warning> {
    let mut head = vec![];
    File::open(path).ok()?.take(16 << 10).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    let header = head.lines().take_while(|line| line.trim().is_empty() || line.trim_start().starts_with('#'));
    let directives = header.filter_map(|line| line.strip_prefix("#SBATCH")?.split('#').next());
    parse(among(directives.flat_map(str::split_whitespace))?)
}

/// `[R:][B:]SIGNAL[@SECONDS]`.
pub fn parse(value: &str) -> Option<Warning> {
    let value = value.trim_matches(['"', '\'']).rsplit(':').next()?.to_ascii_uppercase();
    let (name, seconds) = value.split_once('@').unwrap_or((&value, "60"));
    let by_name =
        || format!("SIG{}", name.trim_start_matches("SIG")).parse::<Signal>().ok().map(|signal| signal as u8);
    Some(Warning {
        signal: name.parse().ok().or_else(by_name)?,
        before: Millis::seconds(seconds.parse().ok()?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_read() {
        let read = |line: &str| {
            among(line.split(' ')).and_then(parse).map(|warning| (warning.signal, warning.before.0 / 1000))
        };
        assert_eq!(read("--signal=B:USR1@120 -t 5"), Some((10, 120)));
        assert_eq!(read("--signal=1 --signal R:B:sigterm"), Some((15, 60)));
        assert_eq!(read("--signal=\"12@5\""), Some((12, 5)));
        assert_eq!(read("--signals=1"), None);
    }
}
