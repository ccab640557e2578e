//! Looks for a thousand fixed texts at once, ignoring case.
//!
//! An Aho-Corasick automaton of this size takes milliseconds to build, which every clean job would pay.
//! This takes microseconds: it hashes four bytes at every second position, and compares only on a known hash.

const HASH_BITS: u32 = 18;
const BUCKETS: usize = 1 << 12;
const GRAM: usize = 4;

struct Entry<'a, T> {
    gram: u32,
    /// Where the gram stands in the text.
    offset: usize,
    text: &'a [u8],
    value: T,
    next: Option<u32>,
}

pub struct Index<'a, T> {
    known: Box<[u64; 1 << (HASH_BITS - 6)]>,
    buckets: Vec<Option<u32>>,
    entries: Vec<Entry<'a, T>>,
}

fn gram(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) | 0x2020_2020
}

fn hash(gram: u32) -> usize {
    (gram.wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS)) as usize
}

/// Roughly how often a log has this byte.
fn commonness(byte: u8) -> u32 {
    match byte {
        b'e' | b'r' | b'o' | b't' | b'0'..=b'9' => 6,
        b'a' | b'i' | b'n' | b's' | b'l' | b'*' | b'=' | b'-' => 5,
        b'c' | b'd' | b'p' | b'm' | b'u' | b'f' => 4,
        _ => 3,
    }
}

impl<'a, T: Copy> Index<'a, T> {
    /// Texts shorter than five bytes are never found.
    pub fn new(texts: impl Iterator<Item = (&'a str, T)>) -> Self {
        let mut index = Self {
            known: Box::new([0; 1 << (HASH_BITS - 6)]),
            buckets: vec![None; BUCKETS],
            entries: Vec::new(),
        };
        for (text, value) in texts {
            let text = text.as_bytes();
            let windows = text.windows(GRAM + 1).enumerate();
            let rarest =
                windows.min_by_key(|(_, window)| window.iter().copied().map(commonness).sum::<u32>());
            // Of two neighbouring grams, one stands at an even position.
            for offset in rarest.into_iter().flat_map(|(start, _)| [start, start + 1]) {
                let gram = gram(&text[offset..]);
                index.known[hash(gram) / 64] |= 1 << (hash(gram) % 64);
                let next = index.buckets[hash(gram) % BUCKETS].replace(index.entries.len() as u32);
                index.entries.push(Entry { gram, offset, text, value, next });
            }
        }
        index
    }

    /// Where a text begins, for about the first of them.
    pub fn first(&self, bytes: &[u8]) -> Option<usize> {
        self.candidates(bytes).find_map(|at| self.confirmed(bytes, at).next()).map(|(start, _)| start)
    }

    pub fn all(&self, bytes: &[u8]) -> impl Iterator<Item = T> {
        self.candidates(bytes).flat_map(|at| self.confirmed(bytes, at)).map(|(_, value)| value)
    }

    fn candidates(&self, bytes: &[u8]) -> impl Iterator<Item = usize> {
        let mut at = 0;
        std::iter::from_fn(move || {
            while let Some(window) = bytes.get(at..at + GRAM) {
                at += 2;
                let hash = hash(gram(window));
                if self.known[hash / 64] & (1 << (hash % 64)) != 0 {
                    return Some(at - 2);
                }
            }
            None
        })
    }

    fn confirmed(&self, bytes: &[u8], at: usize) -> impl Iterator<Item = (usize, T)> {
        let gram = gram(&bytes[at..]);
        let entry = |link: Option<u32>| link.map(|number| &self.entries[number as usize]);
        let chain =
            std::iter::successors(entry(self.buckets[hash(gram) % BUCKETS]), move |last| entry(last.next));
        chain.filter(move |entry| entry.gram == gram).filter_map(move |entry| {
            let start = at.checked_sub(entry.offset)?;
            let found = bytes.get(start..start + entry.text.len())?;
            let same =
                found.iter().zip(entry.text).all(|(byte, wanted)| byte.to_ascii_lowercase() == *wanted);
            same.then_some((start, entry.value))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn it_agrees_with_a_plain_search(texts in proptest::collection::vec("[ab:]{5,7}", 1..9), log in "[abAB:]{0,200}") {
            let index = Index::new(texts.iter().map(|text| (text.as_str(), text)));
            let found: Vec<&String> = index.all(log.as_bytes()).collect();
            for text in &texts {
                assert_eq!(found.contains(&text), log.to_lowercase().contains(text));
            }
            assert_eq!(index.first(log.as_bytes()).is_some(), !found.is_empty());
        }
    }
}
