//! The format of a rule file. The build script reads the built-in rules with this same code.

use super::{Cause, triggers};
use serde::Deserialize;
use toml::{Spanned, Table};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Cause,
    Symptom,
    Noise,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Weight {
    /// Words that mean something only in a line which reports an error.
    Topic,
    /// Programs also print it and carry on.
    Weak,
    #[default]
    Fatal,
    /// Slurm or the kernel says so.
    Slurm,
}

/// Where a match shows that a job failed although it exited 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hidden {
    #[default]
    Never,
    AtEnd,
    Anywhere,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Written {
    pub id: String,
    pub cause: Option<Cause>,
    pub role: Role,
    pub weight: Weight,
    pub hidden: Hidden,
    pub certain: bool,
    pub general: bool,
    pub specific: bool,
    pub survivable: bool,
    pub cluster: bool,
    pub disabled: bool,
    pub patterns: Vec<String>,
    pub lines: usize,
    pub until: Option<String>,
    pub details: Option<String>,
    pub headline: String,
    pub says: String,
    pub advice: String,
    pub paste: String,
    pub matches: Vec<String>,
    pub rejects: Vec<String>,
}

pub struct Checked {
    pub written: Written,
    /// For each pattern, texts of which every match holds one.
    pub triggers: Vec<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    rule: Vec<Spanned<Table>>,
}

const MAX_LINES: usize = 200;

/// Each rule or what is wrong with it, with the number of its first line.
pub fn parse(text: &str) -> Vec<(usize, Result<Checked, String>)> {
    let line = |offset: usize| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
    match toml::from_str::<File>(text) {
        Ok(file) => {
            file.rule.into_iter().map(|rule| (line(rule.span().start), read(rule.into_inner()))).collect()
        }
        Err(error) => {
            let why = format!("{}; the whole file is skipped", error.message().trim());
            vec![(line(error.span().map_or(0, |span| span.start)), Err(why))]
        }
    }
}

fn read(table: Table) -> Result<Checked, String> {
    let id = table.get("id").and_then(|id| id.as_str()).unwrap_or("without an id").to_owned();
    let written =
        table.try_into().map_err(|error: toml::de::Error| error.to_string().trim().replace('\n', " "));
    written.and_then(check).map_err(|why| format!("rule {id}: {why}; it is skipped"))
}

fn check(mut rule: Written) -> Result<Checked, String> {
    let noise = rule.role == Role::Noise;
    let faults = [
        (rule.id.trim().is_empty(), "`id` is missing"),
        (!rule.disabled && rule.patterns.is_empty(), "`patterns` is missing"),
        (!rule.disabled && !noise && rule.cause.is_none(), "`cause` is missing"),
        (!noise && rule.cause == Some(Cause::Success), "only a noise rule may have the cause `success`"),
        (rule.lines > MAX_LINES, "`lines` may be 200 at most"),
    ];
    if let Some((_, why)) = faults.into_iter().find(|(faulty, _)| *faulty) {
        return Err(why.into());
    }
    // Lines are matched with one kind of quotation mark.
    for source in rule.patterns.iter_mut().chain(&mut rule.until).chain(&mut rule.details) {
        *source = source.replace(['"', '`', '‘', '’', '“', '”'], "'");
    }
    let syntax =
        |source: &String| triggers::parse(source).map_err(|why| format!("the pattern {source}: {why}"));
    rule.until.iter().chain(&rule.details).try_for_each(|source| syntax(source).map(drop))?;
    let (mut triggers, mut groups) = (Vec::new(), rule.details.clone().unwrap_or_default());
    for source in &rule.patterns {
        let found = triggers::of(&syntax(source)?);
        // Plain noise is only tried on a few lines: those that another rule matched, or the last.
        if found.is_empty() && !(noise && rule.lines == 0) {
            return Err(format!(
                "the pattern {source} needs {} fixed characters in a row",
                triggers::SHORTEST
            ));
        }
        triggers.push(found);
        groups += source;
    }
    let texts = [&rule.headline, &rule.says, &rule.advice, &rule.paste];
    if let Some(name) =
        texts.iter().flat_map(|text| holes(text)).find(|name| !groups.contains(&format!("<{name}>")))
    {
        return Err(format!("no pattern has a group (?<{name}>...) to fill {{{name}}}"));
    }
    Ok(Checked { written: rule, triggers })
}

/// The names in a text's `{name}` holes. A shell's `${name}` is not one.
pub fn holes(text: &str) -> impl Iterator<Item = &str> {
    let opened = text.match_indices('{').filter(|(at, _)| !text[..*at].ends_with('$'));
    let names = opened.filter_map(|(at, _)| Some(text[at + 1..].split_once('}')?.0));
    names
        .filter(|name| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'))
}
