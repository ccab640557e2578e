//! Adds what the kernel logged about the job or its nodes.

use crate::report::{KernelEvent, KernelEventKind as Kind, xid};
use crate::text::quote;
use crate::{Cause, Confidence, Evidence, Facts, Finding};

const MAX_SHOWN: usize = 4;

pub fn evidence(facts: &Facts, node: &str, event: &KernelEvent) -> Evidence {
    let pid = event.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
    let words = match &event.kind {
        Kind::OomKill { command, held, .. } => format!("killed {command}{pid}, which held {held}"),
        Kind::Crash { command, fault, object } => format!(
            "{command}{pid} hit {fault}{}",
            object.as_ref().map(|object| format!(" in {object}")).unwrap_or_default()
        ),
        Kind::Xid { code, device } => {
            let meaning =
                xid(*code).map_or("see NVIDIA's list of Xid errors".into(), |(meaning, hardware)| {
                    format!(
                        "{meaning}; that points to {}",
                        if hardware { "the hardware" } else { "the program" }
                    )
                });
            format!("GPU {device} reported Xid {code}{pid}: {meaning}")
        }
        Kind::MachineCheck { corrected: true } => {
            "a machine check: the hardware reported an error, probably a corrected one".into()
        }
        Kind::MachineCheck { corrected: false } => {
            format!("a machine check{pid}: the hardware had an error that it could not correct")
        }
        Kind::FileSystem { problem } => problem.clone(),
    };
    let place = if facts.nodes.len() > 1 { format!(" on {node}") } else { String::new() };
    let scope = if event.pid.is_some() { "" } else { " (node-wide, not tied to this job)" };
    Evidence::stated(format!("kernel{place}, {}", facts.clock(event.at)), words + scope)
}

pub fn add(facts: &Facts, finding: &mut Finding) {
    let had_gpus = facts.request.gpus.is_some()
        || facts.request.gres.as_deref().is_some_and(|gres| gres.contains("gpu"));
    let events = facts
        .reports
        .iter()
        .flat_map(|report| report.kernel.iter().map(|event| (report.node.as_str(), event)));
    let mut events: Vec<_> =
        events.filter(|(_, event)| !matches!(event.kind, Kind::OomKill { .. })).collect();
    events.sort_by_key(|(_, event)| event.pid.is_none());
    events.truncate(MAX_SHOWN);

    let crashed = matches!(
        finding.cause,
        Cause::Segfault
            | Cause::BusError
            | Cause::Abort
            | Cause::Killed
            | Cause::IllegalInstruction
            | Cause::FloatingPoint
    );
    let vague = crashed
        || matches!(
            finding.cause,
            Cause::Unknown | Cause::Communication | Cause::GpuUnavailable | Cause::GpuFault
        );
    for &(node, event) in &events {
        let tied = event.pid.is_some();
        let confidence = if tied { Confidence::Certain } else { Confidence::Likely };
        let mut better = match event.kind {
            Kind::Xid { code, .. }
                if xid(code).is_some_and(|(_, hardware)| hardware)
                    && (tied && finding.cause == Cause::ProgramError || vague && (tied || had_gpus)) =>
            {
                let mut better = Finding::new(Cause::GpuFault, confidence, format!("kernel.xid-{code}"));
                better.say(format!("A GPU on {node} failed while the job ran."));
                better
            }
            Kind::MachineCheck { corrected: false } if tied && vague => {
                let mut better = Finding::new(Cause::NodeFailure, confidence, "kernel.machine-check");
                better.headline = format!("was killed by a hardware fault on {node}");
                better.say("Memory that the job was using turned out to be faulty, and the kernel killed its process.");
                better
            }
            Kind::Crash { .. } if crashed && finding.rule.starts_with("signal.") => {
                finding.confidence = Confidence::Certain;
                continue;
            }
            _ => continue,
        };
        better.blame_cluster();
        better.advise_pasting(
            "Tell the cluster's staff, and avoid the node meanwhile:",
            [facts.directive(&format!("--exclude={}", quote(node)))],
        );
        *finding = Finding {
            evidence: std::mem::take(&mut finding.evidence),
            private: finding.private,
            node: Some(node.into()),
            ..better
        };
        break;
    }
    finding.evidence.extend(events.iter().map(|(node, event)| evidence(facts, node, event)));
}
