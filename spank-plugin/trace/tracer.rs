//! Works out, from the DEBUG trap's events, which commands failed.
//!
//! An event comes before each command and carries the status of whatever ran last. That is usually
//! the same shell's previous command. The exceptions are what this file is about. An ERR trap would
//! be simpler, but it misses pipelines, and scripts need that trap themselves.

use super::script::{Script, first_word};
use record::{FailedCommand, Trace};

const MAX_FAILURES: usize = 10;
const MAX_SHELLS: usize = 32;
const MAX_TEXT_CHARS: usize = 300;
/// A writer that ends because its reader has, as in `yes | head`.
const BROKEN_PIPE: u8 = 141;
/// Commands that ask a question, or leave the previous status in place.
const NEVER_FAIL: [&str; 13] = [
    "for", "case", "select", "[", "[[", "test", "((", "read", "getopts", "return", "break", "continue",
    "exit",
];

#[derive(Clone)]
struct Event {
    pid: u32,
    line: u32,
    /// How deep in functions and sourced files.
    depth: u32,
    status: u8,
    pipeline: Vec<u8>,
    command: String,
}

impl Event {
    fn parse(text: &str) -> Option<Self> {
        let (numbers, command) = text.split_once('\u{1}')?;
        let mut numbers =
            numbers.split(|c: char| !c.is_ascii_digit()).filter_map(|word| word.parse::<u32>().ok());
        Some(Self {
            pid: numbers.next()?,
            line: numbers.next()?,
            depth: numbers.next()?,
            status: numbers.next()? as u8,
            pipeline: numbers.map(|status| status as u8).collect(),
            command: command.into(),
        })
    }
}

/// The script's shell, or a subshell.
struct Shell {
    pid: u32,
    /// Its latest command, until that one's status is known.
    running: Option<Event>,
    /// It is inside a function that was called, at this depth, as a condition.
    asking_at: Option<u32>,
}

pub struct Tracer {
    script: Script,
    /// The one heard from most recently is last.
    shells: Vec<Shell>,
    unparsed: Vec<u8>,
    trace: Trace,
    last_line: Option<u32>,
    /// Slurm is stopping the job: what runs from now on is clean-up.
    pub frozen: bool,
}

impl Tracer {
    pub fn new(script: Script) -> Self {
        Self {
            script,
            shells: vec![],
            unparsed: vec![],
            trace: Trace::default(),
            last_line: None,
            frozen: false,
        }
    }

    pub fn trace(&self) -> Trace {
        Trace { last: self.quote(self.last_line), ..self.trace.clone() }
    }

    fn quote(&self, line: Option<u32>) -> Option<(u32, String)> {
        line.map(|line| (line, self.script.statement(line).chars().take(MAX_TEXT_CHARS).collect()))
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == 0) {
            // The job can write anything to the pipe.
            if self.unparsed.len() < 16 << 10 {
                self.unparsed.extend_from_slice(piece);
            }
            if piece.ends_with(&[0]) {
                let message = std::mem::take(&mut self.unparsed);
                match String::from_utf8_lossy(&message).trim_end_matches('\0') {
                    _ if self.frozen || self.trace.stopped.is_some() => {}
                    "stop" => (self.trace.stopped, self.last_line) = (self.quote(self.last_line), None),
                    text => Event::parse(text).into_iter().for_each(|event| self.take(event)),
                }
            }
        }
    }

    fn take(&mut self, mut event: Event) {
        // Line 1 is the `#!`, so an event there is the beginning of a trap.
        let in_trap = event.line == 1;
        match self.script.locate(event.line, &event.command) {
            Some(line) => event.line = line,
            None if in_trap => {}
            None => return,
        }
        let known = self.shells.iter().position(|shell| shell.pid == event.pid);
        let mut shell = match known {
            Some(index) => self.shells.remove(index),
            None => Shell {
                pid: event.pid,
                running: None,
                asking_at: self.shells.last().and_then(|parent| parent.asking_at),
            },
        };
        let other = self.shells.last_mut().map(|other| &mut other.running);
        let finished = match (known, shell.running.take()) {
            (Some(_), Some(own)) => Some(own),
            // This shell waited for a `( ... )`, whose last command's status it has.
            (Some(_), None) => other.and_then(Option::take),
            // A new `( ... )` starts with the status of the command before it.
            (None, _) => other.and_then(|before| {
                before.take_if(|before| before.line < event.line && event.depth == before.depth)
            }),
        };

        let mut entering = false;
        if let Some(finished) = finished {
            let statement = self.script.statement(finished.line);
            if event.depth > finished.depth && !in_trap {
                entering = event.command == finished.command;
                shell.asking_at =
                    shell.asking_at.or(is_condition(&statement, &finished.command).then_some(finished.depth));
            } else if shell.asking_at.is_none() {
                self.judge(&finished, &statement, &event);
            }
        }
        shell.asking_at = shell.asking_at.filter(|&depth| event.depth > depth);
        if entering {
            // Stands for the call, so that the function's first command is not taken for a subshell's end.
            shell.running = Some(Event { command: "return".into(), ..event });
        } else if !in_trap {
            self.last_line = Some(event.line);
            shell.running = Some(event);
        }
        if self.shells.len() == MAX_SHELLS {
            let first = self.shells.iter().map(|shell| shell.pid).min();
            let oldest = self.shells.iter().position(|shell| Some(shell.pid) != first).unwrap_or(0);
            self.shells.remove(oldest);
        }
        self.shells.push(shell);
    }

    fn judge(&mut self, finished: &Event, statement: &str, next: &Event) {
        let piped = statement.replace("||", "").contains('|');
        // The commands of a pipeline are all announced before it runs.
        let not_yet_run = piped
            && next.line == finished.line
            && (next.status, &next.pipeline) == (finished.status, &finished.pipeline);
        let in_background = statement.ends_with('&');
        let word = first_word(&finished.command);
        let interrupted = word == "wait" && next.status > 128 && next.line == 1;
        let statuses =
            if piped && next.pipeline.len() > 1 { next.pipeline.clone() } else { vec![next.status] };
        let failed = statuses
            .iter()
            .any(|&status| status != 0 && (status != BROKEN_PIPE || next.status == BROKEN_PIPE));
        if !failed
            || not_yet_run
            || in_background
            || interrupted
            || NEVER_FAIL.contains(&word)
            || is_condition(statement, &finished.command)
        {
            return;
        }
        let text = statement.chars().take(MAX_TEXT_CHARS).collect();
        let failures = &mut self.trace.failures;
        if let Some(known) = failures.iter_mut().find(|failure| failure.line == finished.line) {
            known.times += 1;
            return;
        }
        // The last failure is kept as well as the first ones: it may be the one that ended the script.
        if failures.len() == MAX_FAILURES {
            failures.pop();
            self.trace.omitted += 1;
        }
        failures.push(FailedCommand { line: finished.line, text, statuses, times: 1 });
    }
}

/// Whether the script expects that this command may fail, and goes on.
fn is_condition(statement: &str, command: &str) -> bool {
    let (before, after) =
        statement.split_at(statement.find(command).or(statement.find(first_word(command))).unwrap_or(0));
    let keywords = ["if", "elif", "while", "until", "then", "else", "do", "fi", "done"];
    let keyword = before.rsplit([' ', '\t', ';']).find(|word| keywords.contains(word));
    let fallback = after.split(';').next().unwrap_or_default().contains("||");
    let gives_up = ["exit", "die", "fail"]
        .iter()
        .any(|word| after.split_once("||").is_some_and(|(_, handler)| handler.contains(word)));
    matches!(keyword, Some("if" | "elif" | "while" | "until")) || fallback && !gives_up
}
