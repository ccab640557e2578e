//! The batch script's text, by line.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Slurm's own default limit on a script's size.
const MAX_BYTES: u64 = 4 << 20;
const MAX_JOINED_LINES: usize = 50;

pub struct Script(Vec<String>);

impl Script {
    /// Reads slurmd's copy, before the job has started. `None` unless bash will read BASH_ENV for it.
    pub fn read(path: &Path) -> Option<Self> {
        let mut bytes = vec![];
        File::open(path).ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
        Self::parse(&String::from_utf8_lossy(&bytes))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let words = text.lines().next()?.strip_prefix("#!")?.split_whitespace();
        let mut words = words.skip_while(|word| word.ends_with("/env") || *word == "-S");
        let is_bash = words.next()?.rsplit('/').next() == Some("bash");
        let unfit = |flag: &str| {
            ["--posix", "--verbose"].contains(&flag)
                || !flag.starts_with("--") && flag.contains(['v', 'p', 'r', 'i']) && flag.starts_with('-')
        };
        (is_bash && !words.any(unfit)).then(|| Self(text.lines().map(String::from).collect()))
    }

    fn line(&self, number: u32) -> Option<&str> {
        self.0.get((number as usize).checked_sub(1)?).map(|line| line.trim())
    }

    fn continues(&self, number: u32) -> bool {
        self.line(number).is_some_and(|line| {
            !line.starts_with('#') && (line.ends_with(['\\', '|']) || line.ends_with("&&"))
        })
    }

    /// The statement that begins at this line, with its continuation lines joined on.
    pub fn statement(&self, first: u32) -> String {
        let numbers = (first..=u32::MAX)
            .take(MAX_JOINED_LINES)
            .take_while(|&number| number == first || self.continues(number - 1));
        let lines: Vec<&str> = numbers
            .filter_map(|number| self.line(number))
            .map(|line| line.trim_end_matches('\\').trim_end())
            .collect();
        lines.join(" ")
    }

    /// The first line of the statement that holds `command`, which bash reported at `line`.
    ///
    /// Bash gives some commands' last line. For code from `eval` and for traps it gives numbers that
    /// are not the script's at all, and then the answer is `None`.
    pub fn locate(&self, line: u32, command: &str) -> Option<u32> {
        let word = first_word(command);
        let earliest = line.saturating_sub(command.matches('\n').count() as u32).max(2);
        (earliest..=line).rev().find_map(|mut number| {
            while number > 2 && line - number < MAX_JOINED_LINES as u32 && self.continues(number - 1) {
                number -= 1;
            }
            let statement = self.statement(number);
            (!statement.starts_with('#') && statement.contains(word)).then_some(number)
        })
    }
}

/// Bash respaces a command when it prints it, but leaves its first word alone.
pub fn first_word(command: &str) -> &str {
    let word = command.split_whitespace().next().unwrap_or_default();
    word.find("((").map_or(word, |at| &word[..at + 2])
}
