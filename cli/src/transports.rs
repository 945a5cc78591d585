//! Opens each transport outside any job, to learn whether it works on this host.

use std::sync::Arc;

use halyard_btl::plugin::{VerbsConfig, VerbsPlugin};
use halyard_btl::shm::{Shm, ShmConfig};
use halyard_btl::{Btl, Directory, Error, HostId, Limits, Loopback, ProcessName, Secret, Tcp, TcpConfig};
use halyard_layout::Tree;
use halyard_settings::Settings;

/// Opens the module as a job of one would.
pub fn examine(name: &str, settings: &Settings, tree: &Tree) -> Result<(String, Limits), Error> {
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
