//! What an argument names.

use crate::trouble::{Kind, Trouble};
use diagnosis::text::quote;
use gather::slurm::indices;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Job(Wanted),
    File(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub number: u32,
    pub part: Part,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Whole,
    Task(u32),
    Tasks(Vec<u32>),
    Component(u32),
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.part {
            Part::Whole => write!(f, "{}", self.number),
            Part::Task(index) => write!(f, "{}_{index}", self.number),
            Part::Tasks(list) => write!(f, "{}_[{}]", self.number, indices::fold(list)),
            Part::Component(offset) => write!(f, "{}+{offset}", self.number),
        }
    }
}

/// One argument may list several ids with commas, as it may for squeue and sacct.
pub fn parse(argument: &OsStr) -> Result<Vec<Target>, Trouble> {
    let text = argument.to_string_lossy();
    let mut depth = 0;
    let words = text.split(|c: char| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth == 0 && (c == ',' || c.is_whitespace())
    });
    let ids: Option<Vec<Target>> =
        words.filter(|word| !word.is_empty()).map(|word| id(word).map(Target::Job)).collect();
    match ids.filter(|ids| !ids.is_empty()) {
        Some(ids) => Ok(ids),
        None if text.contains(".diagnosis") || Path::new(argument).exists() => {
            Ok(vec![Target::File(argument.into())])
        }
        None => Err(Trouble::new(
            Kind::BadInput,
            format!("{} is not a job's id, a file or a command; see sdiagnose --help.", quote(&text)),
        )),
    }
}

fn id(word: &str) -> Option<Wanted> {
    // A step, such as 123.batch in sacct's output, stands for its job.
    let is_step =
        |step: &str| ["batch", "extern", "interactive"].contains(&step) || step.parse::<u32>().is_ok();
    let word = word.split_once('.').filter(|(_, step)| is_step(step)).map_or(word, |(job, _)| job);
    let (number, rest) = word.split_at(word.find(['_', '+']).unwrap_or(word.len()));
    let part = match rest.split_at(rest.len().min(1)) {
        ("", _) | ("_", "*") => Part::Whole,
        ("+", offset) => Part::Component(offset.parse().ok()?),
        (_, list) => list.parse().map(Part::Task).ok().or_else(|| indices::expand(list).map(Part::Tasks))?,
    };
    // Slurm reads 0 as "every job".
    Some(Wanted { number: number.parse().ok().filter(|&number| number > 0)?, part })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_read_as_slurms_commands_print_them() {
        let ids = parse(OsStr::new("12,12_4.batch,12+1,12_[1-3,7%2] 13.0\n")).unwrap();
        let shown =
            ids.iter().map(|id| if let Target::Job(id) = id { id.to_string() } else { String::new() });
        assert_eq!(shown.collect::<Vec<_>>(), ["12", "12_4", "12+1", "12_[1-3,7]", "13"]);
        for wrong in ["0", "", "12_", "12x", "99999999999", "chek"] {
            assert_eq!(parse(OsStr::new(wrong)).unwrap_err().kind, Kind::BadInput, "{wrong}");
        }
    }
}
