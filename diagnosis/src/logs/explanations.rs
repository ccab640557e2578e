//! The long explanations, which are the sections of the manual's page on causes.

use crate::Cause;

const PAGE: &str = include_str!("../../../docs/causes.md");

/// Markdown, without its heading.
pub fn explanation(cause: Cause) -> &'static str {
    let section = PAGE.split_once(&format!("\n### {cause}\n")).map_or("", |(_, rest)| rest);
    section.split("\n##").next().unwrap_or(section).trim()
}
