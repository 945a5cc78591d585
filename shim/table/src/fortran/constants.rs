//! The named constants, with the values that they have in Fortran.

use super::handle_types;
use crate::{Abi, Constant, Value, constants};

/// The predefined keys of attributes.
const KEYS: [&str; 12] = [
    "TAG_UB",
    "IO",
    "HOST",
    "WTIME_IS_GLOBAL",
    "APPNUM",
    "LASTUSEDCODE",
    "UNIVERSE_SIZE",
    "WIN_BASE",
    "WIN_DISP_UNIT",
    "WIN_SIZE",
    "WIN_CREATE_FLAVOR",
    "WIN_MODEL",
];

/// A `PARAMETER`.
#[derive(Clone, Debug)]
pub struct Named {
    /// The full name.
    pub name: String,
    /// Its value, or that of its `MPI_VAL`.
    pub value: i64,
    /// The parameter that is its kind.
    pub(super) kind: &'static str,
    /// Its type in `mpi_f08`, if it is a handle.
    pub(super) handle: Option<&'static str>,
}

/// The kinds of integers, which the other constants use.
pub(super) const KINDS: [(&str, i64); 4] =
    [("MPI_INTEGER_KIND", 4), ("MPI_ADDRESS_KIND", 8), ("MPI_COUNT_KIND", 8), ("MPI_OFFSET_KIND", 8)];

/// Every integer and handle but the kinds.
pub fn named_constants(abi: Abi) -> Vec<Named> {
    let integer =
        |name: &str, value| Named { name: name.into(), value, kind: "MPI_INTEGER_KIND", handle: None };
    let named = |constant: &Constant| {
        let (Value::Literal(value) | Value::Object(_, value)) = constant.value(abi)? else { return None };
        let (name, ctype) = (constant.name.as_str(), constant.ctype.0);
        Some(match name.strip_prefix("MPI_").unwrap_or(name) {
            short if short.starts_with("T_") => return None,
            "F_STATUS_SIZE" => integer("MPI_STATUS_SIZE", value),
            "F_SOURCE" | "F_TAG" | "F_ERROR" => integer(&name.replace("_F_", "_"), value + 1),
            // Fortran's strings need no room for a terminator.
            short if short.starts_with("MAX_") => integer(name, value - 1),
            short if KEYS.contains(&short) => integer(name, value + key_offset(abi)),
            _ if ctype == "int" => integer(name, value),
            _ if ctype == "Offset" => Named { kind: "MPI_OFFSET_KIND", ..integer(name, value) },
            _ => {
                let handle = Some(handle_types().find(|handle| *handle == ctype)?);
                Named { handle, ..integer(name, (value as i32).into()) }
            }
        })
    };
    let (version, subversion) = abi.mpi_version();
    let mut all = vec![integer("MPI_VERSION", version.into()), integer("MPI_SUBVERSION", subversion.into())];
    if abi == Abi::Standard {
        all.extend([integer("MPI_ABI_VERSION", 1), integer("MPI_ABI_SUBVERSION", 0)]);
    }
    all.extend(constants().iter().filter_map(named));
    all
}

/// MPICH tells the language of a caller by the key.
fn key_offset(abi: Abi) -> i64 {
    i64::from(abi == Abi::Mpich)
}

/// Each predefined key in Fortran and in C.
pub(super) fn keys(abi: Abi) -> Vec<(i64, i64)> {
    let is_key = |it: &Named| it.name.strip_prefix("MPI_").is_some_and(|short| KEYS.contains(&short));
    named_constants(abi).into_iter().filter(is_key).map(|it| (it.value, it.value - key_offset(abi))).collect()
}

/// The predefined callbacks, such as `MPI_COMM_DUP_FN`.
pub(super) fn predefined_callbacks() -> impl Iterator<Item = Constant> {
    constants().into_iter().filter(|constant| constant.ctype.is_callback())
}

/// The number that C has for the constant `MPI_short`.
pub(super) fn in_c(abi: Abi, short: &str) -> i64 {
    let constant = constants().into_iter().find(|it| it.name.strip_prefix("MPI_") == Some(short));
    constant.and_then(|it| it.number(abi)).unwrap_or_else(|| panic!("MPI_{short} has no value"))
}
