//! Loads the verbs module at run time, so that only its users need libibverbs.
//!
//! Host and plug-in exchange Rust types, whose layout holds only for one compiler, one set of flags and
//! one source. So the loader first compares a hash of those, which it can read whatever they were.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::{Btl, Error, PeerId};

/// Where the plug-in is installed, from the folder of `libmpi`.
pub const VERBS_FILE: &str = "halyard/libhalyard_verbs.so";

const BUILD: u64 = match u64::from_str_radix(env!("BTL_BUILD"), 16) {
    Ok(build) => build,
    Err(_) => panic!("the build script writes a hexadecimal number"),
};

/// The settings of the verbs module.
#[derive(Clone, Debug)]
pub struct VerbsConfig {
    /// Devices, each as `NAME` or `NAME:PORT`, which ranks take in turn. If empty, the fastest active port.
    pub devices: Vec<String>,
    /// The port's address to use. If `None`, it is chosen by type.
    pub gid_index: Option<u8>,
    /// Messages in flight to and from each peer. It is cut to what the device allows.
    pub window: u32,
    /// Prints the counts of work requests to standard error when the module is dropped.
    pub print_counters: bool,
}

impl Default for VerbsConfig {
    fn default() -> Self {
        Self { devices: Vec::new(), gid_index: None, window: 32, print_counters: false }
    }
}

/// Opens a module for the plug-in's own use, over which it connects its queue pairs: normally TCP.
pub type OpenChannel<'a> = &'a dyn Fn() -> Result<Box<dyn Btl>, Error>;

type Describe = fn(&VerbsConfig) -> Result<String, Error>;
type Open = fn(PeerId, &VerbsConfig, OpenChannel<'_>) -> Result<Box<dyn Btl>, Error>;

/// The verbs plug-in's one exported symbol.
#[repr(C)]
pub struct VerbsPlugin {
    /// First in every version.
    build: u64,
    describe: Describe,
    open: Open,
}

impl VerbsPlugin {
    #[doc(hidden)]
    pub const fn new(describe: Describe, open: Open) -> Self {
        Self { build: BUILD, describe, open }
    }

    /// Loads the plug-in for good. An error says why there is no verbs module, and what to do about it.
    ///
    /// # Safety
    /// Loading runs the file's code, so `path` must be trusted like `libmpi` itself.
    pub unsafe fn load(path: &Path) -> Result<&'static Self, Error> {
        let shown = path.display();
        let Some(name) = CString::new(path.as_os_str().as_bytes()).ok().filter(|_| path.exists()) else {
            return Err(Error::new(format!(
                "not built: {shown} is missing; install libibverbs-dev, librdmacm-dev, libclang-dev and \
                 pkg-config, then install Halyard again"
            )));
        };
        // SAFETY: the caller trusts the file.
        let library = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        if library.is_null() {
            // SAFETY: a failed `dlopen` leaves this thread a message.
            let why = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy();
            return Err(Error::new(format!("cannot be loaded: {why}; it needs libibverbs 35 or later")));
        }
        // SAFETY: the library is open.
        let plugin = unsafe { libc::dlsym(library, c"HALYARD_VERBS".as_ptr()) }.cast::<Self>();
        // SAFETY: in every version the symbol starts with this word.
        if plugin.is_null() || unsafe { plugin.cast::<u64>().read() } != BUILD {
            return Err(Error::new(format!("refused: {shown} is from another build; install Halyard again")));
        }
        // SAFETY: one build has one layout, and the library is never closed.
        Ok(unsafe { &*plugin })
    }

    /// The port that rank 0 would use, in words, or why there is none.
    pub fn describe(&self, config: &VerbsConfig) -> Result<String, Error> {
        (self.describe)(config)
    }

    /// Opens the module of process `me`. `open_channel` is called once, and only if a port is usable.
    pub fn open(
        &self,
        me: PeerId,
        config: &VerbsConfig,
        open_channel: OpenChannel<'_>,
    ) -> Result<Box<dyn Btl>, Error> {
        (self.open)(me, config, open_channel)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    /// Loads a library built from the C `source`, after `spoil` has had its way with the file.
    fn load(name: &str, source: &str, spoil: fn(&Path)) -> Result<(), String> {
        let folder = std::env::temp_dir().join(format!("halyard-plugin-{name}-{}", std::process::id()));
        fs::create_dir_all(&folder).unwrap();
        let (source_file, library) = (folder.join("plugin.c"), folder.join("plugin.so"));
        fs::write(&source_file, source).unwrap();
        assert!(
            Command::new("cc")
                .args(["-shared", "-o"])
                .args([&library, &source_file])
                .status()
                .unwrap()
                .success()
        );
        spoil(&library);
        // SAFETY: the library has no code, and its entry is not used.
        let result = unsafe { VerbsPlugin::load(&library) }.map(drop).map_err(|error| error.to_string());
        fs::remove_dir_all(folder).unwrap();
        result
    }

    fn entry_of(build: u64) -> String {
        format!("unsigned long long HALYARD_VERBS[3] = {{{build}ull, 1, 1}};")
    }

    #[test]
    fn only_a_plugin_from_the_same_build_is_taken() {
        assert_eq!(load("same", &entry_of(BUILD), |_| {}), Ok(()));
        assert!(load("other", &entry_of(BUILD ^ 1), |_| {}).unwrap_err().contains("from another build"));
        assert!(load("foreign", "int unrelated;", |_| {}).unwrap_err().contains("from another build"));
    }

    #[test]
    fn a_missing_plugin_names_the_packages_that_build_it() {
        let error = load("missing", &entry_of(BUILD), |file| fs::remove_file(file).unwrap()).unwrap_err();
        assert!(error.starts_with("not built") && error.contains("libibverbs-dev"), "{error}");
    }

    #[test]
    fn a_plugin_that_cannot_be_linked_says_what_it_lacks() {
        let source = "extern int ibv_absent; int *HALYARD_VERBS = &ibv_absent;";
        let error = load("unlinked", source, |_| {}).unwrap_err();
        assert!(error.starts_with("cannot be loaded") && error.contains("ibv_absent"), "{error}");
    }
}
