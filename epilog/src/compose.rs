//! The user's half of the work: reads the job's files, judges, and writes.

use crate::deadline::{Deadline, within};
use crate::exchange::Mailbox;
use crate::job::Job;
use crate::node::Node;
use crate::publish::{self, Outcome};
use crate::system::AsUser;
use diagnosis::logs::{Log, Part};
use diagnosis::{Cause, KEPT_STDERR, judge};
use gather::job_files::ReadLogs;
use gather::logs::Depth;
use record::WaitStatus;
use std::path::PathBuf;

/// Whether a job that looks clean needs a file after all.
pub fn peek(user: AsUser, node: &Node, mut job: Job, deadline: Deadline) -> bool {
    let mailbox = Mailbox::of(user, &job);
    if let Some(mailbox) = &mailbox {
        let expected = job.shows_trouble() && !job.facts.opened_shell;
        mailbox.receive(&mut job.facts, expected.then(|| deadline.until(0.4)));
    }
    job.facts.logs = job.files().read_logs(Depth::Tail).logs;
    let needed = job.gets_a_file(node, &judge(&job.facts)) || replaces_a_failure(user, node, &job);
    if let (false, Some(mailbox)) = (needed, mailbox) {
        mailbox.clear();
    }
    needed
}

fn replaces_a_failure(user: AsUser, node: &Node, job: &Job) -> bool {
    job.facts.attempt > 0 && publish::find_written(user, node, job).is_some()
}

/// `None` when the job turns out to need no file.
pub fn diagnose(user: AsUser, node: &Node, mut job: Job, deadline: Deadline) -> Option<Outcome> {
    let mailbox = Mailbox::of(user, &job);
    if let Some(mailbox) = mailbox.clone() {
        // Other nodes report only when they can tell that there will be a file.
        let expected =
            job.always_gets_a_file(node) || job.shows_trouble() || judge(&job.facts).cause != Cause::Success;
        let (mut facts, patience) = (job.facts.clone(), deadline.until(0.5));
        let received = within(patience + deadline.share(0.1), move || {
            mailbox.receive(&mut facts, expected.then_some(patience));
            facts
        });
        job.facts = received.unwrap_or(job.facts);
    }

    let files = job.files();
    let mut hung = vec![];
    let mut origins = vec![];
    if job.facts.final_exit() == WaitStatus::IO_ERROR {
        let files = files.clone();
        job.facts.obstacle = within(deadline.share(0.2), move || gather::obstacle::find(&files)).flatten();
    } else {
        let clean = !job.shows_trouble() && job.facts.final_exit().is_success();
        let depth = if clean { Depth::Tail } else { Depth::Whole };
        let to_read = files.clone();
        let read = within(deadline.share(0.3), move || to_read.read_logs(depth)).unwrap_or_else(|| {
            hung.extend(files.output_folder().map(PathBuf::from));
            ReadLogs {
                problems: vec!["The log could not be read: its file system did not answer.".into()],
                ..ReadLogs::default()
            }
        });
        (job.facts.logs, origins) = (read.logs, read.origins);
        job.facts.missing_log = Some(read.problems.join(" ")).filter(|words| !words.is_empty());
    }

    if let Some(kept) = job.facts.batch.as_ref().and_then(|batch| batch.kept_stderr.clone()) {
        let parts = vec![Part { first_line: None, bytes: kept.into() }];
        job.facts.logs.push(Log { name: KEPT_STDERR.into(), parts, ..Log::default() });
        job.facts.missing_log = None;
    }

    let mut finding = judge(&job.facts);
    if finding.cause != Cause::Success && hung.is_empty() {
        let mut folders: Vec<PathBuf> =
            files.output_folder().into_iter().chain(job.facts.cwd()).map(PathBuf::from).collect();
        folders.dedup();
        let probed = within(deadline.share(0.1), move || {
            folders.iter().filter_map(|folder| gather::storage::probe(folder)).collect()
        });
        job.facts.storage = probed.unwrap_or_default();
        // Judging reads the logs through, so it is done again only if there is something to add.
        if matches!(finding.cause, Cause::DiskFull | Cause::DiskQuota)
            || job.facts.storage.iter().any(|storage| storage.shortage.is_some())
        {
            finding = judge(&job.facts);
        }
    }
    let wanted = job.gets_a_file(node, &finding) || replaces_a_failure(user, node, &job);
    let outcome = wanted
        .then(|| publish::publish(user, node, &job, finding, publish::Sources { origins, hung }, deadline))
        .flatten();
    if let Some(mailbox) = mailbox {
        within(deadline.share(0.2), move || mailbox.clear());
    }
    outcome
}
