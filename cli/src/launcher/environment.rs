//! The environment that a rank starts with.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail, ensure};
use halyard_layout::{Abi, Tree};
use halyard_settings::Settings;

use super::plan::{Part, Plan};
use crate::executable::{self, BuiltFor, Needs, value_of};
use crate::link::Variables;

/// Variables that describe this host or this login, and would mislead on another. A rank on this host
/// inherits them from its helper.
const LOCAL_PREFIXES: [&str; 5] = ["HOSTNAME=", "HOST=", "DISPLAY=", "SSH_", "XDG_RUNTIME_DIR="];
/// With `LD_AUDIT`, glibc sizes the static thread-local storage before it has seen the program's libraries,
/// so those that need it, such as jemalloc, must fit in the spare room. That comes out of each thread's
/// stack, and with much more a thread of the smallest stack could not start.
const STATIC_TLS: usize = 8 << 10;
/// They enlarge the stacks themselves.
const STATIC_TLS_OF_SANITIZERS: usize = 1 << 20;
const LONGEST_AUDIT_PATH: usize = 254;

/// The variables for `part`, which runs in `directory`. Also refuses a part that could only fail.
pub fn for_part(plan: &Plan, part: &Part, directory: &OsStr, fallback: &OsStr) -> Result<Variables> {
    let is_local = |name: &OsStr| {
        LOCAL_PREFIXES.iter().any(|prefix| [name.as_bytes(), b"="].concat().starts_with(prefix.as_bytes()))
    };
    let mut variables: Variables =
        std::env::vars_os().filter(|(name, _)| !is_local(name) && name != "PMI_SPAWNED").collect();
    variables.push(("PWD".into(), directory.into()));
    let named: Variables = plan.variables.iter().chain(&part.variables).cloned().collect();
    variables.extend(named.iter().cloned());
    Settings::from_variables(variables.iter().cloned().collect::<std::collections::BTreeMap<_, _>>())?;

    let program = executable::find(&part.arguments[0], &variables, directory, fallback).unwrap_or_default();
    let needs = Needs::of(&program);
    if let BuiltFor::OpenMpi(library) = needs.built_for() {
        bail!(
            "{} was built for Open MPI's own ABI ({library}), which Halyard does not have; {}",
            part.arguments[0].display(),
            executable::OPEN_MPI_REMEDY
        );
    }
    let tree = crate::installation::find();
    if needs.uses_debians_cxx_bindings() {
        // The other two ways would hide that library behind ours.
        extend_list(&mut variables, "LD_PRELOAD", tree?.library(Abi::Mpich).into(), true);
        return Ok(variables);
    }
    if let Ok(tree) = &tree {
        // A path given on the command line is searched first, and an inherited one last.
        let is_named = value_of(&named, "LD_LIBRARY_PATH").is_some();
        extend_list(&mut variables, "LD_LIBRARY_PATH", tree.libraries().into(), is_named);
    }
    if plan.swap_in {
        extend_list(&mut variables, "LD_AUDIT", audit_library(&tree?)?, true);
        // The last value counts, so the user's own wins.
        let is_sanitized = needs.names("libtsan.so") || needs.names("liblsan.so");
        let bytes = if is_sanitized { STATIC_TLS_OF_SANITIZERS } else { STATIC_TLS };
        extend_list(
            &mut variables,
            "GLIBC_TUNABLES",
            format!("glibc.rtld.optional_static_tls={bytes}").into(),
            false,
        );
        // With any audit library, valgrind's clean-up of glibc frees memory that it never saw allocated.
        let options = value_of(&variables, "VALGRIND_OPTS").cloned().unwrap_or_default();
        variables
            .push(("VALGRIND_OPTS".into(), ["--run-libc-freeres=no".into(), options].join(OsStr::new(" "))));
    }
    Ok(variables)
}

fn audit_library(tree: &Tree) -> Result<OsString> {
    let library = tree.audit_library();
    ensure!(library.exists(), "--swap-in needs {}, which is not installed", library.display());
    let path = library.as_os_str().as_bytes();
    ensure!(
        !path.contains(&b':') && path.len() <= LONGEST_AUDIT_PATH,
        "--swap-in cannot use {}, because the loader skips a path with a colon or over {LONGEST_AUDIT_PATH} bytes; \
         move the installation",
        library.display()
    );
    Ok(library.into())
}

fn extend_list(variables: &mut Variables, name: &str, entry: OsString, at_end: bool) {
    let mut entries = vec![entry];
    if let Some(old) = value_of(variables, name).filter(|old| !old.is_empty()) {
        entries.insert(usize::from(!at_end), old.clone());
    }
    variables.push((name.into(), entries.join(OsStr::new(":"))));
}
