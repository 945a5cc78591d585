//! The one table of `mpiexec`'s options, which feeds the parser, the help, the man page and completions.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::hostfile::{self, HostSlots};
use crate::launcher::plan::{MAX_RANKS, Part, Plan};
use crate::link::{Binding, Variables};
use crate::swap_in::SwapIn;

/// An option. Each name may be typed with one dash or two.
pub struct Flag {
    /// As the help shows them, the main one first.
    pub names: &'static [&'static str],
    /// The values that follow it.
    pub values: &'static [&'static str],
    pub help: &'static str,
    /// Applies it to the job, or to the program that it comes before.
    pub apply: fn(&mut Plan, &mut Part, &[OsString]) -> Result<()>,
}

/// Makes a table entry of `names, values, help, |plan, part, values| statement`.
macro_rules! flag {
    ($names:expr, $values:expr, $help:literal, |$plan:pat_param, $part:pat_param, $given:pat_param| $effect:expr) => {
        Flag {
            names: &$names,
            values: &$values,
            help: $help,
            apply: |$plan, $part, $given| {
                $effect;
                Ok(())
            },
        }
    };
}

#[rustfmt::skip]
pub const FLAGS: &[Flag] = &[
    flag!(["-n", "-np", "-c"], ["N"], "Start N ranks. The default is one for each slot of the hosts named, or else 1.",
        |_, part, given| part.count = Some(count(&given[0])?)),
    flag!(["-host", "-hosts", "-H"], ["HOST[:SLOTS],..."], "Run on these hosts.",
        |_, part, given| add_hosts(part, hostfile::parse_list(&given[0].to_string_lossy())?)?),
    flag!(["-hostfile", "-machinefile", "-f"], ["FILE"], "Run on the hosts in FILE: lines of `host`, `host:4` or `host slots=4`.",
        |_, part, given| add_hosts(part, hostfile::read(given[0].as_ref())?)?),
    flag!(["-ppn", "--npernode", "-perhost", "-N"], ["N"], "Give every host N slots.",
        |plan, _, given| plan.ranks_per_host = Some(count(&given[0])?)),
    flag!(["--map-by"], ["WHAT"], "Fill one host after the other (slot, the default), give each a rank in turn (node), or give each N slots (ppr:N:node).",
        |plan, _, given| map_by(plan, &given[0])?),
    flag!(["--launcher", "-launcher-exec", "--rsh"], ["COMMAND"], "Reach other hosts with `COMMAND HOST /bin/sh` in place of ssh.",
        |plan, _, given| plan.remote_shell = Some(command(&given[0])?)),
    flag!(["-x"], ["NAME[=VALUE]"], "Set a variable for all ranks. They get the whole environment in any case.",
        |plan, _, given| export(&mut plan.variables, given)?),
    flag!(["-genv"], ["NAME", "VALUE"], "Set a variable for all ranks.",
        |plan, _, given| export(&mut plan.variables, given)?),
    flag!(["-env"], ["NAME", "VALUE"], "Set a variable for this program's ranks.",
        |_, part, given| export(&mut part.variables, given)?),
    flag!(["-wdir", "-wd"], ["DIR"], "Start the ranks in DIR.",
        |_, part, given| part.directory = Some(given[0].clone())),
    flag!(["-path"], ["DIR"], "Look for the program in DIR too.",
        |_, part, given| part.fallback_directory = Some(given[0].clone())),
    flag!(["-bind-to"], ["WHAT"], "Pin each rank to a core, hwthread or socket, or to none. By default ranks get equal shares of the cores if they fit, and are not pinned otherwise.",
        |plan, _, given| plan.binding = Some(binding(&given[0])?)),
    flag!(["-l", "--tag-output", "-prepend-rank"], [], "Begin each line of output with its rank.",
        |plan, _, _| plan.tag_output = true),
    flag!(["--keep-going"], [], "Let the other ranks run on when one dies.",
        |plan, _, _| plan.keep_going = true),
    flag!(["--timeout"], ["SECONDS"], "After SECONDS, print what each rank waits for and end the job with status 124. SIGQUIT prints the same and ends nothing.",
        |plan, _, given| plan.timeout = Some(seconds(&given[0])?)),
    flag!(["--stats"], [], "At the end, print each rank's time in MPI, messages by size and protocol, and who talked to whom.",
        |plan, _, _| plan.stats = true),
    flag!(["--no-swap-in"], [], "Let a program keep the MPI that an rpath or a full path ties it to. By default it gets Halyard in its place.",
        |plan, _, _| plan.swap_in = SwapIn::Never),
    flag!(["--swap-in"], [], "Also swap Halyard in for what a program opens or runs later, if that program starts with Halyard anyway.",
        |plan, _, _| plan.swap_in = SwapIn::Always),
    flag!(["-usize"], ["N"], "Report N as MPI_UNIVERSE_SIZE, in place of the number of slots or cores.",
        |plan, _, given| plan.universe_size = Some(count(&given[0])?)),
    flag!(["--oversubscribe", "--allow-run-as-root", "-genvall", "-envall"], [], "Accepted, and not needed.",
        |_, _, _| {}),
];

fn count(text: &OsStr) -> Result<u32> {
    let count =
        text.to_str().and_then(|text| text.parse().ok()).filter(|count| (1..=MAX_RANKS).contains(count));
    count.with_context(|| format!("{text:?} is not a number from 1 to {MAX_RANKS}"))
}

fn seconds(text: &OsStr) -> Result<Duration> {
    let seconds = text.to_str().and_then(|text| text.parse().ok()).filter(|&it| 0.0 < it && it < 1e9);
    seconds
        .map(Duration::from_secs_f64)
        .with_context(|| format!("{text:?} is not seconds, such as 60 or 0.5"))
}

fn add_hosts(part: &mut Part, hosts: Vec<HostSlots>) -> Result<()> {
    part.hosts = hostfile::merge([std::mem::take(&mut part.hosts), hosts].concat())?;
    Ok(())
}

/// Splits words as a shell would, and expands nothing. The path of a program is one word, spaces and all.
fn command(text: &OsStr) -> Result<Vec<OsString>> {
    if std::path::Path::new(text).is_file() {
        return Ok(vec![text.to_owned()]);
    }
    let words = shlex::bytes::split(text.as_bytes()).filter(|words| !words.is_empty());
    Ok(words
        .with_context(|| format!("{text:?} is not a command"))?
        .into_iter()
        .map(OsString::from_vec)
        .collect())
}

/// Takes `NAME VALUE`, `NAME=VALUE`, or a `NAME` whose value is this process's.
fn export(variables: &mut Variables, given: &[OsString]) -> Result<()> {
    let mut halves = given[0].as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    let name = halves.next().unwrap_or_default();
    ensure!(!name.is_empty(), "{:?} names no variable", given[0]);
    let value = halves
        .next()
        .map(OsStr::to_owned)
        .or_else(|| given.get(1).cloned())
        .or_else(|| std::env::var_os(name));
    variables.extend(value.map(|value| (name.to_owned(), value)));
    Ok(())
}

/// Open MPI's units within a host all mean `slot`: ranks are spread evenly over the cores in any case.
fn map_by(plan: &mut Plan, text: &OsStr) -> Result<()> {
    let lowered = text.to_string_lossy().to_ascii_lowercase();
    match lowered.split(':').filter(|word| !["", "oversubscribe"].contains(word)).collect::<Vec<_>>()[..] {
        ["node"] => plan.deals_ranks = true,
        ["ppr", ranks, "node"] => plan.ranks_per_host = Some(count(ranks.as_ref())?),
        [] | ["slot" | "core" | "hwthread" | "socket" | "package" | "numa"] => plan.deals_ranks = false,
        _ => bail!("{text:?} is not one of slot, node and ppr:N:node"),
    }
    Ok(())
}

fn binding(text: &OsStr) -> Result<Binding> {
    Ok(match text.to_str() {
        Some("core") => Binding::Core,
        Some("hwthread") => Binding::Thread,
        Some("socket" | "package") => Binding::Socket,
        Some("none") => Binding::None,
        _ => bail!("{text:?} is not one of core, hwthread, socket and none"),
    })
}
