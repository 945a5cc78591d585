//! Generates the exported symbols. For `MPI_Comm_rank` that comes to:
//!
//! ```text
//! unsafe extern "C" fn serve_MPI_Comm_rank(comm: Handle<A, kind::Comm>, rank: *mut c_int) -> c_int {
//!     let _scope = CallScope::begin();
//!     let outcome = (|| {
//!         entry::enter(&"MPI_Comm_rank")?;
//!         calls::comm_rank::<A>(Param::<A, _>::read(comm, "comm")?, Param::<A, _>::read(rank, "rank")?)
//!     })();
//!     match outcome {
//!         Ok(()) => 0,
//!         Err(error) => raise::on::<A, objects::Comm>(error, &"MPI_Comm_rank", comm),
//!     }
//! }
//! ```
//!
//! `MPI_Comm_rank` and `PMPI_Comm_rank` are two strong symbols that both jump there, or under `--stats` to a
//! function that times it. A call's [Fortran twin](Call::fortran_twin) differs only in its types.

use crate::ctype::handle_types;
use crate::parameter::Role;
use crate::{Abi, CType, Call, Support, Value, constants, exported_calls, fortran, objects};

/// Rust source that exports every symbol of `abi`. It needs the crate `halyard_shim`.
pub fn exports(abi: Abi) -> String {
    let mut text = format!(
        "#[allow(non_snake_case, non_upper_case_globals, unused_imports, unused_variables, unsafe_op_in_unsafe_fn, clippy::all)]
mod exports {{
use std::ffi::{{c_char, c_int, c_void}};
use halyard_shim::{{CallScope, Callback, FortranCallback, Handle, Param, RawStatus, calls, entry, kind, objects, raise, stats}};
type A = halyard_shim::{abi:?};
#[unsafe(no_mangle)]
static HALYARD_SECTIONS: halyard_shim::SectionCalls = halyard_shim::section_calls::<A>();\n"
    );
    for constant in constants() {
        let (keyword, address) = match constant.value(abi) {
            Some(Value::Symbol(address)) => ("static", address),
            Some(Value::Variable(address)) => ("static mut", address),
            _ => continue,
        };
        text += &format!("#[unsafe(no_mangle)]\n{keyword} {}: isize = {address};\n", constant.name);
    }
    text.extend(handle_types().map(|handle| objects::definitions(abi, handle)));
    // Programs that were linked to Open MPI expect them of its C library.
    text.extend((abi == Abi::OpenMpi).then(|| fortran::sentinel_exports(abi)));
    for call in &exported_calls(abi) {
        text += &functions(call, &call.symbols());
        text.extend(call.fortran_twin(abi).map(|twin| functions(&with_fortran_types(call), &[twin])));
    }
    text + "}\n"
}

/// Fortran passes the address of an integer where C passes a pointer.
fn with_fortran_types(call: &Call) -> Call {
    let mut twin = call.clone();
    for parameter in &mut twin.parameters {
        if matches!(parameter.role, Role::Attribute | Role::State) {
            parameter.ctype = CType(if parameter.is_narrow { "int*" } else { "Aint*" });
        } else if parameter.ctype.is_callback() && !call.has_value_of_a_language() {
            parameter.ctype = CType("procedure");
        }
    }
    twin
}

fn functions(call: &Call, symbols: &[String]) -> String {
    let list = join(call, |name, rust_type| format!("{name}: {rust_type}"));
    let names = join(call, |name, _| name.into());
    let signature = format!("({list}) -> {}", call.returns.map_or("c_int".into(), |it| it.in_export()));
    let mut text = String::new();
    let mut define = |role, attribute, body: String| {
        let name = format!("{role}_{}", symbols[0]);
        text += &format!(
            "{attribute}\n#[inline(never)]\nunsafe extern \"C\" fn {name}{signature} {{\n{body}\n}}\n"
        );
        format!("{name}({names})")
    };
    let mut jump = define("serve", "", body(call));
    if call.support == Support::Works && call.returns.is_none() && !call.anytime {
        let start = format!("let _running = stats::Stopwatch::start(\"{}\");", call.name);
        let timed = define("time", "#[cold]", format!("{start} {jump}"));
        jump = format!("if stats::is_on() {{ {timed} }} else {{ {jump} }}");
    }
    for symbol in symbols {
        text += &format!("#[unsafe(no_mangle)]\nunsafe extern \"C\" fn {symbol}{signature} {{ {jump} }}\n");
    }
    text
}

fn body(call: &Call) -> String {
    let Call { name, function, .. } = call;
    match (call.support, call.returns) {
        (Support::Works, Some(_)) => {
            // A handle conversion serves every kind of handle.
            let kind = if function.starts_with("handle_") { ", _" } else { "" };
            format!("calls::{function}::<A{kind}>({})", join(call, |name, _| name.into()))
        }
        (Support::Works, None) => {
            let enter = if call.anytime { "enter_anytime" } else { "enter" };
            let arguments = join(call, |name, _| format!("Param::<A, _>::read({name}, \"{name}\")?"));
            let mode = call.mode.map_or(String::new(), |mode| format!(", calls::Mode::{mode}"));
            format!(
                "let _scope = CallScope::begin();
let outcome = (|| {{ entry::{enter}(&\"{name}\")?; calls::{function}::<A>({arguments}{mode}) }})();
match outcome {{ Ok(()) => 0, Err(error) => {} }}",
                raise(call)
            )
        }
        (_, Some(_)) if name.starts_with("MPI_T_") => "<A as halyard_shim::Abi>::T_ERR_NOT_SUPPORTED".into(),
        (_, Some(_)) => {
            format!("raise::on_default::<A>(entry::unsupported(), &\"{name}\"); std::mem::zeroed()")
        }
        (_, None) => format!("let error = entry::unsupported(); {}", raise(call)),
    }
}

/// The expression that hands `error` to the handler of the object that the call is about.
fn raise(call: &Call) -> String {
    let name = &call.name;
    if name.starts_with("MPI_File_") || name.starts_with("MPI_Register_datarep") {
        let file = match call.parameters[0] {
            first if first.ctype.0 == "File" => format!("Some(&{})", first.name),
            first if first.ctype.0 == "File*" => format!("{}.as_ref()", first.name),
            _ => "None".into(),
        };
        return format!("raise::on_file::<A>(error, &\"{name}\", {file})");
    }
    let by_value = call.owner().map(|owner| ("on", owner.ctype.0, owner.name));
    // The calls that free an object take its address alone.
    let by_address = match call.parameters[..] {
        [only] if call.support == Support::Works && ["Win*", "Comm*", "Session*"].contains(&only.ctype.0) => {
            (name != "MPI_Comm_get_parent").then_some(("on_pointee", only.ctype.base(), only.name))
        }
        _ => None,
    };
    match by_value.or(by_address) {
        Some((_, "Errhandler", handler)) => {
            format!("raise::with_handler::<A>(error, &\"{name}\", {handler})")
        }
        Some((on, object, handle)) => {
            format!("raise::{on}::<A, objects::{object}>(error, &\"{name}\", {handle})")
        }
        None => format!("raise::on_default::<A>(error, &\"{name}\")"),
    }
}

fn join(call: &Call, each: impl Fn(&str, String) -> String) -> String {
    call.parameters.iter().map(|it| each(it.name, it.ctype.in_export())).collect::<Vec<_>>().join(", ")
}
