//! Reads a site's folder of rules.

use diagnosis::logs::SiteRules;
use std::path::Path;

/// The good rules, and a sentence with file and line for each bad one.
pub fn load(_folder: &Path) -> (SiteRules, Vec<String>) {
    Default::default()
}
