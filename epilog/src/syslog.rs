//! Lines for the site's staff. They never hold text from a log.

use crate::publish::Outcome;
use diagnosis::{Facts, text::clean};
use std::os::unix::net::UnixDatagram;
use syslog::{Facility, Formatter3164, LogFormat, Severity};

/// The socket never blocks: a stalled syslog daemon must not hold a node.
fn send(severity: Severity, message: &str) {
    let format = Formatter3164 {
        facility: Facility::LOG_DAEMON,
        hostname: None,
        process: "slurm-diagnose".into(),
        pid: std::process::id(),
    };
    let mut line = vec![];
    let (Ok(()), Ok(socket)) = (format.format(&mut line, severity, clean(message)), UnixDatagram::unbound())
    else {
        return;
    };
    let _ = socket
        .set_write_timeout(Some(std::time::Duration::from_millis(100)))
        .and_then(|()| socket.send_to(&line, "/dev/log"));
}

pub fn warn(message: &str) {
    send(Severity::LOG_WARNING, message);
}

/// One line of `key=value` pairs for each diagnosis.
pub fn verdict(facts: &Facts, node: &str, outcome: &Outcome) {
    let value = |text: &str| match text.contains(|c: char| !c.is_ascii_graphic() || "\"=\\".contains(c)) {
        true => format!("{:?}", clean(text)),
        false => text.into(),
    };
    let mut line = format!(
        "job={} user={} node={} cause={} confidence={} rule={} fault={} file={}",
        facts.id,
        value(facts.user.as_deref().unwrap_or("unknown")),
        value(outcome.node.as_deref().unwrap_or(node)),
        outcome.cause,
        outcome.confidence,
        value(&outcome.rule),
        outcome.fault,
        value(outcome.file.as_deref().unwrap_or("none")),
    );
    if let Some(error) = &outcome.error {
        line += &format!(" error={} verdict={}", value(error), value(outcome.cause.headline()));
    }
    send(if outcome.error.is_some() { Severity::LOG_WARNING } else { Severity::LOG_INFO }, &line);
}
