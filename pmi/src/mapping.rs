//! `PMI_process_mapping`: which ranks share a host.
//!
//! `(vector,(0,2,4),(2,1,1))` reads "from host 0, 2 hosts of 4 ranks each; from host 2, 1 host of 1 rank",
//! and repeats until every rank has a host.

use std::fmt::Write;

/// The key under which launchers publish the mapping.
pub const KEY: &str = "PMI_process_mapping";

/// The host of each of `size` ranks, or `None` if `text` is no mapping.
pub fn parse(text: &str, size: usize) -> Option<Vec<u32>> {
    let mut hosts = Vec::new();
    for block in text.strip_prefix("(vector,(")?.strip_suffix("))")?.split("),(") {
        let numbers: Vec<u32> = block.split(',').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let &[first, count, ranks @ (1..)] = numbers.as_slice() else { return None };
        let block =
            (first..first.checked_add(count)?).flat_map(|host| std::iter::repeat_n(host, ranks as usize));
        hosts.extend(block.take(size - hosts.len()));
    }
    (!hosts.is_empty()).then(|| hosts.into_iter().cycle().take(size).collect())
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
    }
}
