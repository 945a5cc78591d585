//! `halyard info`: the transports found, the protocol that each size gets, and every setting.

use std::ffi::OsString;
use std::fmt::Write;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use halyard_btl::plugin::{VerbsConfig, VerbsPlugin};
use halyard_btl::shm::{Shm, ShmConfig};
use halyard_btl::{Btl, Directory, Error, HostId, Limits, Loopback, ProcessName, Secret, Tcp, TcpConfig};
use halyard_layout::{Abi, Tree};
use halyard_pml::Protocol;
use halyard_settings::{Settings, VARIABLES};

use crate::{Usage, installation, manual, print};

pub const HELP: &str = "\
Usage: halyard info

Shows the installation, the transports (BTLs) that work on this host with their
limits and the protocol that each message size gets, and every setting.
";

pub fn main(arguments: &[OsString]) -> Result<u8> {
    if let Some(extra) = arguments.first() {
        return Err(Usage::from(anyhow!("info takes no argument, and got {}", extra.display())).into());
    }
    let settings = Settings::from_env()?;
    settings.warnings.iter().for_each(|warning| eprintln!("halyard: {warning}"));
    let tree = installation::find()?;
    let (major, minor) = halyard_layout::MPI_VERSION;
    let libraries: Vec<_> =
        Abi::ALL.into_iter().filter(|&abi| tree.library(abi).exists()).map(Abi::soname).collect();
    let mut text = format!("Halyard {}, MPI {major}.{minor}\n", crate::VERSION);
    writeln!(text, "Installed in {}, as {}\n\nTransports", tree.prefix().display(), libraries.join(" and "))?;
    for name in ["self", "shm", "tcp", "verbs"] {
        match settings.btl.allows(name).then(|| examine(name, &settings, &tree)) {
            Some(Ok((what, limits))) => write!(text, "\n  {name}: {what}\n{}", describe(&limits))?,
            Some(Err(why)) => writeln!(text, "\n  {name}: not available: {why}")?,
            None => writeln!(text, "\n  {name}: left out by HALYARD_BTL")?,
        }
    }
    text += "\nSettings\n";
    for variable in VARIABLES {
        let value = match (std::env::var(variable.name).unwrap_or_default().as_str(), variable.default) {
            ("", "") => " (unset)".to_owned(),
            ("", default) => format!("={default} (default)"),
            (given, _) => format!("={given}"),
        };
        write!(text, "\n  {}{value}\n{}", variable.name, manual::wrap(variable.help, 6))?;
    }
    print(&text)
}

/// Opens the module as a job of one would.
fn examine(name: &str, settings: &Settings, tree: &Tree) -> Result<(String, Limits), Error> {
    Ok(match name {
        "self" => ("a rank to itself".into(), Loopback::new(&*directory()?).limits()),
        "shm" => {
            ("shared memory, within a host".into(), Shm::new(directory()?, ShmConfig::default())?.limits())
        }
        "tcp" => ("between hosts".into(), open_tcp(settings)?.limits()),
        _ => {
            let channel = || Ok(Box::new(open_tcp(settings)?) as Box<dyn Btl>);
            let module = verbs(tree)?.open(directory()?.my_id(), &verbs_config(settings), &channel)?;
            (describe_verbs(settings, tree)?, module.limits())
        }
    })
}

fn directory() -> Result<Arc<Directory>, Error> {
    let me = ProcessName { job: 0, rank: 0 };
    Ok(Directory::new(me, 1, HostId::here(), Secret::random()?, |_| Err(Error::new("there is no job"))))
}

pub fn open_tcp(settings: &Settings) -> Result<Tcp, Error> {
    let interfaces = settings.tcp_interfaces.clone().map_or(Vec::new(), |names| names.0);
    Tcp::new(directory()?, TcpConfig { interfaces, ..TcpConfig::default() })
}

fn verbs(tree: &Tree) -> Result<&'static VerbsPlugin, Error> {
    // SAFETY: the plug-in is part of the same installation as this program.
    unsafe { VerbsPlugin::load(&tree.verbs_plugin()) }
}

fn verbs_config(settings: &Settings) -> VerbsConfig {
    let devices = settings.verbs_device.clone().map_or(Vec::new(), |names| names.0);
    VerbsConfig { devices, gid_index: settings.verbs_gid_index, ..VerbsConfig::default() }
}

/// The RDMA port that a job would use, or why there is none.
pub fn describe_verbs(settings: &Settings, tree: &Tree) -> Result<String, Error> {
    verbs(tree)?.describe(&verbs_config(settings))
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
        let sizes =
            last.map_or(format!("from {}", size(first)), |last| format!("{} to {}", size(first), size(last)));
        let with_gaps = Some(Protocol::choose(limits, first, false)).filter(|&other| other != protocol);
        let with_gaps = with_gaps.map_or(String::new(), |other| format!("; with gaps, {other}"));
        text += &format!(
            "    {:<12}{sizes:<20}{protocol}{with_gaps}\n",
            if index == 0 { "protocols" } else { "" }
        );
    }
    text
}

/// The first and last size of each protocol, found by asking the PML so that the two cannot disagree.
fn protocols(limits: &Limits) -> Vec<(usize, Option<usize>, Protocol)> {
    const LARGEST: usize = 1 << 40;
    let mut ranges = Vec::new();
    let mut first = 0;
    while first <= LARGEST {
        let protocol = Protocol::choose(limits, first, true);
        let mut last = first;
        for step in (0..=LARGEST.ilog2()).rev().map(|bit| 1 << bit) {
            if Protocol::choose(limits, last + step, true) == protocol {
                last += step;
            }
        }
        ranges.push((first, (last < LARGEST).then_some(last), protocol));
        first = last + 1;
    }
    ranges
}

/// An exact size in the largest unit that divides it.
pub fn size(bytes: usize) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|&(shift, _)| bytes > 0 && bytes.trailing_zeros() >= shift) {
        _ if bytes >= isize::MAX as usize => "unlimited".to_owned(),
        Some((shift, unit)) => format!("{} {unit}", bytes >> shift),
        None => format!("{bytes} B"),
    }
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
}
