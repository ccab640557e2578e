//! What an exit status says by itself.

use super::Context;
use crate::{Cause, Confidence, Finding};
use record::WaitStatus;

const SIGNALS: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE",
    "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ",
    "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

fn signal_name(signal: u8) -> String {
    let name = SIGNALS.get(usize::from(signal).wrapping_sub(1));
    name.map_or(format!("signal {signal}"), |name| format!("SIG{name}"))
}

/// Completes "The task ...": `exited with code 3`, `died of SIGSEGV`.
pub fn describe_status(status: WaitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with code {code}"),
        (_, Some(signal)) => format!("died of {}", signal_name(signal)),
        _ => format!("ended with status {status}"),
    }
}

pub fn explain(context: &Context) -> Finding {
    let Some(status) = context.exit else {
        return Finding::new(Cause::Unknown, Confidence::Unknown, "exit.not-given");
    };
    match (status.code(), status.signal()) {
        (Some(0), _) => Finding::new(Cause::Success, Confidence::Certain, "exit.zero"),
        (_, Some(signal)) => {
            let mut finding = crash(signal, Confidence::Certain, context);
            finding
                .happened
                .insert(0, format!("The process died of {} (signal {signal}).", signal_name(signal)));
            finding
        }
        // Programs also use codes above 128 for their own ends, so only signals that kill count.
        (Some(code @ (129..=143 | 152 | 153 | 159)), _) => {
            let signal = code - 128;
            let mut finding = crash(signal, Confidence::Likely, context);
            let name = signal_name(signal);
            finding.happened.insert(
                0,
                format!(
                    "Exit code {code} is how a shell reports a command that died of {name} (128 + {signal})."
                ),
            );
            finding
        }
        _ => unexplained(status),
    }
}

fn crash(signal: u8, confidence: Confidence, context: &Context) -> Finding {
    let (cause, meaning, advice) = match signal {
        11 => (
            Cause::Segfault,
            "The program touched memory that is not its own: a bug, a bad input, a mismatched library or too small a stack.",
            "Check the input files, and load the modules that the program was built with. For a Fortran or deeply recursive program, put `ulimit -s unlimited` before it. If the code is yours, build it with `-g -fsanitize=address`.",
        ),
        4 => (
            Cause::IllegalInstruction,
            "The program used an instruction that this node's processor lacks. It was probably built on, or for, a newer one.",
            "Rebuild it on this kind of node, or without `-march=native` and `-xHost`, or ask for newer nodes with --constraint.",
        ),
        7 => (
            Cause::BusError,
            "A file that the program had mapped into memory became unreadable: it was replaced or cut short while in use, or /dev/shm or a disk filled up.",
            "Do not rebuild or overwrite a program or its data while jobs use them, and check the free space where it writes.",
        ),
        8 => (
            Cause::FloatingPoint,
            "The program divided by zero, or made an invalid number while it was set to stop on those.",
            "Look for a zero or missing value in the input. If the code is yours, build it with `-g` and run it under gdb.",
        ),
        6 => (
            Cause::Abort,
            "The program stopped itself, which it does on a failed internal check or an error that nothing handled.",
            "Read its last messages on stderr: a program usually says why before it aborts.",
        ),
        24 => (
            Cause::ResourceLimit,
            "It used up the CPU time that one process may have.",
            "Check `ulimit -t` inside the job, and raise it.",
        ),
        25 => (
            Cause::ResourceLimit,
            "It tried to write a file larger than one process may.",
            "Check `ulimit -f` inside the job, and raise it.",
        ),
        13 => (
            Cause::Killed,
            "It wrote to a pipe whose reader had already ended.",
            "Look at the next command in the pipeline. With `set -o pipefail`, even `| head` gives this status.",
        ),
        _ => (
            Cause::Killed,
            "Nothing shows that Slurm or the kernel's out-of-memory killer sent it. A person, another process or the program itself can.",
            "Look for `kill`, `pkill` or `timeout` in the script, and for a watchdog in the program. If you find none, ask the cluster's staff.",
        ),
    };
    let name = signal_name(signal);
    let mut finding =
        Finding::new(cause, confidence, format!("signal.{}", name.to_lowercase().replace(' ', "-")));
    if cause == Cause::Killed {
        finding.headline = format!("was killed by {name}");
    }
    finding.say(meaning);
    if let (Cause::IllegalInstruction, Some(processor)) = (cause, context.processor) {
        finding.say(format!("The node has: {} ({}).", processor.model, processor.extensions.join(" ")));
    }
    finding.advise(advice);
    finding
}

fn unexplained(status: WaitStatus) -> Finding {
    let mut finding = Finding::new(Cause::Unknown, Confidence::Unknown, "exit.non-zero");
    let meaning = match status.code() {
        Some(1) => "Code 1 is the general code for an error.",
        Some(2) => "Code 2 usually means wrong arguments, a missing input file or a syntax error.",
        Some(124) => "Code 124 usually means that the `timeout` command stopped a program.",
        Some(126) => "Code 126 usually means that a command was found but could not be executed.",
        Some(127) => "Code 127 usually means that a command or a shared library was not found.",
        Some(255) => "Code 255 usually comes from `exit(-1)`, or from ssh or an MPI launcher that failed.",
        _ => "That code has no general meaning: the program's manual may list it.",
    };
    if let Some(code) = status.code() {
        finding.headline = format!("failed with exit code {code}");
    }
    finding.say(format!("It {}, and nothing that it left says why. {meaning}", describe_status(status)));
    finding
}
