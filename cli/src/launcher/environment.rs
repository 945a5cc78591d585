//! The environment that a rank starts with.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use halyard_settings::Settings;

use super::plan::{Part, Plan};
use crate::executable::{self, value_of};
use crate::link::{Program, Variables};
use crate::swap_in::Start;

/// Variables that describe this host or this login, and would mislead on another. A rank on this host
/// inherits them from its helper.
const LOCAL_PREFIXES: [&str; 5] = ["HOSTNAME=", "HOST=", "DISPLAY=", "SSH_", "XDG_RUNTIME_DIR="];

/// The variables for `part`, which runs in `directory`. Refuses a wrong setting.
pub fn for_part(plan: &Plan, part: &Part, directory: &OsStr) -> Result<Variables> {
    let is_local = |name: &OsStr| {
        LOCAL_PREFIXES.iter().any(|prefix| [name.as_bytes(), b"="].concat().starts_with(prefix.as_bytes()))
    };
    let mut variables: Variables =
        std::env::vars_os().filter(|(name, _)| !is_local(name) && name != "PMI_SPAWNED").collect();
    variables.push(("PWD".into(), directory.into()));
    variables.extend(named(plan, part));
    Settings::from_variables(variables.iter().cloned().collect::<std::collections::BTreeMap<_, _>>())?;
    Ok(variables)
}

/// Adds the variables that make `program` load Halyard, and may return a warning.
pub fn swap_in(plan: &Plan, part: &Part, program: &mut Program) -> Result<Option<String>> {
    let Program { arguments, variables, directory, fallback_directory, .. } = program;
    let path = executable::find(&arguments[0], variables, directory, fallback_directory).unwrap_or_default();
    let has_own_search_path = value_of(&named(plan, part), "LD_LIBRARY_PATH").is_some();
    Start {
        program: &path,
        arguments: &arguments[1..],
        directory,
        swap_in: plan.swap_in,
        has_own_search_path,
    }
    .prepare(variables)
}

/// Those on the command line.
fn named(plan: &Plan, part: &Part) -> Variables {
    plan.variables.iter().chain(&part.variables).cloned().collect()
}
