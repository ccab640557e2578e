//! Many jobs at once, from `squeue`.

use super::parse::Fields;
use super::session::{SEPARATOR, rows};
use super::{Error, JobRecord, Session};
use record::WaitStatus;

/// Each of squeue's columns, and scontrol's key for it.
const COLUMNS: [(&str, &str); 29] = [
    ("JobID", "JobId"),
    ("ArrayJobID", "ArrayJobId"),
    ("ArrayTaskID", "ArrayTaskId"),
    ("HetJobID", "HetJobId"),
    ("HetJobOffset", "HetJobOffset"),
    ("Name", "JobName"),
    ("UserName", "UserId"),
    ("UserID", "Uid"),
    ("State", "JobState"),
    ("Reason", "Reason"),
    ("Dependency", "Dependency"),
    ("Partition", "Partition"),
    ("Account", "Account"),
    ("QOS", "QOS"),
    ("TimeLimit", "TimeLimit"),
    ("TimeUsed", "RunTime"),
    ("tres-alloc", "TRES"),
    ("SubmitTime", "SubmitTime"),
    ("StartTime", "StartTime"),
    ("EndTime", "EndTime"),
    ("NodeList", "NodeList"),
    ("WorkDir", "WorkDir"),
    ("StdOut", "StdOut"),
    ("StdErr", "StdErr"),
    ("BatchFlag", "BatchFlag"),
    ("RestartCnt", "Restarts"),
    ("PriorityLong", "Priority"),
    ("exit_code", "RawExit"),
    ("DerivedEC", "RawDerivedExit"),
];

impl Session {
    /// All the jobs of a user that the controller still has.
    pub fn jobs_of(&self, user: &str) -> Result<Vec<JobRecord>, Error> {
        self.queue(&["--states=all", &format!("--user={user}")])
    }

    pub fn pending_in(&self, partitions: &str) -> Result<Vec<JobRecord>, Error> {
        self.queue(&["--states=PENDING", &format!("--partition={partitions}")])
    }

    fn queue(&self, filters: &[&str]) -> Result<Vec<JobRecord>, Error> {
        let format = COLUMNS.map(|(column, _)| format!("{column}:{SEPARATOR}")).join(",");
        let text =
            self.controller("squeue", &[&["--all", "--noheader", "--Format", &format], filters].concat())?;
        Ok(rows(&text, COLUMNS.len()).into_iter().filter_map(record).collect())
    }
}

fn record(row: Vec<&str>) -> Option<JobRecord> {
    let fields: Fields = COLUMNS.iter().map(|(_, key)| *key).zip(row).collect();
    let mut record = JobRecord::of(&fields)?;
    let job = &mut record.job;
    // Some releases print the raw status, and others CODE:SIGNAL.
    let status = |key| {
        fields
            .value(key)
            .map(WaitStatus)
            .or_else(|| super::parse::exit_status(fields.get(key)?))
            .unwrap_or_default()
    };
    (job.exit, job.derived_exit) = (status("RawExit"), status("RawDerivedExit"));
    // For an array task with the default output, squeue 22.05 names a file that Slurm does not use.
    let unused = format!("/slurm-{}.out", job.id.number);
    for path in [&mut job.stdout, &mut job.stderr] {
        path.take_if(|path| job.id.array.is_some() && path.ends_with(&unused));
    }
    Some(record)
}
