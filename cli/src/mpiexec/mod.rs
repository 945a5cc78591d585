//! `mpiexec`: turns the command line that people already type into a plan for the launcher.

pub(crate) mod flags;
pub mod hostfile;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, bail, ensure};

use crate::launcher::plan::{Part, Plan};
use crate::{Usage, launcher, manual};
use flags::{FLAGS, Flag};

#[derive(Debug, PartialEq)]
enum Request {
    Run(Plan),
    Help,
    Version,
}

pub(crate) fn main(arguments: &[OsString]) -> Result<u8> {
    match parse(arguments).map_err(Usage::from)? {
        Request::Run(plan) => launcher::run(plan),
        Request::Help => crate::print(&manual::mpiexec_help()),
        Request::Version => crate::print(&format!("mpiexec (Halyard) {}\n", crate::VERSION)),
    }
}

fn parse(mut rest: &[OsString]) -> Result<Request> {
    let mut plan = Plan::default();
    loop {
        let mut part = Part::default();
        while let Some(word) = rest.first().filter(|word| word.as_bytes().starts_with(b"-")) {
            rest = &rest[1..];
            let (typed, attached) = split_at_equals(word);
            match typed.trim_start_matches('-') {
                "" if word == "--" => break,
                "h" | "help" => return Ok(Request::Help),
                "V" | "version" => return Ok(Request::Version),
                _ => apply(&typed, attached, &mut rest, &mut plan, &mut part)?,
            }
        }
        let len = rest.iter().position(|word| word == ":").unwrap_or(rest.len());
        ensure!(len > 0, "no program is named; try `mpiexec -n 4 ./program`, or `mpiexec --help`");
        part.arguments = rest[..len].to_vec();
        part.directory = part.directory.or_else(|| plan.parts.first()?.directory.clone());
        plan.parts.push(part);
        match rest.get(len + 1..) {
            Some(next) => rest = next,
            None => return Ok(Request::Run(plan)),
        }
    }
}

fn split_at_equals(word: &OsStr) -> (String, Option<OsString>) {
    let mut halves = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (halves.next().unwrap_or_default().to_string_lossy().into_owned(), halves.next().map(OsStr::to_owned))
}

/// Applies the option `typed`, taking the values it needs from `rest`.
fn apply(
    typed: &str,
    attached: Option<OsString>,
    rest: &mut &[OsString],
    plan: &mut Plan,
    part: &mut Part,
) -> Result<()> {
    let mut values = Vec::from_iter(attached);
    let mut name = typed.trim_start_matches('-');
    // `-n4` and `-np4`.
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    if matches!(stem, "n" | "np") && stem != name {
        values.push(name[stem.len()..].into());
        name = stem;
    }
    let flag = find(name, typed)?;
    ensure!(
        values.len() <= flag.values.len(),
        "{typed} takes {}",
        if flag.values.is_empty() { "no value" } else { "one value" }
    );
    // `-genv NAME=VALUE` gives both values in one word.
    while values.len() < flag.values.len()
        && !values.first().is_some_and(|first| first.as_bytes().contains(&b'='))
    {
        let value =
            rest.split_off_first().with_context(|| format!("{typed} needs {}", flag.values.join(" ")))?;
        values.push(value.clone());
    }
    (flag.apply)(plan, part, &values).with_context(|| typed.to_owned())
}

fn find(name: &str, typed: &str) -> Result<&'static Flag> {
    let names = FLAGS.iter().flat_map(|flag| flag.names.iter().map(move |known| (known, flag)));
    let distances =
        names.map(|(known, flag)| (strsim::osa_distance(name, known.trim_start_matches('-')), known, flag));
    match distances.min_by_key(|&(distance, ..)| distance) {
        Some((0, _, flag)) => Ok(flag),
        _ if name == "mca" => {
            bail!("{typed} is Open MPI's; Halyard's settings are variables, which `halyard info` lists")
        }
        Some((distance, nearest, _)) if distance <= name.len() / 3 => {
            bail!("unknown option {typed}; did you mean {nearest}?")
        }
        _ => bail!("unknown option {typed}; `mpiexec --help` lists the options"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<Plan, String> {
        match parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>()) {
            Ok(Request::Run(plan)) => Ok(plan),
            other => Err(format!("{:#}", other.unwrap_err())),
        }
    }

    #[test]
    fn the_habits_of_other_launchers_mean_the_same() {
        let plain = read("-n 4 -host a,b -ppn 2 -x A=b=c -l -bind-to none ./x").unwrap();
        for line in [
            "-np 4 -hosts a,b -perhost 2 -genv A b=c -prepend-rank -bind-to none ./x",
            "--np=4 -H a -H b --npernode 2 -x A=b=c --tag-output --bind-to=none --oversubscribe --allow-run-as-root ./x",
            "-n 4 -H a,b --map-by ppr:2:node:OVERSUBSCRIBE -x A=b=c -l --bind-to none ./x",
            "-n4 --host a:1,b -N 2 -genv A=b=c -l --bind-to none -- ./x",
        ] {
            assert_eq!(read(line).as_ref(), Ok(&plain), "{line}");
        }
    }

    #[test]
    fn what_follows_the_program_is_the_programs_until_a_colon() {
        let parts = read("-n 1 a -n 2 --help : -n 3 -env K v b").unwrap().parts;
        assert_eq!(parts[0].arguments, ["a", "-n", "2", "--help"]);
        assert_eq!((parts[1].count, parts[0].variables.len(), parts[1].variables.len()), (Some(3), 0, 1));
    }

    #[test]
    fn a_mistake_is_named() {
        for (line, expected) in [
            ("-n 0 a", "-n: \"0\" is not a number from 1"),
            ("-n a.out", "-n: \"a.out\" is not a number"),
            ("-n 99999999999 a", "-n: \"99999999999\" is not a number"),
            ("-n", "-n needs N"),
            ("-n 2", "no program is named"),
            ("a :", "no program is named"),
            ("--hostfiel f a", "unknown option --hostfiel; did you mean -hostfile?"),
            ("-l=1 a", "-l takes no value"),
            ("-host -oX a", "-host: \"-oX\" is not a host name"),
        ] {
            assert!(read(line).unwrap_err().starts_with(expected), "{line}: {:?}", read(line));
        }
    }
}
