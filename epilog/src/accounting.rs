//! The last resort when no file could be written: the job's SystemComment.

use crate::node::Node;
use crate::publish::Outcome;
use crate::system;
use diagnosis::Facts;
use std::{thread, time::Duration};

/// Runs after the epilog has returned, because a short job may not have reached the database yet.
pub fn leave_verdict(node: &Node, facts: &Facts, outcome: &Outcome) {
    if facts.slurm.as_ref().is_some_and(|job| job.system_comment.is_some()) {
        return;
    }
    let number = facts.id.number.to_string();
    let comment = format!(
        "SystemComment=slurm-diagnose: {} ({}): the job {}",
        outcome.cause,
        outcome.confidence,
        outcome.cause.headline()
    );
    system::detach(Duration::from_secs(60), || {
        for pause in [0, 2, 5, 15] {
            thread::sleep(Duration::from_secs(pause));
            let settled = node.ask(Duration::from_secs(5), |slurm| {
                let rows = slurm.run("sacct", &["-nPX", "-j", &number, "-o", "jobidraw,systemcomment"])?;
                let existing =
                    rows.lines().find_map(|row| row.strip_prefix(number.as_str())?.strip_prefix('|'));
                if existing == Some("") {
                    slurm.run(
                        "sacctmgr",
                        &["-i", "modify", "job", "where", &format!("jobid={number}"), "set", &comment],
                    )?;
                }
                Ok(existing.is_some())
            });
            if settled != Ok(false) {
                break;
            }
        }
    });
}
