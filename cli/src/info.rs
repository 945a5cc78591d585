//! `halyard info`: the transports found, the protocol and the collective algorithm that each size gets, and every setting.

use std::ffi::OsString;
use std::fmt::Write;

use anyhow::{Result, anyhow};
use halyard_btl::Limits;
use halyard_coll::{Form, Kind, Nodes, Profile, Topology, choose, wants_segment};
use halyard_host::tuning::Tuning;
use halyard_layout::Abi;
use halyard_pml::Protocol;
use halyard_settings::{Settings, VARIABLES};

use crate::text::{size, wrap};
use crate::{Usage, installation, print, transports};

pub const HELP: &str = "\
Usage: halyard info

Shows the installation, the transports (BTLs) that work on this host with their
limits and the protocol that each message size gets, the tuning for this
processor, the algorithm that each collective gets, and every setting.
";

pub fn main(arguments: &[OsString]) -> Result<u8> {
    if let Some(extra) = arguments.first() {
        return Err(Usage::from(anyhow!("info takes no argument, and got {}", extra.display())).into());
    }
    let settings = Settings::from_env()?;
    settings.warnings.iter().for_each(|warning| eprintln!("halyard: {warning}"));
    Tuning::install(settings.tuning);
    let tree = installation::find()?;
    let (major, minor) = halyard_layout::MPI_VERSION;
    let libraries: Vec<_> =
        Abi::ALL.into_iter().filter(|&abi| tree.library(abi).exists()).map(Abi::soname).collect();
    let mut text = format!("Halyard {}, MPI {major}.{minor}\n", crate::VERSION);
    writeln!(text, "Installed in {}, as {}\n\nTransports", tree.prefix().display(), libraries.join(" and "))?;
    for name in ["self", "shm", "tcp", "verbs"] {
        match settings.btl.allows(name).then(|| transports::examine(name, &settings, &tree)) {
            Some(Ok((what, limits))) => write!(text, "\n  {name}: {what}\n{}", describe(&limits))?,
            Some(Err(why)) => writeln!(text, "\n  {name}: not available: {why}")?,
            None => writeln!(text, "\n  {name}: left out by HALYARD_BTL")?,
        }
    }
    writeln!(text, "\nTuning: {}", Tuning::current())?;
    text += &collectives(&Tuning::current());
    text += "\nSettings\n";
    for variable in VARIABLES {
        let value = match (std::env::var(variable.name).unwrap_or_default().as_str(), variable.default) {
            ("", "") => " (unset)".to_owned(),
            ("", default) => format!("={default} (default)"),
            (given, _) => format!("={given}"),
        };
        write!(text, "\n  {}{value}\n{}", variable.name, wrap(variable.help, 6))?;
    }
    print(&text)
}

fn describe(limits: &Limits) -> String {
    let abilities: Vec<_> =
        limits.capabilities.iter_names().map(|(name, _)| name.to_lowercase().replace('_', " ")).collect();
    let mut text = format!(
        "    limits      inline {}, eager {}, one send {}, one put or get {}\n    abilities   {}\n",
        size(limits.max_inline),
        size(limits.max_eager),
        size(limits.max_send),
        size(limits.max_rdma),
        if abilities.is_empty() { "send".to_owned() } else { format!("send, {}", abilities.join(", ")) }
    );
    for (index, (first, last, protocol)) in protocols(limits).into_iter().enumerate() {
        let sizes = sizes(first, last);
        let with_gaps = Some(Protocol::choose(limits, first, false)).filter(|&other| other != protocol);
        let with_gaps = with_gaps.map_or(String::new(), |other| format!("; with gaps, {other}"));
        text += &format!(
            "    {:<12}{sizes:<20}{protocol}{with_gaps}\n",
            if index == 0 { "protocols" } else { "" }
        );
    }
    text
}

/// The algorithms on a few typical communicators.
fn collectives(tuning: &Tuning) -> String {
    use Kind::*;
    let host = |ranks| Topology { has_segment: true, ..Topology::flat(ranks) };
    let shapes = [
        ("2 ranks on one host", host(2)),
        ("8 ranks on one host", host(8)),
        ("8 ranks on one host, oversubscribed", Topology { is_oversubscribed: true, ..host(8) }),
        ("48 ranks on several hosts", Topology { nodes: Nodes::InRankOrder, ..host(48) }),
        ("12 ranks with no collective segment, or 12 leaders", Topology::flat(12)),
    ];
    let mut text = "\nCollectives, by the size of one block or of the whole array\n".to_owned();
    for (shape, topology) in shapes {
        text += &format!("\n  {shape}\n");
        for kind in
            [Barrier, Bcast, Gather, Scatter, Allgather, Alltoall, Reduce, Allreduce, ReduceScatter, Scan]
        {
            let mut name = kind.function(Form::Blocking);
            for (first, last, algorithm) in ranges(|len| choose(&Profile::new(kind, len), &topology, tuning))
            {
                text +=
                    &format!("    {:<20}{:<22}{algorithm}\n", std::mem::take(&mut name), sizes(first, last));
            }
        }
    }
    text += "\n  Requests that use a collective segment, unless HALYARD_SHM_REQUESTS makes it all\n";
    for (form, kind) in [Form::Nonblocking, Form::Persistent]
        .into_iter()
        .flat_map(|form| Kind::ALL.iter().map(move |&kind| (form, kind)))
    {
        let shared = ranges(|len| wants_segment(&Profile { form, ..Profile::new(kind, len) }));
        for (first, last, _) in shared.into_iter().filter(|&(.., is_shared)| is_shared) {
            text += &format!("    {:<20}{}\n", kind.function(form), sizes(first, last));
        }
    }
    text
}

fn sizes(first: usize, last: Option<usize>) -> String {
    last.map_or(format!("from {}", size(first)), |last| format!("{} to {}", size(first), size(last)))
}

fn protocols(limits: &Limits) -> Vec<(usize, Option<usize>, Protocol)> {
    ranges(|len| Protocol::choose(limits, len, true))
}

/// The first and last size of each choice, found by asking the code that makes it so that the two cannot disagree.
fn ranges<T: PartialEq>(choose: impl Fn(usize) -> T) -> Vec<(usize, Option<usize>, T)> {
    const LARGEST: usize = 1 << 40;
    let mut ranges = Vec::new();
    let mut first = 0;
    while first <= LARGEST {
        let choice = choose(first);
        let mut last = first;
        // A choice may come back at a larger size, so the search doubles before it bisects.
        while last < LARGEST && choose(2 * last + 1) == choice {
            last = 2 * last + 1;
        }
        for step in (0..=(last + 1).ilog2()).rev().map(|bit| 1 << bit) {
            if choose(last + step) == choice {
                last += step;
            }
        }
        ranges.push((first, (last < LARGEST).then_some(last), choice));
        first = last + 1;
    }
    ranges
}

#[cfg(test)]
mod tests {
    use halyard_btl::Capabilities;

    use super::*;

    #[test]
    fn the_ranges_of_protocols_meet_at_the_limits() {
        let limits = Limits {
            max_inline: 0,
            max_send: 1024,
            max_eager: 8192,
            max_rdma: 1,
            capabilities: Capabilities::PUT,
        };
        assert_eq!(protocols(&limits), [(0, Some(8192), Protocol::Eager), (8193, None, Protocol::Put)]);
    }

    #[test]
    fn a_choice_that_comes_back_has_two_ranges() {
        let expected = [(0, Some(0), false), (1, Some(2048), true), (2049, None, false)];
        assert_eq!(ranges(|len| (1..=2048).contains(&len)), expected);
    }

    #[test]
    fn the_table_of_collectives_follows_the_tuning() {
        let bcast_of_two = |tuning| {
            let table = collectives(&tuning);
            table[table.find("MPI_Bcast").unwrap()..table.find("MPI_Gather").unwrap()].to_owned()
        };
        assert!(bcast_of_two(Tuning::INTEL).contains("from 32 KiB           messages"));
        assert!(bcast_of_two(Tuning::ZEN_5).contains("from 256 KiB          messages"));
    }
}
