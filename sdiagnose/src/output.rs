//! Standard output.

use std::io::{self, Write};

/// Prints text, and says nothing if the reader has gone.
pub fn print(text: &str) {
    let _ = io::stdout().write_all(text.as_bytes());
}

pub fn diagnosis(diagnosis: &diagnosis::Diagnosis, json: bool) {
    print(&if json { diagnosis.to_json() } else { diagnosis.to_string() });
}
