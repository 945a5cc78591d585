//! `cargo xtask compare`: the same programs on Halyard and on other MPIs, in interleaved rounds.
//!
//! - `cases`: what is measured, and the targets.
//! - `programs`, `fortran`: build the programs.
//! - `measure`: runs the programs.
//! - `placement`: sorts the readings by how far apart the cores were.
//! - `figures`: medians, ratios and verdicts.
//! - `report`, `plot`: Markdown and SVG.

mod cases;
mod figures;
mod fortran;
mod measure;
mod placement;
mod plot;
mod programs;
mod report;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use halyard_harness::{install, target_directory};
use lexopt::Arg::{Long, Value};
use lexopt::{Parser, ValueExt};

use crate::Result;
use crate::setup::{PEERS, Setup};
use cases::Case;
use figures::{Figures, HALYARD};
use measure::Bench;
use plot::Scale;

const USAGE: &str = "\
usage: cargo xtask compare [OPTION]... [CASE[:BYTES,...]]...

Measures Halyard beside other MPIs, which are fetched on first use. Run it on an idle machine.
A case may end in *, as in 'osu*' or 'file*'. The table and the curves are also written to
target/compare. The file cases work in $TMPDIR.

  --peer NAME      compare with this peer only; may be repeated. NAME=PREFIX is any installed MPI,
                   and `none` is no peer at all
  --rounds N       how often each figure is measured (default 5)
  --seconds N      begin no launch after this long, once the first round is complete (default 340)
  --quick          two rounds
  --prefix DIR     use this installation of Halyard instead of building one";

struct Options {
    cases: Vec<Case>,
    peers: Vec<String>,
    rounds: usize,
    time: Duration,
    prefix: Option<PathBuf>,
}

pub fn help() -> String {
    let cases: String =
        cases::all().iter().map(|case| format!("\n  {:28}{}", case.name, case.about)).collect();
    format!("{USAGE}\n\nPeers: {}\n\nCases:{cases}", PEERS.join(" "))
}

pub fn run(parser: Parser) -> Result {
    let Options { cases, peers, rounds, time, prefix } = parse(parser)?;
    let prefix = prefix.map_or_else(|| install("release", false), Ok)?;
    let mut setups = vec![Setup::halyard(&prefix, false)?, Setup::halyard(&prefix, true)?];
    for name in peers.iter().filter(|name| *name != "none") {
        setups.push(Setup::peer(name)?);
    }
    setups.retain(|setup| cases.iter().any(|case| case.runs_on(setup)));
    let output = target_directory().join("compare");
    let programs = output.join("programs");
    fs::create_dir_all(&programs)?;

    let mut bench = Bench::new(&setups, &cases, &programs)?;
    let started = Instant::now();
    let mut begun = 0;
    while begun < rounds && (begun == 0 || started.elapsed() < time) {
        bench.round(begun, (begun > 0).then(|| started + time))?;
        begun += 1;
        eprintln!("round {begun} ended after {:.0?}", started.elapsed());
    }

    // A peer's two transports share a column, as no case has both.
    let mut columns = Vec::new();
    for name in
        setups.iter().filter(|setup| !setup.is_halyard()).map(|setup| setup.name.trim_end_matches("-tcp"))
    {
        if !columns.contains(&name) {
            columns.push(name);
        }
    }
    let placements = placement::sort(&bench.readings);
    let mut text = report::preface(&bench.versions, begun);
    text.extend(placements.iter().map(|placement| report::tables(placement, &cases, &columns)));
    text += &report::long_runs(&bench.figures, &cases, &columns).unwrap_or_default();
    text += &report::absences(&bench.left_out);
    print!("{text}");
    fs::write(output.join("results.md"), text)?;
    if let Some(nearest) = placements.first() {
        draw(&nearest.figures, &cases, &columns, &output)?;
    }
    match bench.failures {
        0 => Ok(()),
        failures => Err(format!("{failures} launches failed on Halyard").into()),
    }
}

fn parse(mut parser: Parser) -> Result<Options> {
    let time = Duration::from_secs(340);
    let mut options = Options { cases: Vec::new(), peers: Vec::new(), rounds: 5, time, prefix: None };
    let mut filters = Vec::new();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("peer") => options.peers.push(parser.value()?.string()?),
            Long("rounds") => options.rounds = positive(&parser.value()?.string()?)?,
            Long("seconds") => {
                options.time = Duration::from_secs(positive(&parser.value()?.string()?)? as u64)
            }
            Long("quick") => options.rounds = 2,
            Long("prefix") => options.prefix = Some(parser.value()?.into()),
            Value(filter) => filters.push(filter.string()?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    if options.peers.is_empty() {
        options.peers = PEERS.map(String::from).to_vec();
    }
    options.cases = select(&filters)?;
    Ok(options)
}

/// The cases that `filters` name, in the table's order, or all of them.
fn select(filters: &[String]) -> Result<Vec<Case>> {
    let mut cases = cases::all();
    let mut chosen = vec![filters.is_empty(); cases.len()];
    for filter in filters {
        let (name, sizes) =
            filter.split_once(':').map_or((filter.as_str(), None), |(name, sizes)| (name, Some(sizes)));
        let named = |case: &Case| {
            name.strip_suffix('*').map_or(case.name == name, |stem| case.name.starts_with(stem))
        };
        if !cases.iter().any(named) {
            return Err(format!("{name} is no case; --help lists them").into());
        }
        for (case, chosen) in cases.iter_mut().zip(&mut chosen).filter(|(case, _)| named(case)) {
            *chosen = true;
            if let Some(sizes) = sizes {
                case.sizes = sizes.split(',').map(positive).collect::<Result<_>>()?;
                case.sizes.sort_unstable();
            }
        }
    }
    // A case brings its base along, at each of its sizes.
    for base in 0..cases.len() {
        let judged = cases
            .iter()
            .zip(&chosen)
            .filter(|(case, chosen)| **chosen && case.base == Some(cases[base].name));
        let sizes: BTreeSet<_> = judged.flat_map(|(case, _)| case.sizes.clone()).collect();
        if !sizes.is_empty() {
            (cases[base].sizes, chosen[base]) = (sizes.into_iter().collect(), true);
        }
    }
    Ok(cases.into_iter().zip(chosen).filter_map(|(case, chosen)| chosen.then_some(case)).collect())
}

fn positive(text: &str) -> Result<usize> {
    let number = text.parse::<i32>().ok().filter(|&number| number > 0);
    Ok(number.ok_or(format!("{text:?} is not a number from 1 to {}", i32::MAX))? as usize)
}

fn draw(figures: &Figures, cases: &[Case], peers: &[&str], directory: &Path) -> Result {
    type Value = fn(usize, f64) -> f64;
    let plots: [(&str, &str, &str, Scale, Value); 2] = [
        ("latency", "latency.svg", "Latency in µs (lower is better)", Scale::Logarithmic, |_, time| time),
        ("stream", "bandwidth.svg", "Bandwidth in GB/s (higher is better)", Scale::Linear, |size, time| {
            size as f64 / time / 1e3
        }),
    ];
    for (name, file, title, scale, value) in plots {
        let Some(case) = cases.iter().find(|case| case.name == name) else { continue };
        let curve = |who| {
            let point = |&size| Some((size, value(size, figures.get(case, size, who)?.median())));
            (who, case.sizes.iter().filter_map(point).collect())
        };
        let curves: Vec<_> = [HALYARD].iter().chain(peers).copied().map(curve).collect();
        if let Some(svg) = plot::svg(title, scale, &curves) {
            fs::write(directory.join(file), svg)?;
        }
    }
    Ok(())
}
