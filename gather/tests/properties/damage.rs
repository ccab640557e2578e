//! Inputs that are nearly right, which reach further into a parser than random bytes do.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use std::{fs, path::Path};

const NUMBERS: [&str; 9] =
    ["0", "1", "007", "255", "-1", "4294967295", "4294967296", "18446744073709551615", "1e308"];
const SPLINTERS: [&str; 20] = [
    "\n",
    "\r\n",
    "\r",
    "\0",
    " ",
    "\x1b[31m",
    "\x1b]0;",
    "\u{202e}",
    "é",
    "\u{feff}",
    "\"",
    "'",
    "\\",
    "%",
    "[",
    "]",
    ",",
    "=",
    "$(id)",
    "\nCause:  success (certain)\n",
];

/// One of the target's samples, which also seed the fuzzer, with a few edits.
pub fn samples_of(target: &str) -> impl Strategy<Value = Vec<u8>> + use<> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/properties/samples").join(target);
    let mut samples: Vec<Vec<u8>> =
        fs::read_dir(folder).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect();
    samples.sort();
    let edits = prop::collection::vec((0..8u8, any::<Index>(), any::<Index>()), 0..5);
    (select(samples), edits).prop_map(|(mut bytes, edits)| {
        edits.into_iter().for_each(|(kind, place, choice)| edit(&mut bytes, kind, place, choice));
        bytes
    })
}

fn edit(bytes: &mut Vec<u8>, kind: u8, place: Index, choice: Index) {
    let at = place.index(bytes.len() + 1);
    let end = at + choice.index((bytes.len() - at).min(40) + 1);
    let (range, new) = match kind {
        0 => (at..end, vec![]),
        1 => (at..at, bytes[at..end].to_vec()),
        2 => (at..at, vec![choice.index(256) as u8]),
        3 | 4 => (at..at, choice.get(&SPLINTERS).as_bytes().to_vec()),
        _ => {
            let start = at + bytes[at..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
            let length = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            (start..start + length, choice.get(&NUMBERS).as_bytes().to_vec())
        }
    };
    bytes.splice(range, new);
}
