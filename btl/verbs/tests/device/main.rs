//! Tests on an RDMA device. `HALYARD_VERBS_DEVICE` and `HALYARD_VERBS_WINDOW` apply as in a job.
//!
//! `conformance` runs the suite of every module on the plug-in, loaded as a job loads it. The other
//! modules link the crate, to read its counters.

mod connections;
mod protocols;
mod requests;

use std::sync::Arc;

use halyard_btl::conformance::{Fixture, Job};
use halyard_btl::plugin::VerbsConfig;
use halyard_btl::{Btl, Directory, Error, Tcp, TcpConfig};
use halyard_settings::Settings;
use halyard_verbs::{Counters, Verbs};

fn config() -> VerbsConfig {
    let settings = Settings::from_env().unwrap();
    VerbsConfig {
        devices: settings.verbs_device.map(|names| names.0).unwrap_or_default(),
        gid_index: settings.verbs_gid_index,
        window: settings.verbs_window.0,
        ..VerbsConfig::default()
    }
}

fn channel(directory: &Arc<Directory>) -> Result<Box<dyn Btl>, Error> {
    let config = TcpConfig { interfaces: vec!["lo".into()], ..TcpConfig::default() };
    Ok(Box::new(Tcp::new(directory.clone(), config)?))
}

fn open(directory: &Arc<Directory>, window: u32) -> Verbs {
    Verbs::new(directory.my_id(), &VerbsConfig { window, ..config() }, &|| channel(directory)).unwrap()
}

/// A job with a rank for each window, and the counters of each.
fn counted_job<const N: usize>(windows: [u32; N]) -> (Job, [Arc<Counters>; N]) {
    let (opened, counters) = std::sync::mpsc::channel();
    let fixture = Fixture::new(move |directory| {
        let verbs = open(&directory, windows[directory.my_id().index()]);
        opened.send(verbs.counters()).unwrap();
        verbs
    });
    (Job::new(fixture, N), windows.map(|_| counters.recv().unwrap()))
}

mod conformance {
    use halyard_btl::plugin::VerbsPlugin;

    use super::*;

    halyard_btl::conformance_suite!(Fixture::boxed(|directory| {
        let path = std::env::current_exe().unwrap().with_file_name("libhalyard_verbs.so");
        // SAFETY: cargo built it along with this program.
        let plugin = unsafe { VerbsPlugin::load(&path) }.unwrap();
        plugin.open(directory.my_id(), &config(), &|| channel(&directory)).unwrap()
    }));
}
