//! Opens the modules that the settings allow and the job needs.

use std::path::PathBuf;
use std::sync::Arc;

use halyard_btl::plugin::{VERBS_FILE, VerbsConfig, VerbsPlugin};
use halyard_btl::shm::{Shm, ShmConfig};
use halyard_btl::{Btl, Directory, Error, Loopback, Module, Tcp, TcpConfig};
use halyard_host::isolation;
use halyard_host::tuning::Tuning;
use halyard_settings::{Names, Settings};

use super::Process;

/// The modules, best first. A job on one host opens no network unless the user asked for one by name.
pub(super) fn open(process: &Process, shares_memory: bool) -> Result<Vec<Module>, Error> {
    Tuning::install(process.settings.tuning);
    let allowed = &process.settings.btl;
    let mut modules = vec![Loopback::new(&process.directory).into()];
    if allowed.allows("shm") && shares_memory {
        modules.push(shm(process)?.into());
    } else if process.size > 1 && shares_memory {
        // Shared windows remain.
        isolation::serve_memory_unpolled();
    }
    let spans_hosts = process.job_spans_hosts();
    if spans_hosts || allowed.is_restricted() {
        modules.extend(network(process)?);
    }
    Ok(modules)
}

/// The modules that reach other hosts, best first.
pub(super) fn network(process: &Process) -> Result<Vec<Module>, Error> {
    let (allowed, mut modules) = (&process.settings.btl, Vec::new());
    if allowed.allows("verbs") {
        match verbs(process) {
            Ok(verbs) => modules.push(verbs.into()),
            Err(_) if allowed.allows("tcp") && process.settings.verbs_device.is_none() => {}
            Err(why) => return Err(Error::new(format!("the verbs BTL was asked for, but: {why}"))),
        }
    }
    if allowed.allows("tcp") {
        modules.push(tcp(process)?.into());
    }
    Ok(modules)
}

fn shm(process: &Process) -> Result<Shm, Error> {
    let mut config = ShmConfig::default();
    let launcher = process.pmi.placement().map(|placement| placement.launcher_pid);
    config.ancestor = launcher.or_else(|| (process.size > 1).then(std::os::unix::process::parent_id));
    config.oversubscribed = crate::engine::is_oversubscribed();
    config.keeps_small_pages = !process.settings.huge_pages;
    let shm = Shm::new(process.directory.clone(), config)?;
    // SAFETY: the module is new, and so is its table.
    unsafe { crate::window::memory::list_in(shm.arena_table()) };
    Ok(shm)
}

/// A TCP module as the settings describe it.
pub fn tcp(process: &Process) -> Result<Box<dyn Btl>, Error> {
    tcp_for(process.directory.clone(), &process.settings)
}

/// The same for the process that owns `directory`.
pub(crate) fn tcp_for(directory: Arc<Directory>, settings: &Settings) -> Result<Box<dyn Btl>, Error> {
    let config = TcpConfig { interfaces: listed(&settings.tcp_interfaces), timeout: settings.tcp_timeout.0 };
    Ok(Box::new(Tcp::new(directory, config)?))
}

fn verbs(process: &Process) -> Result<Box<dyn Btl>, Error> {
    let settings = &process.settings;
    let config = VerbsConfig {
        devices: listed(&settings.verbs_device),
        gid_index: settings.verbs_gid_index,
        window: settings.verbs_window.0,
        print_counters: settings.verbs_counters,
    };
    let file = verbs_file().ok_or_else(|| Error::new("the library cannot find its own folder"))?;
    // SAFETY: the file lies beside this library, or where the loader takes libraries from.
    let plugin = unsafe { VerbsPlugin::load(&file) }?;
    plugin.open(process.directory.my_id(), &config, &|| tcp(process))
}

/// A program that holds Halyard has no plug-in beside it, and takes the one whose folder `mpiexec` names.
fn verbs_file() -> Option<PathBuf> {
    let search_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let named = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    let files: Vec<_> = halyard_host::library::folder()
        .into_iter()
        .chain(named)
        .map(|folder| folder.join(VERBS_FILE))
        .collect();
    files.iter().find(|file| file.exists()).or(files.first()).cloned()
}

fn listed(names: &Option<Names>) -> Vec<String> {
    names.clone().map_or_else(Vec::new, |Names(names)| names)
}
