//! Puts the diagnosis in the first place that takes it, readable by no more people than what it quotes.

use crate::deadline::{Deadline, within};
use crate::job::Job;
use crate::node::Node;
use crate::system::AsUser;
use diagnosis::history::{self, Written};
use diagnosis::{Cause, Confidence, Diagnosis, Fault, Finding};
use gather::job_files::HOME_FOLDER;
use serde::{Deserialize, Serialize};
use std::fs::{self, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// What root learns from the user's child. It holds no text from the job.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub cause: Cause,
    pub confidence: Confidence,
    pub rule: String,
    pub fault: Fault,
    /// Where it went wrong, if that is known to be a particular node.
    pub node: Option<String>,
    pub file: Option<String>,
    pub error: Option<String>,
}

impl Outcome {
    pub fn of(finding: &Finding) -> Self {
        let Finding { cause, confidence, fault, .. } = *finding;
        Self {
            cause,
            confidence,
            fault,
            rule: finding.rule.clone(),
            node: finding.node.clone(),
            file: None,
            error: None,
        }
    }
}

pub struct Sources {
    /// The logs that were read.
    pub origins: Vec<(PathBuf, Metadata)>,
    /// Folders that did not answer.
    pub hung: Vec<PathBuf>,
}

#[derive(Clone)]
struct Draft {
    diagnosis: Diagnosis,
    file_name: String,
    attempt: u32,
    json: bool,
    /// Written with the plugin's record of the batch step, by the job's own Epilog.
    first_hand: bool,
    quotes_private_text: bool,
    origins: Vec<(PathBuf, Metadata)>,
}

fn places(node: &Node, job: &Job) -> Vec<PathBuf> {
    job.files().places(
        job.facts.work_dir.as_deref(),
        job.home().as_deref(),
        node.settings.fallback_dir.as_deref(),
    )
}

/// `None` when a better diagnosis of this attempt is already there.
pub fn publish(
    _: AsUser,
    node: &Node,
    job: &Job,
    finding: Finding,
    sources: Sources,
    deadline: Deadline,
) -> Option<Outcome> {
    let facts = &job.facts;
    let mut outcome = Outcome::of(&finding);
    let mut draft = Draft {
        quotes_private_text: finding.private,
        diagnosis: Diagnosis::of_job(facts, finding),
        file_name: facts.id.file_name(),
        attempt: facts.attempt + 1,
        json: job.options.json,
        first_hand: facts.batch.is_some() && !facts.orphaned,
        origins: sources.origins,
    };
    let mut places = places(node, job);
    places.retain(|place| !sources.hung.contains(place));
    let mut errors = vec![];
    for (index, place) in places.iter().enumerate() {
        let patience = if index + 1 == places.len() { deadline.share(1.0) } else { deadline.share(1.0) / 2 };
        let (attempt, folder) = (draft.clone(), place.clone());
        match within(patience, move || attempt.put(&folder)).unwrap_or(Err(io::ErrorKind::TimedOut.into())) {
            Ok(false) => return None,
            Ok(true) => {
                outcome.file = Some(place.join(&draft.file_name).to_string_lossy().into());
                return Some(outcome);
            }
            Err(error) => {
                if outcome.cause != Cause::OutputUnwritable {
                    let note =
                        format!("This file could not be written to {}: {}.", place.display(), error.kind());
                    draft.diagnosis.notes.push(diagnosis::text::clean(&note));
                }
                errors.push(error.kind().to_string());
            }
        }
    }
    outcome.error = Some(format!("no place could be written: {}", errors.join(", ")));
    Some(outcome)
}

/// The job's diagnosis, wherever it is.
pub fn find_written(_: AsUser, node: &Node, job: &Job) -> Option<Written> {
    places(node, job)
        .iter()
        .find_map(|place| Written::parse(&read_own(&place.join(job.facts.id.file_name()))?.0))
}

/// A regular file of this user's. In a shared folder, somebody else may have put one of that name.
fn read_own(path: &Path) -> Option<(String, Metadata)> {
    fs::symlink_metadata(path).ok().filter(Metadata::is_file)?;
    let file = gather::logs::open_regular(path).ok()?;
    let metadata =
        file.metadata().ok().filter(|metadata| metadata.uid() == nix::unistd::getuid().as_raw())?;
    let mut text = String::new();
    file.take(1 << 20).read_to_string(&mut text).ok()?;
    Some((text, metadata))
}

impl Draft {
    fn put(mut self, folder: &Path) -> io::Result<bool> {
        if folder.ends_with(HOME_FOLDER) && !folder.exists() {
            // Another epilog may get there first. Any other error shows again in the write.
            let _ = fs::create_dir(folder);
        }
        let path = folder.join(&self.file_name);
        // Job ids come round again, so a file from long ago is another job's.
        let is_recent = |metadata: &Metadata, limit| {
            metadata.modified().is_ok_and(|time| time.elapsed().unwrap_or_default() < limit)
        };
        let earlier =
            read_own(&path).and_then(|(text, metadata)| Some((Written::parse(&text)?, text, metadata)));
        match earlier {
            Some((written, _, _)) if written.attempt < self.attempt => {
                self.diagnosis.earlier_attempts = written.into_lines()
            }
            Some((written, text, metadata))
                if !self.first_hand && is_recent(&metadata, Duration::from_secs(30 * 86_400)) =>
            {
                let late =
                    Written::parse(&self.diagnosis.to_string()).filter(|_| written.attempt > self.attempt);
                let Some(late) = late else { return Ok(false) };
                return replace(&path, &history::insert(&text, late), |_| metadata.mode()).map(|()| true);
            }
            Some((written, _, _)) if written.attempt == self.attempt => {
                self.diagnosis.earlier_attempts = written.earlier_attempts
            }
            _ => {}
        }
        let real_folder = folder.canonicalize()?;
        let mode = |group| self.mode(&real_folder, group);
        // The JSON first: whoever waits for the text may read it next.
        let json = folder.join(format!("{}.json", self.file_name));
        if self.json {
            replace(&json, &self.diagnosis.to_json(), mode)?;
        }
        replace(&path, &self.diagnosis.to_string(), mode).inspect_err(|_| drop(fs::remove_file(&json)))?;
        Ok(true)
    }

    fn mode(&self, folder: &Path, group: u32) -> u32 {
        let allowed_by = |(path, log): &(PathBuf, Metadata)| match log.mode() & 0o044 {
            _ if path.parent() != Some(folder) => 0,
            // Where the groups differ, only a log that everybody can read says anything about ours.
            readers if log.gid() != group && readers != 0o044 => 0,
            readers => readers,
        };
        let readers =
            self.origins.iter().map(allowed_by).reduce(|a, b| a & b).filter(|_| !self.quotes_private_text);
        0o600 | readers.unwrap_or(0)
    }
}

/// Atomic, and leaves nothing behind if it fails. `mode` is given the new file's group.
fn replace(path: &Path, text: &str, mode: impl Fn(u32) -> u32) -> io::Result<()> {
    let mut file =
        tempfile::Builder::new().prefix(".diagnosis-").tempfile_in(path.parent().unwrap_or(path))?;
    file.as_file_mut().write_all(text.as_bytes())?;
    // Some file systems have no modes. The file then stays as private as they make it.
    let _ = file.as_file().set_permissions(Permissions::from_mode(mode(file.as_file().metadata()?.gid())));
    let (file, temporary) = file.into_parts();
    // Network file systems report a full disk or a quota only at the close.
    nix::unistd::close(file)?;
    Ok(temporary.persist(path)?)
}
