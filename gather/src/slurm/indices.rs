//! Lists of array indices, such as `1-9:2,20%4`.

/// Slurm's own ceiling for MaxArraySize.
const MOST: u32 = 4_000_000;

/// In order. Brackets and a `%` limit are passed over.
pub fn expand(list: &str) -> Option<Vec<u32>> {
    let mut indices = vec![];
    for item in list.trim_matches(['[', ']']).split('%').next()?.split(',') {
        let (range, step) = item.split_once(':').unwrap_or((item, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        if first > last || last > MOST || indices.len() > MOST as usize {
            return None;
        }
        indices.extend((first..=last).step_by(step.parse().ok().filter(|&step| step > 0)?));
    }
    indices.sort_unstable();
    indices.dedup();
    Some(indices)
}

/// As for `--array`. `indices` are in order.
pub fn fold(mut indices: &[u32]) -> String {
    let mut items = vec![];
    while let [first, rest @ ..] = indices {
        let step = rest.first().map_or(1, |next| next - first);
        let length = 1 + indices.windows(2).take_while(|pair| pair[1] - pair[0] == step).count();
        let last = indices[length - 1];
        // A short list is easier to read, and to edit, than a stride.
        let (item, taken) = match (step, length) {
            (1, 2..) => (format!("{first}-{last}"), length),
            (_, 10..) => (format!("{first}-{last}:{step}"), length),
            _ => (first.to_string(), 1),
        };
        items.push(item);
        indices = &indices[taken..];
    }
    items.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_go_there_and_back() {
        for list in ["7", "0-1,5,7,9-12", "3-9003:10,9500"] {
            assert_eq!(fold(&expand(list).unwrap()), list);
        }
        assert_eq!(expand("[1-5:2,9%2]"), Some(vec![1, 3, 5, 9]));
        assert_eq!(
            [expand("5-1"), expand("1-9:0"), expand("1-4294967295"), expand("")],
            [None, None, None, None]
        );
    }
}
