//! The names of jobs and steps.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArrayTask {
    pub job: u32,
    pub index: u32,
}

/// A job as its owner knows it: `48213`, or `48213_7` for an array task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobId {
    /// Slurm's internal id, which differs for each task of an array.
    pub number: u32,
    pub array: Option<ArrayTask>,
}

impl JobId {
    pub fn file_name(&self) -> String {
        format!("job-{self}.diagnosis")
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.array {
            Some(ArrayTask { job, index }) => write!(f, "{job}_{index}"),
            None => write!(f, "{}", self.number),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StepId(pub u32);

impl StepId {
    pub const INTERACTIVE: Self = Self(0xffff_fffa);
    pub const BATCH: Self = Self(0xffff_fffb);
    pub const EXTERN: Self = Self(0xffff_fffc);

    /// Whether `srun` started this step.
    pub fn is_numbered(self) -> bool {
        self.0 < 0xffff_fff0
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::BATCH => f.write_str("batch"),
            Self::EXTERN => f.write_str("extern"),
            Self::INTERACTIVE => f.write_str("interactive"),
            Self(number) => write!(f, "{number}"),
        }
    }
}
