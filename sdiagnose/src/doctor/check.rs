//! The result of one check.

use diagnosis::text::clean;
use serde::Serialize;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Skipped,
    Warning,
    Fault,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub message: String,
    /// A sentence, then on further lines whatever is to be pasted.
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(name: &'static str, message: impl Into<String>) -> Self {
        Self { name, status: Status::Ok, message: message.into(), fix: None }
    }

    pub fn skipped(name: &'static str, message: impl Into<String>) -> Self {
        Self { status: Status::Skipped, ..Self::ok(name, message) }
    }

    pub fn warning(name: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { name, status: Status::Warning, message: message.into(), fix: Some(fix.into()) }
    }

    pub fn fault(name: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: Status::Fault, ..Self::warning(name, message, fix) }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let label = match self.status {
            Status::Ok => "ok",
            Status::Skipped => "skipped",
            Status::Warning => "WARNING",
            Status::Fault => "FAULT",
        };
        writeln!(f, "{label:8} {:11} {}", self.name, clean(&self.message))?;
        for (index, line) in self.fix.iter().flat_map(|fix| fix.lines()).enumerate() {
            writeln!(f, "{:21}{}{}", "", if index == 0 { "Fix: " } else { "    " }, clean(line))?;
        }
        Ok(())
    }
}
