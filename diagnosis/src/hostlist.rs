//! Slurm's host lists: `n[01-03,7],gpu1`.

/// More than any cluster has. It bounds what a hostile list can cost.
const MAX_HOSTS: usize = 100_000;

/// The names in a list, in order. A list that makes no sense gives none.
pub fn expand(list: &str) -> Vec<String> {
    let mut depth = 0;
    let items = list.trim().split(|c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0
    });
    let mut hosts = vec![];
    for item in items.filter(|item| !item.is_empty()) {
        match expand_item(item, MAX_HOSTS - hosts.len()) {
            Some(names) => hosts.extend(names),
            None => return vec![],
        }
    }
    hosts
}

fn expand_item(mut item: &str, room: usize) -> Option<Vec<String>> {
    if room == 0 {
        return None;
    }
    let mut names = vec![String::new()];
    while let Some((prefix, rest)) = item.split_once('[') {
        let (ranges, rest) = rest.split_once(']')?;
        let mut longer = vec![];
        for name in &names {
            for range in ranges.split(',') {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let width = first.len();
                for number in first.parse::<u64>().ok()?..=last.parse().ok()? {
                    if longer.len() == room || name.len() + prefix.len() + width > 255 {
                        return None;
                    }
                    longer.push(format!("{name}{prefix}{number:0width$}"));
                }
            }
        }
        (names, item) = (longer, rest);
    }
    (item.len() <= 255).then(|| names.into_iter().map(|name| name + item).collect())
}

/// The shortest usual spelling of a set of names.
pub fn fold<'a>(hosts: impl IntoIterator<Item = &'a str>) -> String {
    let split = |host: &'a str| {
        let (prefix, digits) = host.split_at(host.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        match digits.parse::<u32>() {
            Ok(number) => (prefix, Some((digits.len(), number, digits))),
            Err(_) => (host, None),
        }
    };
    let mut hosts: Vec<_> = hosts.into_iter().map(split).collect();
    hosts.sort_unstable();
    hosts.dedup();
    let groups = hosts.chunk_by(|a, b| a.0 == b.0 && a.1.is_some()).map(|group| {
        let numbers: Vec<_> = group.iter().filter_map(|host| host.1).collect();
        let ranges = numbers.chunk_by(|a, b| {
            b.1.checked_sub(a.1) == Some(1) && (a.0 == b.0 || !(a.2.starts_with('0') || b.2.starts_with('0')))
        });
        let ranges: Vec<String> = ranges
            .map(|run| match run {
                [first, .., last] => format!("{}-{}", first.2, last.2),
                _ => run[0].2.into(),
            })
            .collect();
        let (open, close) = if numbers.len() > 1 { ("[", "]") } else { ("", "") };
        format!("{}{open}{}{close}", group[0].0, ranges.join(","))
    });
    groups.collect::<Vec<_>>().join(",")
}

/// As [`fold`], but short enough for a sentence however scattered the names are.
pub fn brief<'a>(hosts: impl IntoIterator<Item = &'a str>) -> String {
    let hosts: Vec<&str> = hosts.into_iter().collect();
    let folded = fold(hosts.iter().copied());
    if folded.len() <= 40 || hosts.len() <= 3 {
        return folded;
    }
    format!("{} and {} more", fold(hosts[..3].iter().copied()), hosts.len() - 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_expand_with_their_padding() {
        assert_eq!(expand("n[09-10,7],gpu,r[1-2]c[1]x"), ["n09", "n10", "n7", "gpu", "r1c1x", "r2c1x"]);
        assert_eq!(expand("n[1-99999999999]"), [""; 0]);
        assert_eq!(expand("n[1-"), [""; 0]);
    }

    #[test]
    fn names_fold_into_ranges() {
        assert_eq!(fold(["n10", "n9", "n2", "gpu", "m01", "m02", "k5"]), "gpu,k5,m[01-02],n[2,9-10]");
        let scattered: Vec<String> = (1..50).map(|n| format!("n{}", n * 2)).collect();
        assert_eq!(brief(scattered.iter().map(String::as_str)), "n[2,4,6] and 46 more");
    }
}
