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
    let fixed = |(symbol, bytes): (String, usize)| {
        subroutine(&symbol, 3, &format!("procedures::size_is({bytes}, arguments)"))
    };
    if abi == Abi::OpenMpi {
        return OPEN_MPI.into_iter().flat_map(of_open_mpi).map(fixed).collect();
    }
    let ours = sizeof_procedures().flat_map(|(name, _, bytes)| spellings(&name).map(|it| (it, bytes)));
    let of_mpich = MPICH_F90.into_iter().flat_map(|(name, bytes)| {
        ["", "v"].map(|twin| (module_symbol("mpi_sizeofs", &format!("mpi_sizeof_{name}{twin}")), bytes))
    });
    let in_f08 =
        MPICH_F08.split(' ').map(|name| module_symbol("mpi_f08_types", &format!("mpi_sizeof_{name}")));
    let measured = in_f08.chain(["mpi_sizeof_f08ts_".into()]);
    let measured = measured.map(|symbol| subroutine(&symbol, 3, "procedures::size_of(arguments)"));
    ours.chain(of_mpich).map(fixed).chain(measured).collect()
}

fn of_open_mpi((name, bytes): (&str, usize)) -> impl Iterator<Item = (String, usize)> {
    let ranks = (1..=15).map(|rank| format!("r{rank}")).chain(["scalar".into()]);
    ranks.flat_map(move |rank| ["", "p"].map(|prefix| (format!("{prefix}mpi_sizeof_{name}_{rank}_"), bytes)))
}
