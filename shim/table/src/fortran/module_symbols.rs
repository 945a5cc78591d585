//! Generates the symbols that gfortran makes of modules, ours and those of other MPIs, so that its programs link no more than the
//! library.

use super::constants::in_c;
use super::exports::{function, item, subroutine};
use super::interface::{module_symbol, spellings};
use super::{handle_types, named_constants};
use crate::Abi;

pub(super) fn module_symbols(abi: Abi) -> String {
    let mut text = String::new();
    for constant in named_constants(abi).iter().filter(|it| it.handle.is_some()) {
        let name = constant.name.to_lowercase();
        let symbols = match abi {
            Abi::OpenMpi => vec![
                module_symbol("mpi_f08_types", &name),
                format!("ompi_f08_{}", name.trim_end_matches("_t")),
            ],
            _ => vec![module_symbol("mpi_f08_compile_constants", &name)],
        };
        let definition = format!("static IT: c_int = {};", constant.value);
        text.extend(symbols.iter().map(|symbol| item(symbol, &definition)));
    }
    let modules = ["mpi_f08_types", if abi == Abi::OpenMpi { "mpi_types" } else { "mpi_constants" }];
    let types = handle_types().map(|handle| (handle.to_lowercase(), 1));
    for (name, integers) in types.chain([("status".into(), in_c(abi, "F_STATUS_SIZE"))]) {
        text.extend(modules.map(|module| derived_type(module, &name, integers)));
    }
    text.extend(handle_types().map(|handle| comparisons(abi, modules, &handle.to_lowercase())));
    if abi != Abi::OpenMpi {
        text += &status_conversions();
    }
    text
}

/// MPICH has these two in a module.
fn status_conversions() -> String {
    let mut text = String::new();
    for call in ["MPI_Status_f082f", "MPI_Status_f2f08"] {
        for (prefix, is_profiling) in [("", false), ("p", true)] {
            let [.., name, _] = spellings(call);
            let body = format!("serve_{call}::<{is_profiling}>(a0, a1, a2)");
            text += &subroutine([module_symbol("mpi_f08_types", &format!("{prefix}{name}"))], 3, &body);
        }
    }
    text
}

/// `==` and `/=`. MPICH's `mpi_f08` also compares a handle with an integer.
fn comparisons(abi: Abi, [f08, f90]: [&str; 2], handle: &str) -> String {
    let mut text = String::new();
    for (word, negation) in [("eq", ""), (if abi == Abi::OpenMpi { "ne" } else { "neq" }, "!")] {
        let symbols = match abi {
            Abi::OpenMpi => {
                [f08, f90].map(|it| module_symbol(it, &format!("ompi_{handle}_op_{word}"))).into()
            }
            _ => {
                let in_f08 = [word.into(), format!("f08_{word}_f"), format!("f_{word}_f08")];
                let in_f08 = in_f08.map(|suffix| module_symbol(f08, &format!("mpi_{handle}_{suffix}")));
                [&in_f08[..], &[module_symbol(f90, &format!("{handle}{word}"))]].concat()
            }
        };
        let body = format!("({negation}procedures::are_equal(arguments)).into()");
        text += &function(symbols, 2, "c_int", &body);
    }
    text
}

/// The type `MPI_name` of so many `integers`, as a `CLASS(*)` argument needs it.
fn derived_type(module: &str, name: &str, integers: i64) -> String {
    let unique = format!("{module}_Mpi_{name}");
    // gfortran's hash, by which `SELECT TYPE` knows a type.
    let hash = unique.bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(65_599).wrapping_add(byte.into()))
        % 100_000_000;
    let [initial, copy, vtable] =
        ["def_init", "copy", "vtab"].map(|part| module_symbol(module, &format!("__{part}_{unique}")));
    format!(
        "const _: () = {{
#[unsafe(export_name = \"{initial}\")] static INITIAL: [c_int; {integers}] = [0; _];
#[unsafe(export_name = \"{copy}\")]
unsafe extern \"C\" fn copy(from: Ref, to: Ref) {{ write(to, read::<[c_int; {integers}]>(from)) }}
#[unsafe(export_name = \"{vtable}\")] static VTABLE: procedures::Vtable =
    procedures::Vtable {{ hash: {hash}, size: 4 * {integers}, parent: 0, initial: &INITIAL[0], copy, cleanup: [0; 2] }};
}};\n"
    )
}
