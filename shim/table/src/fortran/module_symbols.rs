//! Generates the symbols that gfortran makes of modules, ours and MPICH's, so that its programs link no more than the
//! library.

use super::constants::in_c;
use super::exports::{function, item, subroutine};
use super::interface::{module_symbol, spellings};
use super::{handle_types, named_constants};
use crate::Abi;

/// The procedures behind `MPI_SIZEOF` in MPICH 4's and 5's `use mpi`, and their answers. Each has a twin for arrays.
const F90_SIZES: [(&str, usize); 16] = [
    ("ch", 1),
    ("ch1", 1),
    ("cx", 8),
    ("cx8", 8),
    ("cx16", 16),
    ("d", 8),
    ("i", 4),
    ("i1", 1),
    ("i2", 2),
    ("i4", 4),
    ("i8", 8),
    ("l", 4),
    ("l4", 4),
    ("r", 4),
    ("r4", 4),
    ("r8", 8),
];

/// Those in its `mpi_f08`, which take descriptors.
const F08_SIZES: &str =
    "character logical xcomplex32 xcomplex64 xcomplex128 xint8 xint16 xint32 xint64 xreal32 xreal64 xreal128";

pub(super) fn module_symbols(abi: Abi) -> String {
    let mut text = String::new();
    for constant in named_constants(abi).iter().filter(|it| it.handle.is_some()) {
        let symbol = module_symbol("mpi_f08_compile_constants", &constant.name.to_lowercase());
        text += &item(&symbol, &format!("static IT: c_int = {};", constant.value));
    }
    let types = handle_types().map(|handle| (handle.to_lowercase(), 1));
    for (name, integers) in types.chain([("status".into(), in_c(abi, "F_STATUS_SIZE"))]) {
        text.extend(["mpi_f08_types", "mpi_constants"].map(|module| derived_type(module, &name, integers)));
    }
    text.extend(handle_types().map(|handle| comparisons(&handle.to_lowercase())));
    for (name, bytes) in F90_SIZES {
        let body = format!("procedures::size_is({bytes}, arguments)");
        let symbols = ["", "v"].map(|twin| module_symbol("mpi_sizeofs", &format!("mpi_sizeof_{name}{twin}")));
        text.extend(symbols.map(|symbol| subroutine(&symbol, 3, &body)));
    }
    let in_types = |name: &str| module_symbol("mpi_f08_types", name);
    let sizes = F08_SIZES.split(' ').map(|name| in_types(&format!("mpi_sizeof_{name}")));
    text.extend(sizes.map(|symbol| subroutine(&symbol, 3, "procedures::size_of(arguments)")));
    for call in ["MPI_Status_f082f", "MPI_Status_f2f08"] {
        for (prefix, is_profiling) in [("", false), ("p", true)] {
            let [.., name, _] = spellings(call);
            let body = format!("serve_{call}::<{is_profiling}>(a0, a1, a2)");
            text += &subroutine(&in_types(&format!("{prefix}{name}")), 3, &body);
        }
    }
    text
}

/// `==` and `/=`. MPICH's `mpi_f08` also compares a handle with an integer.
fn comparisons(handle: &str) -> String {
    let mut text = String::new();
    for (word, negation) in [("eq", ""), ("neq", "!")] {
        let in_f08 = [word.into(), format!("f08_{word}_f"), format!("f_{word}_f08")];
        let in_f08 = in_f08.map(|suffix| module_symbol("mpi_f08_types", &format!("mpi_{handle}_{suffix}")));
        let symbols = in_f08.into_iter().chain([module_symbol("mpi_constants", &format!("{handle}{word}"))]);
        let body = format!("({negation}procedures::are_equal(arguments)).into()");
        text.extend(symbols.map(|symbol| function(&symbol, 2, "c_int", &body)));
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
