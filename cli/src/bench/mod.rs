//! `halyard bench`: starts ranks of this same program, which measure through the installed library.

mod measure;
mod mpi;

use std::ffi::{OsStr, OsString};
use std::num::NonZeroU64;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, bail, ensure};
use halyard_layout::Abi;
use halyard_settings::Bytes;
use lexopt::Arg::{Long, Value};
use lexopt::{Parser, ValueExt};

use crate::{Usage, installation, mpiexec, print};
use measure::Pair;
use mpi::{Mpi, WINDOW};

pub const HELP: &str = "\
Usage: halyard bench latency|bw|bibw|rate [OPTION]...

Starts two ranks, times messages of each size between them as the OSU
benchmarks do, and checks the data.

  latency          Half a round trip, in microseconds
  bw               Bandwidth one way, in bursts of 64 messages
  bibw             Bandwidth both ways at once
  rate             Messages a second, over one pair or, with -n, several

  --min SIZE       The first size, in bytes; each next one is double (1)
  --max SIZE       The last size (4M)
  --iterations N   Rounds for each size (as many as fill 0.1 s)
  --json           Print one JSON object in place of the table

Any other option is mpiexec's, as in `halyard bench bw -host a,b`. Under a
launcher, as in `srun --mpi=pmi2 -n 2 halyard bench bw`, it joins that job.
";

const MAX_LEN: usize = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Latency,
    Bandwidth,
    BothWays,
    Rate,
}

const KINDS: [(&str, Kind); 4] =
    [("latency", Kind::Latency), ("bw", Kind::Bandwidth), ("bibw", Kind::BothWays), ("rate", Kind::Rate)];

struct Options {
    name: &'static str,
    kind: Kind,
    min: usize,
    max: usize,
    iterations: Option<u64>,
    json: bool,
    for_mpiexec: Vec<OsString>,
}

/// One figure of a row: its heading in the table, its key in JSON, and its value.
struct Figure(&'static str, &'static str, f64);

pub fn main(arguments: &[OsString]) -> Result<u8> {
    let options = parse(arguments).map_err(Usage::from)?;
    let library = installation::find()?.library(Abi::Mpich);
    if ["PMI_FD", "PMI_PORT", "PMIX_RANK"].iter().any(|name| std::env::var_os(name).is_some()) {
        return take_part(&options, Mpi::init(&library)?);
    }
    let program = [std::env::current_exe()?.into(), "bench".into()];
    mpiexec::main(
        &[&["-n".into(), "2".into()], &options.for_mpiexec[..], &["--".into()], &program, arguments].concat(),
    )
}

fn parse(arguments: &[OsString]) -> Result<Options> {
    let (mut chosen, mut min, mut max, mut iterations, mut json) = (None, None, None, None, false);
    let mut for_mpiexec = Vec::new();
    let mut parser = Parser::from_args(arguments);
    loop {
        // mpiexec has long options with one dash, such as `-host`, which the parser would split into letters.
        let has_one_dash =
            |word: &OsStr| word.as_bytes().starts_with(b"-") && !word.as_bytes().starts_with(b"--");
        if let Some(word) = parser.raw_args()?.next_if(has_one_dash) {
            for_mpiexec.push(word);
            continue;
        }
        match parser.next()? {
            None => break,
            Some(Long("json")) => json = true,
            Some(Long("min")) => min = Some(size("--min", parser.value()?)?),
            Some(Long("max")) => max = Some(size("--max", parser.value()?)?),
            Some(Long("iterations")) => {
                let count: NonZeroU64 =
                    parser.value()?.parse().ok().context("--iterations needs a number above 0")?;
                iterations = Some(count.get());
            }
            Some(Long(name)) => {
                let name = OsString::from(format!("--{name}"));
                let parts: Vec<_> = [name].into_iter().chain(parser.optional_value()).collect();
                for_mpiexec.push(parts.join(OsStr::new("=")));
            }
            Some(Value(word)) => match KINDS.into_iter().find(|(name, _)| word == *name) {
                Some(kind) if chosen.is_none() => chosen = Some(kind),
                _ if !for_mpiexec.is_empty() => for_mpiexec.push(word),
                _ => bail!("{word:?} is not understood; name one benchmark: latency, bw, bibw or rate"),
            },
            Some(other) => bail!(other.unexpected()),
        }
    }
    let (name, kind) = chosen.context("name a benchmark: latency, bw, bibw or rate")?;
    let max = max.unwrap_or(min.unwrap_or(0).max(4 << 20));
    let min = min.unwrap_or(max.min(1));
    ensure!(min <= max, "--min is above --max");
    Ok(Options { name, kind, min, max, iterations, json, for_mpiexec })
}

fn size(option: &str, text: OsString) -> Result<usize> {
    let size = text.to_str().and_then(Bytes::parse).map(|Bytes(size)| size).filter(|&size| size <= MAX_LEN);
    size.with_context(|| format!("{option}: {text:?} is not a size up to 1G, such as 8, 64K or 4M"))
}

fn take_part(options: &Options, mpi: Mpi) -> Result<u8> {
    let (rank, ranks) = (mpi.rank, mpi.size);
    if ranks % 2 == 1 || (ranks > 2 && options.kind != Kind::Rate) {
        mpi.finalize();
        let needed = if options.kind == Kind::Rate { "an even number of" } else { "2" };
        ensure!(rank != 0, "{} needs {needed} ranks, and has {ranks}", options.name);
        return Ok(0);
    }
    let mut pair = Pair::new(&mpi, options.kind, options.max)?;
    let mut rows = Vec::new();
    for len in std::iter::successors(Some(options.min), |len| Some((len * 2).max(1)))
        .take_while(|&len| len <= options.max)
    {
        let figures = figures(options.kind, ranks / 2, len, pair.measure(len, options.iterations)?);
        if rank == 0 && !options.json {
            if rows.is_empty() {
                let headings: String =
                    figures.iter().map(|Figure(heading, ..)| format!("{heading:>20}")).collect();
                print(&format!(
                    "# Halyard {} {}, {ranks} ranks, data checked\n{:<12}{headings}\n",
                    crate::VERSION,
                    options.name,
                    "# Size (B)"
                ))?;
            }
            print(&format!(
                "{len:<12}{}\n",
                figures.iter().map(|Figure(.., value)| format!("{value:>20.2}")).collect::<String>()
            ))?;
        }
        let fields: String =
            figures.iter().map(|Figure(_, key, value)| format!(", \"{key}\": {value:.4}")).collect();
        rows.push(format!("  {{\"size\": {len}{fields}}}"));
    }
    mpi.finalize();
    if rank == 0 && options.json {
        let head = format!(
            "\"benchmark\": \"{}\", \"version\": \"{}\", \"ranks\": {ranks}",
            options.name,
            crate::VERSION
        );
        print(&format!("{{{head}, \"results\": [\n{}\n]}}\n", rows.join(",\n")))?;
    }
    Ok(0)
}

/// What a round of `seconds` means. A megabyte is a million bytes, as in OSU.
fn figures(kind: Kind, pairs: i32, len: usize, seconds: f64) -> Vec<Figure> {
    let rate = f64::from(pairs) * WINDOW as f64 / seconds;
    let bandwidth = |ways: f64| Figure("Bandwidth (MB/s)", "mb_per_s", ways * rate * len as f64 / 1e6);
    match kind {
        Kind::Latency => vec![Figure("Latency (us)", "latency_us", seconds / 2.0 * 1e6)],
        Kind::Bandwidth => vec![bandwidth(1.0)],
        Kind::BothWays => vec![bandwidth(2.0)],
        Kind::Rate => vec![bandwidth(1.0), Figure("Messages/s", "messages_per_s", rate)],
    }
}
