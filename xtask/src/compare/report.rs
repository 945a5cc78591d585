//! The figures as Markdown.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;

use super::cases::Case;
use super::figures::{FLOOR, Figures, HALYARD, Samples, Verdict};
use super::placement::Placement;
use crate::{setup, table};

pub fn preface(versions: &BTreeMap<String, String>, rounds: usize) -> String {
    let mut text =
        format!("{}, {} cores. Up to {rounds} interleaved rounds.\n\n", processor(), setup::cores());
    for (who, version) in versions {
        let _ = writeln!(text, "- {who}: {version}");
    }
    text += "\nTimes are medians in µs, ± the median deviation between rounds. \
             The ratio is Halyard's time over the best peer's.\n";
    text
}

pub fn tables(Placement { name, hand_off, figures }: &Placement, cases: &[Case], peers: &[&str]) -> String {
    let points = || cases.iter().flat_map(|case| case.sizes.iter().map(move |&size| (case, size)));
    let mut text = format!("\n## Cores {name}: {:.0} ns for a cache line\n", hand_off * 1e3);
    for (title, own_target) in [("Every other size and pattern", false), ("Targets", true)] {
        let mut rows = vec![heading(peers)];
        let chosen = points().filter(|(case, size)| case.own_target(*size).is_some() == own_target);
        rows.extend(chosen.map(|(case, size)| row(figures, case, size, peers)));
        if rows.len() > 1 {
            let _ = write!(text, "\n### {title}\n\n{}", table::markdown(&rows));
        }
    }

    let verdicts: Vec<_> =
        points().filter_map(|(case, size)| Some(figures.contest(case, size)?.verdict)).collect();
    let count = |wanted| verdicts.iter().filter(|&&verdict| verdict == wanted).count();
    let (met, close, missed) =
        (count(Verdict::Met) + count(Verdict::AtFloor), count(Verdict::Close), count(Verdict::Missed));
    let _ = writeln!(
        text,
        "\n{met} figures meet their target, {close} miss it within the spread, and {missed} miss it."
    );
    for case in cases {
        for (size, larger) in figures.inversions(case) {
            let _ = writeln!(text, "In {}, {} is slower than {}.", case.name, bytes(size), bytes(larger));
        }
    }
    text
}

fn heading(peers: &[&str]) -> Vec<String> {
    let columns = [&["Case", "Size", "Halyard"], peers, &["Floor", "Best peer", "Ratio", "Target", ""]];
    columns.concat().into_iter().map(String::from).collect()
}

fn row(figures: &Figures, case: &Case, size: usize, peers: &[&str]) -> Vec<String> {
    let time = |who: &str| figures.get(case, size, who).map_or(String::new(), with_spread);
    let mut cells =
        vec![case.name.into(), if size == 0 { String::new() } else { bytes(size) }, time(HALYARD)];
    cells.extend(peers.iter().chain([&FLOOR]).map(|who| time(who)));
    cells.extend(figures.contest(case, size).map_or(Default::default(), |contest| {
        let verdict = match contest.verdict {
            Verdict::Met => "met",
            Verdict::AtFloor => "at the floor",
            Verdict::Close => "within the spread",
            Verdict::Missed => "MISSED",
        };
        [
            contest.best_peer.into(),
            format!("{:.2}", contest.ratio),
            contest.target.to_string(),
            verdict.into(),
        ]
    }));
    cells
}

/// Three significant digits.
fn with_spread(samples: &Samples) -> String {
    let decimals = (2.0 - samples.median().log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{:.decimals$} ±{:.0}%", samples.median(), samples.spread() * 100.0)
}

pub fn bytes(size: usize) -> String {
    let unit = [(1 << 20, "MiB"), (1 << 10, "KiB"), (1000, "kB")]
        .into_iter()
        .find(|(unit, _)| size.is_multiple_of(*unit));
    let (unit, name) = unit.filter(|_| size > 0).unwrap_or((1, "B"));
    format!("{} {name}", size / unit)
}

fn processor() -> String {
    let description = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = description.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    model.map_or(std::env::consts::ARCH, |(_, name)| name).into()
}
