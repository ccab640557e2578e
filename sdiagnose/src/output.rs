//! Standard output and standard error.

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};
use std::io::{self, Write};

/// Prints text, and says nothing if the reader has gone.
pub fn print(text: &str) {
    let mut stdout = io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            complain(&format!("The answer could not be written: {error}."));
            std::process::exit(2);
        }
        _ => {}
    }
}

pub fn complain(sentence: &str) {
    let _ = writeln!(io::stderr(), "sdiagnose: {}", diagnosis::text::clean(sentence));
}

pub fn diagnosis(diagnosis: &diagnosis::Diagnosis, json: bool) {
    if json { print(&diagnosis.to_json()) } else { page(&diagnosis.to_string()) }
}

pub fn json(value: &serde_json::Value) {
    print(&format!("{value:#}\n"));
}

/// Prints text that is laid out like a diagnosis, in colour if a terminal wants that.
pub fn page(text: &str) {
    match AutoStream::choice(&io::stdout()) {
        ColorChoice::Never => print(text),
        _ => print(&coloured(text)),
    }
}

fn coloured(text: &str) -> String {
    let bold = Style::new().bold();
    let labels =
        [("error:", AnsiColor::Red), ("warning:", AnsiColor::Yellow), ("Cause:  success", AnsiColor::Green)];
    let mut after_blank = true;
    let lines = text.lines().map(|line| {
        let starts_paragraph = std::mem::replace(&mut after_blank, line.is_empty());
        let label = labels.iter().find(|(label, _)| line.starts_with(label));
        let (style, length) = match label {
            Some((label, colour)) => (colour.on_default().bold(), label.len()),
            None if line.starts_with("Cause:") => (AnsiColor::Red.on_default().bold(), line.len()),
            None if line.starts_with([' ']) || line.starts_with("Job:") || line.starts_with("More:") => {
                (bold, 0)
            }
            None => (bold, if starts_paragraph { line.len() } else { 0 }),
        };
        match line.split_at(length) {
            ("", plain) => format!("{plain}\n"),
            (styled, plain) => format!("{style}{styled}{style:#}{plain}\n"),
        }
    });
    lines.collect()
}
