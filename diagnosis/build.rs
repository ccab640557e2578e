//! Turns `rules/*.toml` into a static table, so that nothing is parsed when a job ends.

#[allow(dead_code)]
#[path = "src/cause.rs"]
mod cause;
#[allow(dead_code)]
#[path = "src/logs/rules/file.rs"]
mod file;
#[path = "src/logs/rules/triggers.rs"]
mod triggers;

use cause::Cause;
use file::{Checked, Written};
use regex_syntax::hir::{Hir, HirKind};
use std::{env, fs, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=rules");
    let mut paths: Vec<_> = fs::read_dir("rules").unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    let (mut patterns, mut rules) = (String::new(), Vec::new());
    for path in paths {
        for (line, rule) in file::parse(&fs::read_to_string(&path).unwrap()) {
            match rule {
                Ok(rule) => {
                    patterns += &pattern_table(rules.len(), &rule);
                    rules.push(rule_literal(rules.len(), &rule.written));
                }
                Err(why) => println!("cargo::error={}: line {line}: {why}", path.display()),
            }
        }
    }
    let code = format!("{patterns}static BUILT_IN: [Rule; {}] = [\n{}];\n", rules.len(), rules.concat());
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("rules.rs"), code).unwrap();
}

fn text(text: &str) -> String {
    format!("Cow::Borrowed({text:?})")
}

fn pattern_table(number: usize, rule: &Checked) -> String {
    let patterns: Vec<String> = (rule.written.patterns.iter().zip(&rule.triggers))
        .map(|(source, triggers)| {
            let need = need(&triggers::parse(source).unwrap());
            format!("Pattern::fixed({source:?}, {:?}, &{need})", triggers.join("\n"))
        })
        .collect();
    format!("static PATTERNS_{number}: [Pattern; {}] = [{}];\n", patterns.len(), patterns.join(", "))
}

/// The source of a `Need`. Quotation marks are left out, as a raw line has several kinds.
fn need(hir: &Hir) -> String {
    let list = |kind: &str, needs: Vec<String>| format!("Need::{kind}(&[{}])", needs.join(", "));
    let words = |text: &str| {
        text.split('\'')
            .filter(|word| word.trim() != "")
            .map(|word| format!("Need::Text({word:?})"))
            .collect::<Vec<_>>()
    };
    let only_spelling = |hir: &Hir| triggers::spellings(hir).filter(|texts| texts.len() == 1)?.pop();
    match hir.kind() {
        HirKind::Capture(group) => need(&group.sub),
        HirKind::Repetition(repeated) if repeated.min > 0 => need(&repeated.sub),
        HirKind::Alternation(branches) => list("Any", branches.iter().map(need).collect()),
        HirKind::Concat(pieces) => {
            let (mut needs, mut run) = (Vec::new(), String::new());
            for piece in pieces {
                match only_spelling(piece) {
                    Some(text) => run += &text,
                    None => needs.extend(words(&std::mem::take(&mut run)).into_iter().chain([need(piece)])),
                }
            }
            needs.extend(words(&run));
            needs.retain(|need| need != "Need::All(&[])");
            list("All", needs)
        }
        _ => list("All", words(&only_spelling(hir).unwrap_or_default())),
    }
}

fn rule_literal(number: usize, rule: &Written) -> String {
    let Written {
        cause, role, weight, hidden, certain, general, specific, survivable, cluster, lines, ..
    } = rule;
    let pattern = |source| format!("Some(Pattern::plain({source:?}))");
    let [until, details] =
        [&rule.until, &rule.details].map(|source| source.as_ref().map_or("None".into(), pattern));
    let [id, headline, says, advice, paste] =
        [&rule.id, &rule.headline, &rule.says, &rule.advice, &rule.paste].map(|words| text(words));
    format!(
        "Rule {{ id: {id}, cause: Cause::{:?}, role: Role::{role:?}, weight: Weight::{weight:?}, \
         hidden: Hidden::{hidden:?}, certain: {certain}, general: {general}, survivable: {survivable}, \
         specific: {specific}, details: {details}, \
         cluster: {cluster}, site: false, patterns: Cow::Borrowed(&PATTERNS_{number}), lines: {lines}, \
         until: {until}, headline: {headline}, says: {says}, advice: {advice}, paste: {paste} }},\n",
        cause.unwrap_or_default()
    )
}
