//! The rules that a site adds or overrides.

use super::file::{self, Checked, Role};
use super::{BUILT_IN, Pattern, Rule};
use crate::logs::line;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct SiteRules {
    rules: Vec<Arc<Rule>>,
    /// Built-in rules with these ids are out of force.
    ids: Vec<String>,
}

impl SiteRules {
    /// Adds the good rules of one file, and gives a sentence with its line for each bad one.
    pub fn add_file(&mut self, text: &str) -> Vec<String> {
        let rules = file::parse(text).into_iter();
        rules
            .filter_map(|(line, rule)| {
                Some(format!("line {line}: {}", rule.and_then(|rule| self.add(rule)).err()?))
            })
            .collect()
    }

    pub(in crate::logs) fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(Arc::as_ref)
    }

    pub(super) fn replaces(&self, id: &str) -> bool {
        self.ids.iter().any(|known| known == id)
    }

    fn add(&mut self, checked: Checked) -> Result<(), String> {
        let id = checked.written.id.clone();
        let skipped = |why: String| format!("rule {id}: {why}; it is skipped");
        if self.replaces(&id) {
            return Err(skipped("an earlier rule of the site has this id".into()));
        }
        if !checked.written.disabled {
            self.rules.push(Arc::new(build(checked).map_err(skipped)?));
        } else if BUILT_IN.iter().all(|rule| rule.id != id) {
            return Err(skipped("there is no built-in rule with this id to disable".into()));
        }
        self.ids.push(id);
        Ok(())
    }
}

fn build(Checked { written, triggers }: Checked) -> Result<Rule, String> {
    let pattern = |source: String, triggers: Vec<String>| Pattern {
        source: source.into(),
        triggers: triggers.join("\n").into(),
        ..Pattern::plain("")
    };
    let patterns: Vec<Pattern> = written
        .patterns
        .into_iter()
        .zip(triggers)
        .map(|(source, triggers)| pattern(source, triggers))
        .collect();
    let [until, details] = [written.until, written.details].map(|source| Some(pattern(source?, Vec::new())));
    if let Some(error) =
        patterns.iter().chain(&until).chain(&details).find_map(|pattern| pattern.regex().err())
    {
        return Err(error.to_string());
    }
    let is_match = |example: &&String| {
        let forms = example.lines().map(|text| line::Forms::of(text.as_bytes()));
        forms.into_iter().any(|forms| patterns.iter().any(|pattern| forms.find(pattern).is_some()))
    };
    if let Some(example) = written.matches.iter().find(|example| !is_match(example)) {
        return Err(format!("it does not match its example {example:?}"));
    }
    if let Some(example) = written.rejects.iter().find(is_match) {
        return Err(format!("it matches {example:?}, which it should reject"));
    }
    Ok(Rule {
        id: written.id.into(),
        cause: written.cause.unwrap_or_default(),
        role: written.role,
        weight: written.weight,
        hidden: written.hidden,
        certain: written.certain,
        general: written.general,
        specific: written.specific || written.role == Role::Cause && !written.general,
        survivable: written.survivable,
        cluster: written.cluster,
        site: true,
        patterns: patterns.into(),
        lines: written.lines,
        until,
        details,
        headline: written.headline.into(),
        says: written.says.into(),
        advice: written.advice.into(),
        paste: written.paste.into(),
    })
}
