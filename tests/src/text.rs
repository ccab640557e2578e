//! Assertions on text that show the whole text when they fail.

use std::{fmt, fs, ops::Deref, path::Path};

#[derive(Clone, Debug, PartialEq)]
pub struct Text(String);

/// Line wrapping and alignment are left to the snapshot tests.
fn flow(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Text {
    #[track_caller]
    pub fn read(path: &Path) -> Self {
        let bytes = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        Self(String::from_utf8_lossy(&bytes).into())
    }

    /// The `Cause:` line begins with `cause`, as in `segfault` or `segfault (certain)`.
    #[track_caller]
    pub fn is(&self, cause: &str) -> &Self {
        assert!(self.0.contains(&format!("\nCause:  {cause}")), "the cause should be {cause}:\n{self}");
        self
    }

    #[track_caller]
    pub fn has(&self, words: &str) -> &Self {
        assert!(flow(&self.0).contains(&flow(words)), "{words:?} is missing:\n{self}");
        self
    }

    #[track_caller]
    pub fn lacks(&self, words: &str) -> &Self {
        assert!(!flow(&self.0).contains(&flow(words)), "{words:?} should not be there:\n{self}");
        self
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
