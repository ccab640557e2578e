//! Finds the fixed texts without which a pattern cannot match, so that it is compiled only where one occurs.

use regex_syntax::hir::{Class, Hir, HirKind};
use regex_syntax::{Error, ParserBuilder};

pub const SHORTEST: usize = 5;
const MOST_SPELLINGS: usize = 64;

pub fn parse(source: &str) -> Result<Hir, String> {
    ParserBuilder::new().unicode(false).utf8(false).build().parse(source).map_err(|error| match error {
        Error::Parse(error) => error.kind().to_string(),
        Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    })
}

/// Texts of which every match holds one, with small letters standing for either case.
/// Empty when there is no such list.
pub fn of(pattern: &Hir) -> Vec<String> {
    required(pattern).unwrap_or_default()
}

fn required(hir: &Hir) -> Option<Vec<String>> {
    match hir.kind() {
        HirKind::Capture(group) => required(&group.sub),
        HirKind::Repetition(repeated) if repeated.min > 0 => required(&repeated.sub),
        HirKind::Alternation(branches) => {
            Some(branches.iter().map(required).collect::<Option<Vec<_>>>()?.concat())
        }
        HirKind::Concat(pieces) => {
            let known: Vec<_> = pieces.iter().map(spellings).collect();
            let runs = (0..known.len()).flat_map(|start| {
                known[start..].iter().scan(vec![String::new()], |run, next| {
                    *run = product(run, next.as_ref()?)?;
                    Some(usable(run))
                })
            });
            runs.chain(pieces.iter().map(required)).flatten().max_by_key(|texts| merit(texts))
        }
        _ => usable(&spellings(hir)?),
    }
}

/// Long texts are rare in a log, but past a point fewer of them is the greater gain.
fn merit(texts: &[String]) -> (usize, isize, usize) {
    let shortest = texts.iter().map(String::len).min().unwrap_or(0);
    (shortest.min(16), -(texts.len() as isize), shortest)
}

/// Quotation marks and the spaces at a line's ends differ between a raw line and a matched one.
fn usable(spellings: &[String]) -> Option<Vec<String>> {
    let longest = |text: &String| {
        let pieces = text.split(['\'', '\n']);
        pieces.max_by_key(|piece| piece.len()).filter(|piece| piece.len() >= SHORTEST).map(String::from)
    };
    let mut texts: Vec<String> = spellings.iter().map(longest).collect::<Option<_>>()?;
    texts.sort();
    texts.dedup();
    Some(texts)
}

/// Everything that it matches, if that is little.
pub fn spellings(hir: &Hir) -> Option<Vec<String>> {
    let mut texts = match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => vec![String::new()],
        HirKind::Literal(bytes) => vec![String::from_utf8_lossy(&bytes.0).into_owned()],
        HirKind::Class(class) => {
            let class = match class {
                Class::Bytes(class) => class.clone(),
                Class::Unicode(class) => class.to_byte_class()?,
            };
            let bytes: Vec<u8> = class.iter().flat_map(|range| range.start()..=range.end()).take(5).collect();
            let text = |byte: &u8| char::from(byte.to_ascii_lowercase()).to_string();
            (bytes.len() < 5 && bytes.is_ascii()).then(|| bytes.iter().map(text).collect())?
        }
        HirKind::Capture(group) => spellings(&group.sub)?,
        HirKind::Repetition(optional) if (optional.min, optional.max) == (0, Some(1)) => {
            [spellings(&optional.sub)?, vec![String::new()]].concat()
        }
        HirKind::Repetition(_) => return None,
        HirKind::Alternation(branches) => {
            branches.iter().map(spellings).collect::<Option<Vec<_>>>()?.concat()
        }
        HirKind::Concat(pieces) => {
            pieces.iter().try_fold(vec![String::new()], |run, piece| product(&run, &spellings(piece)?))?
        }
    };
    texts.sort();
    texts.dedup();
    Some(texts)
}

fn product(heads: &[String], tails: &[String]) -> Option<Vec<String>> {
    let joined = heads.iter().flat_map(|head| tails.iter().map(move |tail| format!("{head}{tail}")));
    (heads.len() * tails.len() <= MOST_SPELLINGS).then(|| joined.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trigger_is_text_that_every_match_holds() {
        let triggers = |source| of(&parse(source).unwrap());
        assert_eq!(triggers(r"(?i)^\w+ DISK (full|gone)\b"), [" disk full", " disk gone"]);
        assert_eq!(triggers(r"no package '\w+'( at all in this place)?"), ["no package "]);
        assert_eq!(triggers(r"a long branch|\d+"), [""; 0]);
    }
}
