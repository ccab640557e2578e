//! The causes: what the user must fix. Their ids are stable.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Cause {
    TimeLimit,
    Cancelled,
    Preempted,
    Requeued,
    NodeFailure,
    Unkillable,
    OutOfMemory,
    GpuOutOfMemory,
    OutputUnwritable,
    DiskQuota,
    DiskFull,
    Filesystem,
    FileNotFound,
    PermissionDenied,
    CommandNotFound,
    ModuleNotFound,
    PackageNotFound,
    SharedLibrary,
    MissingHeader,
    Container,
    License,
    ScriptSyntax,
    Segfault,
    IllegalInstruction,
    BusError,
    FloatingPoint,
    Abort,
    Killed,
    GpuUnavailable,
    GpuFault,
    MpiLaunch,
    Communication,
    Network,
    ResourceLimit,
    ProgramError,
    #[default]
    Unknown,
    Success,
}

/// Whose problem it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Fault {
    Job,
    Cluster,
    Nobody,
    #[default]
    Unknown,
}

/// What a workflow manager should do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Retry {
    AsIs,
    #[default]
    AfterChange,
    NotNeeded,
}

impl Cause {
    /// The usual answer. A finding may know better.
    pub fn fault(self) -> Fault {
        use Cause::*;
        match self {
            NodeFailure | Unkillable | GpuFault => Fault::Cluster,
            Cancelled | Preempted | Requeued | Success => Fault::Nobody,
            Unknown | Killed | Communication | Filesystem | DiskFull => Fault::Unknown,
            _ => Fault::Job,
        }
    }

    /// The usual answer. A finding may know better.
    pub fn retry(self) -> Retry {
        use Cause::*;
        match self {
            NodeFailure | Unkillable | GpuFault | Preempted | Communication => Retry::AsIs,
            Cancelled | Requeued | Success => Retry::NotNeeded,
            _ => Retry::AfterChange,
        }
    }

    /// Completes "The job ...", with no text of the job's own, so it is fit for syslog and accounting.
    pub fn headline(self) -> &'static str {
        use Cause::*;
        match self {
            TimeLimit => "ran out of time",
            Cancelled => "was cancelled",
            Preempted => "was preempted",
            Requeued => "was requeued",
            NodeFailure => "was lost to a node failure",
            Unkillable => "had a process that could not be killed",
            OutOfMemory => "ran out of memory",
            GpuOutOfMemory => "ran out of GPU memory",
            OutputUnwritable => "could not open its output file",
            DiskQuota => "ran into a disk quota",
            DiskFull => "ran out of disk space",
            Filesystem => "hit a file system error",
            FileNotFound => "needed a file that does not exist",
            PermissionDenied => "was denied access to a file",
            CommandNotFound => "ran a command that was not found",
            ModuleNotFound => "could not load a module or environment",
            PackageNotFound => "needed a package that is not installed",
            SharedLibrary => "could not load a shared library",
            MissingHeader => "needed a header file that was not found",
            Container => "could not start its container",
            License => "could not get a licence",
            ScriptSyntax => "has an error in its script",
            Segfault => "crashed with a segmentation fault",
            IllegalInstruction => "crashed on an illegal instruction",
            BusError => "crashed with a bus error",
            FloatingPoint => "crashed on an arithmetic error",
            Abort => "aborted",
            Killed => "was killed by a signal",
            GpuUnavailable => "could not use a GPU",
            GpuFault => "hit a GPU hardware fault",
            MpiLaunch => "could not launch its parallel tasks",
            Communication => "lost contact between its tasks",
            Network => "could not reach the network",
            ResourceLimit => "ran into a per-process limit",
            ProgramError => "stopped on an error in its program",
            Unknown => "failed",
            Success => "finished successfully",
        }
    }
}
