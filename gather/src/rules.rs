//! Reads a site's folder of rules.

use crate::logs::open_regular;
use diagnosis::logs::SiteRules;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The good rules, and a sentence with file and line for each bad one.
pub fn load(folder: &Path) -> (SiteRules, Vec<String>) {
    let mut rules = SiteRules::default();
    let paths = match rule_files(folder) {
        Ok(paths) => paths,
        Err(error) => {
            return (rules, vec![format!("{}: the rules cannot be read: {error}", folder.display())]);
        }
    };
    let mut problems = Vec::new();
    for path in paths {
        let mut bytes = Vec::new();
        let faults = match open_regular(&path).and_then(|mut file| file.read_to_end(&mut bytes)) {
            Ok(_) => rules.add_file(&String::from_utf8_lossy(&bytes)),
            Err(error) => vec![format!("cannot be read: {error}")],
        };
        problems.extend(faults.iter().map(|fault| format!("{}: {fault}", path.display())));
    }
    (rules, problems)
}

fn rule_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")));
    paths.sort();
    Ok(paths)
}
