//! A batch script's text, and the directives that sbatch takes from it.

use super::{Options, Setting, Word};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Far more than sbatch accepts by default.
const LARGEST: u64 = 16 << 20;

pub struct Script {
    /// As the file has it.
    pub raw: String,
    /// Without a byte-order mark or carriage returns, so that those faults hide no others.
    pub text: String,
}

pub struct Directive<'a> {
    /// Counted from 1.
    pub line: usize,
    /// What follows `#SBATCH`.
    pub text: &'a str,
}

impl Script {
    pub fn read(path: &Path) -> io::Result<Self> {
        Self::from_file(gather::logs::open_regular(path)?)
    }

    pub fn from_file(file: File) -> io::Result<Self> {
        let mut bytes = vec![];
        file.take(LARGEST).read_to_end(&mut bytes)?;
        let raw = String::from_utf8_lossy(&bytes).into_owned();
        let text = raw.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { raw, text })
    }

    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.lines())
    }

    pub fn line(&self, number: usize) -> &str {
        self.text.lines().nth(number - 1).unwrap_or_default()
    }

    /// The line at which sbatch stops looking for directives.
    pub fn first_command(&self) -> Option<usize> {
        let is_command = |line: &str| !line.trim_ascii().is_empty() && !line.trim_ascii().starts_with('#');
        self.lines().find(|(_, line)| is_command(line)).map(|(number, _)| number)
    }

    /// For each component of the job, of which there is usually one.
    pub fn directives(&self) -> Vec<Vec<Directive<'_>>> {
        let end = self.first_command().unwrap_or(usize::MAX);
        let mut components = vec![vec![]];
        for (line, text) in self.lines().take_while(|(number, _)| *number < end) {
            match text.strip_prefix("#SBATCH") {
                Some(text) if ["hetjob", "packjob"].contains(&text.trim().to_lowercase().as_str()) => {
                    components.push(vec![])
                }
                Some(text) => {
                    components.last_mut().into_iter().for_each(|all| all.push(Directive { line, text }))
                }
                None => {}
            }
        }
        components
    }

    pub fn settings(&self, options: &Options) -> Vec<Vec<Setting>> {
        let of = |directives: Vec<Directive>| directives.iter().flat_map(|it| it.settings(options)).collect();
        self.directives().into_iter().map(of).collect()
    }
}

impl Directive<'_> {
    /// `None` where a quote is left open. Unlike a shell, sbatch takes a `#` inside a word as a comment too.
    pub fn words(&self) -> Option<Vec<String>> {
        let (mut words, mut word, mut open) = (vec![], String::new(), None);
        let mut characters = self.text.chars();
        while let Some(character) = characters.next() {
            match (character, open) {
                ('\\', _) => word.extend(characters.next()),
                (_, Some(mark)) if character == mark => open = None,
                ('"' | '\'', None) => open = Some(character),
                ('#', None) => break,
                (_, None) if character.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
                _ => word.push(character),
            }
        }
        words.push(word);
        words.retain(|word| !word.is_empty());
        open.is_none().then_some(words)
    }

    pub fn settings(&self, options: &Options) -> Vec<Setting> {
        let words = options.words(&self.words().unwrap_or_default(), Some(self.line));
        words.into_iter().filter_map(Word::into_setting).collect()
    }
}
