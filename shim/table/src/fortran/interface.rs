//! What the binary interfaces fix for Fortran. The standard one fixes none of it, and has MPICH's here.

use super::constants::in_c;
use super::{Binding, Procedure};
use crate::Abi;

/// A variable whose address stands for a constant.
#[derive(Clone, Copy)]
pub(super) struct Sentinel {
    /// The constant, without `MPI_`.
    pub name: &'static str,
    pub shape: Shape,
    /// Its common block, in `mpif.h` and `use mpi`.
    pub block: &'static str,
    /// Its symbol in `mpi_f08`, unless that is gfortran's name for it.
    f08_symbol: Option<&'static str>,
}

/// A sentinel's type.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Integer,
    Integers,
    Status,
    Statuses,
    Strings,
    StringRows,
}

const fn sentinel(
    name: &'static str,
    shape: Shape,
    block: &'static str,
    f08_symbol: Option<&'static str>,
) -> Sentinel {
    Sentinel { name, shape, block, f08_symbol }
}

/// MPICH's, in the order that they have within their blocks.
pub(super) const SENTINELS: [Sentinel; 10] = [
    sentinel("BOTTOM", Shape::Integer, "mpipriv1", Some("MPIR_F08_MPI_BOTTOM")),
    sentinel("IN_PLACE", Shape::Integer, "mpipriv1", Some("MPIR_F08_MPI_IN_PLACE")),
    sentinel("STATUS_IGNORE", Shape::Status, "mpipriv1", Some("MPIR_F08_MPI_STATUS_IGNORE_OBJ")),
    sentinel("STATUSES_IGNORE", Shape::Statuses, "mpipriv2", Some("MPIR_F08_MPI_STATUSES_IGNORE_OBJ")),
    sentinel("ERRCODES_IGNORE", Shape::Integers, "mpipriv2", None),
    sentinel("ARGVS_NULL", Shape::StringRows, "mpiprivc", None),
    sentinel("ARGV_NULL", Shape::Strings, "mpiprivc", None),
    sentinel("UNWEIGHTED", Shape::Integers, "mpifcmb5", None),
    sentinel("WEIGHTS_EMPTY", Shape::Integers, "mpifcmb9", None),
    sentinel("BUFFER_AUTOMATIC", Shape::Integer, "mpifcmba", None),
];

/// Open MPI's. Each has a block to itself, which `mpi_f08` shares.
const OPEN_MPI_SENTINELS: [Sentinel; 9] = [
    sentinel("BOTTOM", Shape::Integer, "mpi_fortran_bottom", None),
    sentinel("IN_PLACE", Shape::Integer, "mpi_fortran_in_place", None),
    sentinel("STATUS_IGNORE", Shape::Status, "mpi_fortran_status_ignore", None),
    sentinel("STATUSES_IGNORE", Shape::Statuses, "mpi_fortran_statuses_ignore", None),
    sentinel("ERRCODES_IGNORE", Shape::Integers, "mpi_fortran_errcodes_ignore", None),
    sentinel("ARGVS_NULL", Shape::StringRows, "mpi_fortran_argvs_null", None),
    sentinel("ARGV_NULL", Shape::Strings, "mpi_fortran_argv_null", None),
    sentinel("UNWEIGHTED", Shape::Integers, "mpi_fortran_unweighted", None),
    sentinel("WEIGHTS_EMPTY", Shape::Integers, "mpi_fortran_weights_empty", None),
];

pub(super) fn sentinels(abi: Abi) -> &'static [Sentinel] {
    if abi == Abi::OpenMpi { &OPEN_MPI_SENTINELS } else { &SENTINELS }
}

impl Sentinel {
    pub fn named(abi: Abi, name: &str) -> Option<Self> {
        sentinels(abi).iter().find(|it| it.name == name).copied()
    }

    /// In bytes.
    pub fn size(self, abi: Abi) -> i64 {
        match self.shape {
            Shape::Integer | Shape::Integers => 4,
            Shape::Status | Shape::Statuses => 4 * in_c(abi, "F_STATUS_SIZE"),
            Shape::Strings | Shape::StringRows => 1,
        }
    }

    /// Where it lies in its block.
    pub fn offset(self, abi: Abi) -> i64 {
        let earlier = sentinels(abi).iter().take_while(|it| it.name != self.name);
        earlier.filter(|it| it.block == self.block).map(|it| it.size(abi)).sum()
    }

    pub fn f08_symbol(self, abi: Abi) -> String {
        if abi == Abi::OpenMpi {
            return format!("{}_", self.block);
        }
        let of_gfortran =
            || module_symbol("mpi_f08_link_constants", &format!("mpi_{}", self.name.to_lowercase()));
        self.f08_symbol.map_or_else(of_gfortran, String::from)
    }

    /// Its type, and its name with its bounds.
    pub fn declaration(self, binding: Binding) -> (&'static str, String) {
        let (integer, character) = ("integer(MPI_INTEGER_KIND)", "character(len=1)");
        let (fortran_type, bounds) = match (self.shape, binding) {
            (Shape::Integer, _) => (integer, ""),
            (Shape::Integers, _) => (integer, "(1)"),
            (Shape::Status, Binding::F90) => (integer, "(MPI_STATUS_SIZE)"),
            (Shape::Statuses, Binding::F90) => (integer, "(MPI_STATUS_SIZE,1)"),
            (Shape::Status, Binding::F08) => ("type(MPI_Status)", ""),
            (Shape::Statuses, Binding::F08) => ("type(MPI_Status)", "(1)"),
            (Shape::Strings, _) => (character, "(1)"),
            (Shape::StringRows, _) => (character, "(1,1)"),
        };
        (fortran_type, format!("MPI_{}{bounds}", self.name))
    }
}

/// The sentinels of each common block.
pub(super) fn blocks(sentinels: &[Sentinel]) -> impl Iterator<Item = &[Sentinel]> {
    sentinels.chunk_by(|a, b| a.block == b.block)
}

/// gfortran's symbol for `name` in `module`.
pub(super) fn module_symbol(module: &str, name: &str) -> String {
    format!("__{module}_MOD_{name}")
}

/// The symbols that compilers and their flags make of an external `name`, the usual one first.
pub(super) fn spellings(name: &str) -> [String; 4] {
    let lower = name.to_lowercase();
    [format!("{lower}_"), format!("{lower}__"), lower, name.to_uppercase()]
}

/// The symbols of `procedure`, or of its profiling twin.
pub(super) fn symbols(procedure: &Procedure, is_profiling: bool) -> Vec<String> {
    let name = if is_profiling { "P" } else { "" }.to_owned() + &procedure.specific_name();
    if procedure.binding == Binding::F90 {
        return spellings(&name).into();
    }
    let [usual, ..] = spellings(&name);
    let mut symbols = vec![usual.clone()];
    if !procedure.has_descriptors {
        return symbols;
    }
    // MPICH departs from the standard's names: in all versions for profiling, and before 4.1 for large counts.
    if procedure.call.name.ends_with("_c") {
        symbols.push(usual.replace("_c_f08", "_f08") + "large_");
    }
    if is_profiling {
        symbols = [usual].into_iter().chain(symbols.iter().map(|it| it.replacen('_', "r_", 1))).collect();
    }
    symbols
}
