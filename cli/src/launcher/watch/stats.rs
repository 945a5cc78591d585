//! The report of `--stats`: time in MPI, messages by size and protocol, and who talked to whom.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use halyard_pmi::watch::{Stats, Volume};

use super::wait_table::{RankId, WaitTable};

/// The most lines about ranks, and about pairs of them.
const MAX_ROWS: usize = 32;
/// The calls that are named for each rank.
const TOP_CALLS: usize = 3;

pub fn report(table: &WaitTable, ranks: &BTreeMap<RankId, &Stats>) -> String {
    if ranks.is_empty() {
        return "no statistics: no rank reached Halyard's MPI_Finalize".into();
    }
    let heading = format!("statistics from {} of {} ranks\n", ranks.len(), table.ranks.len());
    [heading, times(ranks), sizes(ranks), pairs(table, ranks)].join("\n")
}

fn times(ranks: &BTreeMap<RankId, &Stats>) -> String {
    let in_mpi = |stats: &Stats| stats.calls.iter().map(|&(_, time)| time as f64).sum::<f64>();
    let mut chosen: Vec<_> = ranks.iter().collect();
    let mut footnote = String::new();
    if chosen.len() > MAX_ROWS {
        // The ranks that spend least time in MPI are those that the others wait for.
        chosen.sort_by(|(_, a), (_, b)| in_mpi(a).total_cmp(&in_mpi(b)));
        let between = chosen.drain(MAX_ROWS / 2..chosen.len() - MAX_ROWS / 2).count();
        footnote = format!("  least and most time in MPI; {between} ranks lie between\n");
    }
    let rows = chosen.into_iter().map(|(who, stats)| {
        let matters = |&&(_, time): &&(String, u64)| time as f64 >= in_mpi(stats) / 100.0;
        let mut calls: Vec<_> = stats.calls.iter().filter(matters).collect();
        calls.sort_by_key(|&(_, time)| Reverse(time));
        let calls =
            calls.iter().take(TOP_CALLS).map(|(name, time)| format!("{name} {}", seconds(*time as f64)));
        let share = format!("{:.0}%", 100.0 * in_mpi(stats) / stats.elapsed.max(1) as f64);
        let calls = calls.collect::<Vec<_>>().join(", ");
        [who.to_string(), seconds(stats.elapsed as f64), seconds(in_mpi(stats)), share, calls]
    });
    columns(["<", ">elapsed", ">time in MPI", ">share", "<most of it in"], rows) + &footnote
}

fn sizes(ranks: &BTreeMap<RankId, &Stats>) -> String {
    let mut total = BTreeMap::<_, Volume>::new();
    for ((protocol, limit), volume) in ranks.values().flat_map(|stats| &stats.sizes) {
        *total.entry((*limit, protocol)).or_default() += *volume;
    }
    let rows = total.into_iter().map(|((limit, protocol), volume)| {
        [size(limit), protocol.clone(), volume.messages.to_string(), size(volume.bytes)]
    });
    columns([">size up to", "<protocol", ">messages", ">bytes"], rows)
}

fn pairs(table: &WaitTable, ranks: &BTreeMap<RankId, &Stats>) -> String {
    let all =
        ranks.iter().flat_map(|(who, stats)| stats.peers.iter().map(move |&(to, volume)| (who, to, volume)));
    let mut pairs: Vec<_> = all.collect();
    pairs.sort_by_key(|&(from, to, volume)| (Reverse(volume.bytes), from, to));
    let more = pairs.len().saturating_sub(MAX_ROWS);
    let rows = pairs.into_iter().take(MAX_ROWS).map(|(from, to, volume)| {
        [from.to_string(), table.peer(Some(to)), volume.messages.to_string(), size(volume.bytes)]
    });
    let footnote = if more > 0 { format!("  and {more} pairs with fewer bytes\n") } else { String::new() };
    columns(["<from", "<to", ">messages", ">bytes"], rows) + &footnote
}

/// Each heading starts with `<` or `>` for the side that its column is aligned to.
fn columns<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [headings.map(|heading| heading[1..].to_owned())].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).zip(headings).map(|((cell, width), heading)| {
            if heading.starts_with('<') { format!("  {cell:<width$}") } else { format!("  {cell:>width$}") }
        });
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

fn seconds(nanoseconds: f64) -> String {
    format!("{:.3} s", nanoseconds / 1e9)
}

fn size(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.max(1).ilog2() / 10;
    let (unit, name) = (1u64 << (10 * power), UNITS[power as usize]);
    format!("{:.*} {name}", usize::from(!bytes.is_multiple_of(unit)), bytes as f64 / unit as f64)
}
