//! `PMI_process_mapping`: which ranks share a host.
//!
//! `(vector,(0,2,4),(2,1,1))` reads "from host 0, 2 hosts of 4 ranks each; from host 2, 1 host of 1 rank",
//! and repeats until every rank has a host. Hydra also writes `2` for `(2,1,1)`, and `[0,1]x2` for `0,1,0,1`.

use std::fmt::Write;

/// The key under which launchers publish the mapping.
pub const KEY: &str = "PMI_process_mapping";

/// The host of each of `size` ranks, or `None` if `text` is no mapping.
pub fn parse(text: &str, size: usize) -> Option<Vec<u32>> {
    let text = text.replace(char::is_whitespace, "");
    let (mut rest, mut hosts) = (text.strip_prefix("(vector")?.strip_suffix(')')?, Vec::new());
    // Where in `hosts` the open bracket is. They do not nest.
    let mut bracket = None;
    while !rest.is_empty() {
        rest = rest.strip_prefix(',')?;
        if let Some(inside) = rest.strip_prefix('[').filter(|_| bracket.is_none()) {
            (rest, bracket) = (inside, Some(hosts.len()));
        }
        hosts.extend(take_block(&mut rest)?.take(size - hosts.len()));
        if let Some(after) = rest.strip_prefix("]x") {
            rest = after;
            let once = hosts.split_off(bracket.take()?);
            let len = once.len().saturating_mul(take_number(&mut rest)? as usize);
            hosts.extend(once.into_iter().cycle().take(len.min(size - hosts.len())));
        }
    }
    (bracket.is_none() && !hosts.is_empty()).then(|| hosts.into_iter().cycle().take(size).collect())
}

/// The hosts of the block that `rest` begins with.
fn take_block(rest: &mut &str) -> Option<impl Iterator<Item = u32> + use<>> {
    let (first, count, ranks) = if let Some(inside) = rest.strip_prefix('(') {
        let (numbers, after) = inside.split_once(')')?;
        let numbers: Vec<u32> =
            numbers.split(',').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let &[first, count, ranks @ (1..)] = numbers.as_slice() else { return None };
        *rest = after;
        (first, count, ranks)
    } else {
        (take_number(rest)?, 1, 1)
    };
    Some((first..first.checked_add(count)?).flat_map(move |host| std::iter::repeat_n(host, ranks as usize)))
}

fn take_number(rest: &mut &str) -> Option<u32> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    digits.parse().ok()
}

/// The mapping that gives each rank its entry in `hosts`.
pub fn format(hosts: &[u32]) -> String {
    let repeats = |&period: &usize| hosts[period..] == hosts[..hosts.len() - period];
    let at_boundary = |&period: &usize| hosts[period] != hosts[period - 1];
    let period = (1..hosts.len()).filter(at_boundary).find(repeats).unwrap_or(hosts.len());
    let mut blocks: Vec<(u32, u32, usize)> = Vec::new();
    for run in hosts[..period].chunk_by(|a, b| a == b) {
        match blocks.last_mut() {
            Some((first, count, ranks)) if *first + *count == run[0] && *ranks == run.len() => *count += 1,
            _ => blocks.push((run[0], 1, run.len())),
        }
    }
    let mut text = String::from("(vector");
    for (first, count, ranks) in blocks {
        let _ = write!(text, ",({first},{count},{ranks})");
    }
    text + ")"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_mapping_repeats() {
        assert_eq!(parse("(vector,(0,2,1))", 5), Some(vec![0, 1, 0, 1, 0]));
        assert_eq!(format(&[0, 1, 0, 1, 0]), "(vector,(0,2,1))");
    }

    #[test]
    fn hydras_repeats_and_single_hosts_are_read() {
        assert_eq!(parse("(vector,[(0,2,1)]x2)", 4), Some(vec![0, 1, 0, 1]));
        assert_eq!(parse("(vector,(0,1,2),1)", 3), Some(vec![0, 0, 1]));
        assert_eq!(parse("(vector, 2, [0, (1,1,2)]x2, [3]x2)", 9), Some(vec![2, 0, 1, 1, 0, 1, 1, 3, 3]));
        assert_eq!(parse("(vector,[0,1]x4000000000)", 3), Some(vec![0, 1, 0]));
    }

    #[test]
    fn every_placement_of_six_ranks_on_three_hosts_reads_back() {
        for code in 0..3u32.pow(6) {
            let hosts: Vec<u32> = (0..6).map(|rank| code / 3u32.pow(rank) % 3).collect();
            assert_eq!(parse(&format(&hosts), 6), Some(hosts));
        }
    }

    #[test]
    fn nonsense_is_no_mapping() {
        for text in ["", "(vector)", "(vector,(0,0,1))", "(vector,(0,4000000000,0))", "(vector,(0,1))"] {
            assert_eq!(parse(text, 4), None, "{text}");
        }
        for text in ["(vector,[0,1)", "(vector,0]x2)", "(vector,[[0]x2]x2)", "(vector,[0]x)", "(vector,0,)"] {
            assert_eq!(parse(text, 4), None, "{text}");
        }
    }
}
