//! The figures as Markdown.

use std::collections::BTreeMap;
use std::fmt::Write;

use halyard_host::topology;

use super::cases::{
    BASE_TARGET, CALL_MEAN_TARGET, CALL_TARGET, Case, FILE_MEAN_TARGET, FILE_TARGET, FRESH_MEAN_TARGET,
    Source,
};
use super::figures::{FLOOR, Figures, HALYARD, Samples, Verdict};
use super::placement::Placement;
use crate::table;

const OTHERS: &str = "Every other size and pattern";
const TARGETS: &str = "Targets";
const FORTRAN: &str = "Fortran";
const PYTHON_AND_RUST: &str = "Python and Rust";
const FILES: &str = "Files";
const CALLS: &str = "Calls";

pub fn preface(versions: &BTreeMap<String, String>, rounds: usize) -> String {
    let processor = topology::model_name().unwrap_or(std::env::consts::ARCH.into());
    let mut text =
        format!("{processor}, {} cores. Up to {rounds} interleaved rounds.\n\n", topology::usable_cpus());
    for (who, version) in versions {
        let _ = writeln!(text, "- {who}: {version}");
    }
    text += "\nTimes are medians in µs, ± the median deviation between rounds. \
             The ratio is Halyard's time over the best peer's.\n";
    text
}

pub fn tables(Placement { name, hand_off, figures }: &Placement, cases: &[Case], peers: &[&str]) -> String {
    let mut text = format!("\n## Cores {name}: {:.0} ns for a cache line\n", hand_off * 1e3);
    for title in [OTHERS, TARGETS, FORTRAN, PYTHON_AND_RUST, FILES, CALLS] {
        let mut rows = vec![heading(peers)];
        let chosen = points(cases).filter(|(case, size)| table_of(case, *size) == Some(title));
        rows.extend(chosen.map(|(case, size)| row(figures, case, size, peers)));
        if rows.len() > 1 {
            let _ = write!(text, "\n### {title}\n\n{}", table::markdown(&rows));
        }
    }
    text += &over_bases(figures, cases, peers).unwrap_or_default();

    let verdicts: Vec<_> =
        points(cases).filter_map(|(case, size)| Some(figures.contest(case, size)?.verdict)).collect();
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
    text += &group_summaries(figures, cases);
    text.extend(summary(figures, cases));
    text
}

fn points(cases: &[Case]) -> impl Iterator<Item = (&Case, usize)> + Clone {
    cases.iter().flat_map(|case| case.sizes.iter().map(move |&size| (case, size)))
}

/// The cases that belong to no placement. None if there are none.
pub fn long_runs(figures: &Figures, cases: &[Case], peers: &[&str]) -> Option<String> {
    let mut rows = vec![heading(peers)];
    rows.extend(cases.iter().filter(|case| case.is_long()).map(|case| row(figures, case, 0, peers)));
    (rows.len() > 1)
        .then(|| format!("\n## Programs built for Open MPI, in all rounds\n\n{}", table::markdown(&rows)))
}

/// None if the case has a table of another kind.
fn table_of(case: &Case, size: usize) -> Option<&'static str> {
    Some(match case.source {
        Source::Built(..) | Source::Hpcc | Source::Espresso => return None,
        Source::File(_) => FILES,
        Source::Call { .. } => CALLS,
        Source::Fortran(_) => FORTRAN,
        Source::Python(_) | Source::Rust(_) => PYTHON_AND_RUST,
        _ if case.own_target(size).is_some() => TARGETS,
        _ => OTHERS,
    })
}

/// Each MPI's time in each case that has a base, over its own in that. None if Halyard has no such ratio.
fn over_bases(figures: &Figures, cases: &[Case], peers: &[&str]) -> Option<String> {
    let heading =
        [&["Case", "Base", "Size", "Time", "Base's time", "Halyard"], peers, &["Target", ""]].concat();
    let mut rows = vec![heading.into_iter().map(String::from).collect()];
    for case in cases {
        let Some(base) = cases.iter().find(|base| Some(base.name) == case.base) else { continue };
        for &size in &case.sizes {
            let both = |who| figures.get(case, size, who).zip(figures.get(base, size, who));
            let ratio = |(time, base): (&Samples, &Samples)| time.median() / base.median();
            let Some(ours) = both(HALYARD) else { continue };
            let mut cells = vec![
                case.name.into(),
                base.name.into(),
                bytes(size),
                with_spread(ours.0),
                with_spread(ours.1),
            ];
            let everyone = [HALYARD].iter().chain(peers);
            cells.extend(
                everyone.map(|who| both(who).map_or(String::new(), |it| format!("{:.3}", ratio(it)))),
            );
            let verdict = if ratio(ours) <= BASE_TARGET { "met" } else { "MISSED" };
            cells.extend([BASE_TARGET.to_string(), verdict.into()]);
            rows.push(cells);
        }
    }
    (rows.len() > 1)
        .then(|| format!("\n### One binding or interface over another\n\n{}", table::markdown(&rows)))
}

/// A line for each case that an MPI was left out of.
pub fn absences(left_out: &BTreeMap<(&str, &str), &str>) -> String {
    let line = |((who, case), fault)| format!("- {who} cannot {fault} {case}, and is left out of it.\n");
    let lines: String = left_out.iter().map(|(&key, fault)| line((key, fault))).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

/// The ratios of some cases, taken together.
struct Ratios {
    count: usize,
    /// The figures that were asked for, with a ratio or without.
    figures: usize,
    geometric_mean: f64,
    worst: f64,
    /// The case and size of the worst.
    worst_in: String,
}

impl Ratios {
    /// None if no figure has a ratio.
    fn of(figures: &Figures, cases: &[Case], belongs: impl Fn(&Case, usize) -> bool) -> Option<Ratios> {
        let points = points(cases).filter(|&(case, size)| belongs(case, size));
        let ratio = |(case, size)| Some((figures.contest(case, size)?.ratio, case.name, size));
        let ratios: Vec<_> = points.clone().filter_map(ratio).collect();
        let &(worst, name, size) = ratios.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let mean_logarithm = ratios.iter().map(|(ratio, ..)| ratio.ln()).sum::<f64>() / ratios.len() as f64;
        Some(Ratios {
            count: ratios.len(),
            figures: points.count(),
            geometric_mean: mean_logarithm.exp(),
            worst,
            worst_in: if size == 0 { name.into() } else { format!("{name} at {}", bytes(size)) },
        })
    }
}

fn summary(figures: &Figures, cases: &[Case]) -> Option<String> {
    let Ratios { count, figures, geometric_mean, worst, worst_in } =
        Ratios::of(figures, cases, |case, _| !case.is_long())?;
    Some(format!(
        "In all, {count} of {figures} figures have a ratio. Their geometric mean is {geometric_mean:.3}, \
         and the worst is {worst:.2}, in {worst_in}.\n"
    ))
}

/// A line for each group of figures whose mean has a target.
fn group_summaries(figures: &Figures, cases: &[Case]) -> String {
    type Belongs = fn(&Case, usize) -> bool;
    let groups: [(&str, Belongs, f64, Option<f64>); _] = [
        (
            "fresh and cold figures of 1 MiB or more",
            Case::is_large_and_fresh_or_cold,
            FRESH_MEAN_TARGET,
            None,
        ),
        ("file figures", |case, _| case.is_file(), FILE_MEAN_TARGET, Some(FILE_TARGET)),
        (
            "figures of calls on 2 ranks",
            |case, _| case.is_call() && case.ranks == 2,
            CALL_MEAN_TARGET,
            Some(CALL_TARGET),
        ),
        (
            "figures of calls on 6 ranks",
            |case, _| case.is_call() && case.ranks == 6,
            CALL_MEAN_TARGET,
            Some(CALL_TARGET),
        ),
    ];
    let line = |(group, belongs, mean_target, worst_target): (_, _, _, Option<f64>)| {
        let Ratios { count, figures, geometric_mean, worst, worst_in } = Ratios::of(figures, cases, belongs)?;
        let worst_target = worst_target.map_or(String::new(), |target| format!(" (target {target})"));
        Some(format!(
            "{count} of {figures} {group} have a ratio. Their geometric mean is {geometric_mean:.2} \
             (target {mean_target}), and the worst is {worst:.2}{worst_target}, in {worst_in}.\n"
        ))
    };
    groups.into_iter().filter_map(line).collect()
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
            format!("{:.2}", contest.target),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binding_is_judged_against_c_on_the_same_mpi() {
        let mut cases = super::super::cases::all();
        cases.retain(|case| ["fortran-c", "fortran-mpi", "fortran-f08"].contains(&case.name));
        let mut figures = Figures::default();
        for (case, ours) in cases.iter().zip([1.0, 1.04, 1.06]) {
            figures.record(case, 8, HALYARD, ours);
        }
        figures.record(&cases[0], 8, "a", 4.0);
        figures.record(&cases[1], 8, "a", 6.0);
        let table = over_bases(&figures, &cases, &["a"]).unwrap().replace(' ', "");
        assert!(table.contains("|fortran-mpi|fortran-c|8B|1.04±0%|1.00±0%|1.040|1.500|1.05|met|"), "{table}");
        assert!(table.contains("|fortran-f08|fortran-c|8B|1.06±0%|1.00±0%|1.060||1.05|MISSED|"), "{table}");
    }

    #[test]
    fn a_summary_counts_only_its_own_cases_that_have_a_ratio() {
        let mut cases = super::super::cases::all();
        cases.retain(|case| ["barrier", "file-gaps", "file-open", "file-view"].contains(&case.name));
        let mut figures = Figures::default();
        for (case, ours) in cases.iter().zip([9.0, 2.0, 0.125]) {
            figures.record(case, case.sizes[0], HALYARD, ours);
            figures.record(case, case.sizes[0], "a", 1.0);
        }
        let all = summary(&figures, &cases).unwrap();
        assert!(all.contains("Their geometric mean is 1.310, and the worst is 9.00, in barrier"), "{all}");
        let summary = group_summaries(&figures, &cases);
        assert!(summary.starts_with("2 of 3 file figures have a ratio. Their geometric mean is 0.50 "));
        assert!(summary.ends_with("the worst is 2.00 (target 1.1), in file-gaps at 1 MiB.\n"));
    }
}
