//! Generates the many procedures behind `MPI_SIZEOF`.

use super::exports::subroutine;
use super::include_file::sizeof_procedures;
use super::interface::{module_symbol, spellings};
use crate::Abi;

/// Those in MPICH 4's and 5's `use mpi`, and their answers. Each has a twin for arrays.
const MPICH_F90: [(&str, usize); 16] = [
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
const MPICH_F08: &str =
    "character logical xcomplex32 xcomplex64 xcomplex128 xint8 xint16 xint32 xint64 xreal32 xreal64 xreal128";

/// Open MPI's types. Each has a procedure for each rank.
const OPEN_MPI: [(&str, usize); 12] = [
    ("character", 1),
    ("logical", 4),
    ("int8", 1),
    ("int16", 2),
    ("int32", 4),
    ("int64", 8),
    ("real32", 4),
    ("real64", 8),
    ("real128", 16),
    ("complex32", 8),
    ("complex64", 16),
    ("complex128", 32),
];

pub(super) fn sizeof_symbols(abi: Abi) -> String {
    if abi == Abi::OpenMpi {
        return OPEN_MPI.map(|(name, bytes)| answering(bytes, of_open_mpi(name))).concat();
    }
    let mut text: String =
        sizeof_procedures().map(|(name, _, bytes)| answering(bytes, spellings(&name))).collect();
    text.extend(MPICH_F90.map(|(name, bytes)| {
        answering(
            bytes,
            ["", "v"].map(|twin| module_symbol("mpi_sizeofs", &format!("mpi_sizeof_{name}{twin}"))),
        )
    }));
    let in_f08 =
        MPICH_F08.split(' ').map(|name| module_symbol("mpi_f08_types", &format!("mpi_sizeof_{name}")));
    text + &subroutine(in_f08.chain(["mpi_sizeof_f08ts_".into()]), 3, "procedures::size_of(arguments)")
}

fn answering(bytes: usize, symbols: impl IntoIterator<Item = String>) -> String {
    subroutine(symbols, 3, &format!("procedures::size_is({bytes}, arguments)"))
}

fn of_open_mpi(name: &str) -> impl Iterator<Item = String> {
    let ranks = (1..=15).map(|rank| format!("r{rank}")).chain(["scalar".into()]);
    ranks.flat_map(move |rank| ["", "p"].map(|prefix| format!("{prefix}mpi_sizeof_{name}_{rank}_")))
}
