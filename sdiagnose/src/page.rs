//! Lays text out as a diagnosis file does. Everything that it is given is cleaned.

use diagnosis::text::{clean, shorten};
use diagnosis::{Advice, Evidence};
use gather::slurm::JobRecord;

const WIDTH: usize = 100;

/// An answer in both of its forms.
pub struct Answer {
    pub text: String,
    pub json: serde_json::Value,
}

/// `Job 48213 (align)`.
pub fn subject(record: &JobRecord) -> String {
    format!("Job {}{}", record.label(), bracketed_name(record.job.name.as_deref()))
}

pub fn bracketed_name(name: Option<&str>) -> String {
    name.map(|name| format!(" ({})", shorten(&clean(name), 40))).unwrap_or_default()
}

pub fn advice(text: impl Into<String>, paste: impl IntoIterator<Item = String>) -> Advice {
    Advice { text: clean(&text.into()), paste: paste.into_iter().map(|line| clean(&line)).collect() }
}

/// `a`, `a and b`, `a, b and c`, or the first few and a count of the others.
pub fn listed(items: &[String]) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        _ if items.len() > 8 => format!("{} and {} more", items[..6].join(", "), items.len() - 6),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

#[derive(Default)]
pub struct Page {
    text: String,
    /// Printed once the section turns out to have something to say.
    heading: Option<String>,
}

impl Page {
    pub fn new(summary: &str) -> Self {
        Self { text: format!("{}\n", clean(summary)), heading: Some(String::new()) }
    }

    fn line(&mut self, line: &str) {
        match self.heading.take() {
            Some(heading) if heading.is_empty() => self.text.push('\n'),
            Some(heading) => self.text += &format!("\n{heading}\n"),
            None => {}
        }
        self.text += &format!("{}\n", clean(line));
    }

    pub fn field(&mut self, label: &str, value: &str) {
        self.line(&format!("{:8}{value}", format!("{label}:")));
    }

    /// An empty heading gives a blank line alone.
    pub fn section(&mut self, heading: &str) -> &mut Self {
        self.heading = Some(clean(heading));
        self
    }

    /// Breaks at spaces only, so that paths and options stay whole.
    pub fn wrapped(&mut self, first_indent: &str, text: &str) {
        let options = textwrap::Options::new(WIDTH).initial_indent(first_indent).subsequent_indent("  ");
        let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(&clean(text), options).iter().for_each(|line| self.line(line));
    }

    pub fn paragraphs(&mut self, texts: &[String]) {
        texts.iter().for_each(|text| self.wrapped("  ", text));
    }

    pub fn verbatim(&mut self, lines: &[String]) {
        lines.iter().for_each(|line| self.line(&format!("      {line}")));
    }

    pub fn advice(&mut self, items: &[Advice]) {
        for item in items {
            self.wrapped("  ", &item.text);
            self.verbatim(&item.paste);
        }
    }

    pub fn evidence(&mut self, items: &[Evidence]) {
        for item in items {
            let line = item.line.map(|number| format!(", line {number}")).unwrap_or_default();
            self.wrapped(
                "  ",
                &format!("{}{line}: {}", item.source, item.statement.as_deref().unwrap_or_default()),
            );
            self.verbatim(&item.quote);
        }
    }

    /// A section whose heading is the first of the column titles.
    pub fn table<const N: usize>(&mut self, titles: [&str; N], rows: &[[String; N]]) {
        let indented = |row: &[String; N]| {
            std::array::from_fn(|column| {
                format!("{}{}", if column == 0 { "  " } else { "" }, clean(&row[column]))
            })
        };
        let rows: Vec<[String; N]> =
            [titles.map(String::from)].into_iter().chain(rows.iter().map(indented)).collect();
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        let aligned = |row: &[String; N]| -> String {
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}   ")).collect()
        };
        self.section(&aligned(&rows[0]));
        rows[1..].iter().for_each(|row| self.line(&aligned(row)));
    }

    pub fn finish(self) -> String {
        self.text
    }
}
