//! Looks for a thousand fixed texts at once. Their small letters stand for either case.
//!
//! An Aho-Corasick automaton of this size takes milliseconds to build, which every clean job would pay.
//! This takes microseconds: it hashes four bytes at every second position, and compares only on a known hash.

use super::rules::spells;

const HASH_BITS: u32 = 18;
const BUCKETS: usize = 1 << 12;
const GRAM: usize = 4;
const BLOCK: usize = 32;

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

/// What routine lines are made of. A gram from here would send most lines on to a comparison.
const EVERYDAY: &str = " error: errors failed warning: signal memory with the is a in to of for and not no at on step \
    time loss epoch iteration info running processing reading writing file line code exit found done \
    ation ance ence ated ate ive ting: ning nce for ing the ed to ed in er of 0000 ---- ==== **** ....     ";

fn bit(gram: u32) -> (usize, u64) {
    (hash(gram) / 64, 1 << (hash(gram) % 64))
}

impl<'a, T: Copy> Index<'a, T> {
    /// Texts shorter than five bytes are never found.
    pub fn new(texts: impl Iterator<Item = (&'a str, T)>) -> Self {
        let mut index = Self {
            known: Box::new([0; 1 << (HASH_BITS - 6)]),
            buckets: vec![None; BUCKETS],
            entries: Vec::new(),
        };
        let mut everyday = [0u64; 256];
        for (word, mask) in EVERYDAY.as_bytes().windows(GRAM).map(gram).map(bit) {
            everyday[word % 256] |= mask;
        }
        let is_everyday = |bytes: &[u8]| {
            let (word, mask) = bit(gram(bytes));
            everyday[word % 256] & mask != 0
        };
        for (text, value) in texts {
            let text = text.as_bytes();
            let windows = text.windows(GRAM + 1).enumerate();
            let cost = |window: &[u8]| u8::from(is_everyday(window)) + u8::from(is_everyday(&window[1..]));
            let in_a_word = windows.clone().find(|(_, window)| !window.contains(&b' ') && cost(window) == 0);
            let rarest = in_a_word.or_else(|| windows.min_by_key(|(_, window)| cost(window)));
            // Of two neighbouring grams, one stands at an even position.
            for offset in rarest.into_iter().flat_map(|(start, _)| [start, start + 1]) {
                let gram = gram(&text[offset..]);
                let (word, mask) = bit(gram);
                index.known[word] |= mask;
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
        let (mut next_block, mut block, mut marks) = (0, 0, 0u32);
        std::iter::from_fn(move || {
            while marks == 0 {
                let rest = bytes.get(next_block..).filter(|rest| rest.len() >= GRAM)?;
                // With a length that is known, the loop has no branch and no bounds check.
                marks = match rest.first_chunk::<{ BLOCK + GRAM - 2 }>() {
                    Some(whole) => self.marks(whole),
                    None => self.marks(rest),
                };
                (block, next_block) = (next_block, next_block + BLOCK);
            }
            let at = block + 2 * marks.trailing_zeros() as usize;
            marks &= marks - 1;
            Some(at)
        })
    }

    /// A bit for each second position, set where the hash is known.
    #[inline(always)]
    fn marks(&self, bytes: &[u8]) -> u32 {
        (0..(bytes.len() - GRAM) / 2 + 1).rev().fold(0, |marks, number| {
            let hash = hash(gram(&bytes[2 * number..2 * number + GRAM]));
            marks * 2 + u32::from(self.known[hash / 64] & (1 << (hash % 64)) != 0)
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
            spells(found, entry.text).then_some((start, entry.value))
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
