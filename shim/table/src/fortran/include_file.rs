//! Generates `mpif.h`. To suit both fixed and free form, each statement is one line within columns 7 to 72.

use super::constants::{KINDS, predefined_callbacks};
use super::interface::{SENTINELS, blocks};
use super::{Binding, named_constants, procedures};
use crate::Abi;

/// The types that `MPI_SIZEOF` takes in `mpif.h`: a short name, the type, and its bytes.
const SIZED_TYPES: [(&str, &str, usize); 8] = [
    ("i1", "integer(1)", 1),
    ("i2", "integer(2)", 2),
    ("i4", "integer(4)", 4),
    ("i8", "integer(8)", 8),
    ("r4", "real(4)", 4),
    ("r8", "real(8)", 8),
    ("c4", "complex(4)", 8),
    ("c8", "complex(8)", 16),
];

/// The text of `mpif.h` for `abi`.
pub fn include_file(abi: Abi) -> String {
    let mut lines = Vec::new();
    let mut parameter = |fortran_type: &str, name: &str, value: &str| {
        lines.extend([format!("{fortran_type} {name}"), format!("parameter ({name}={value})")]);
    };
    KINDS.iter().for_each(|(name, bytes)| parameter("integer(4)", name, &bytes.to_string()));
    for constant in named_constants(abi) {
        parameter(&format!("integer({})", constant.kind), &constant.name, &constant.value.to_string());
    }
    parameter("logical", "MPI_SUBARRAYS_SUPPORTED", ".false.");
    parameter("logical", "MPI_ASYNC_PROTECTS_NONBLOCKING", ".false.");
    lines.extend(sentinels_and_callbacks());
    for function in procedures(abi, Binding::F90) {
        let (Some(result), name) = (function.result(), function.specific_name()) else { continue };
        // `-fdefault-real-8` would change `kind(0d0)`.
        let result = result.replace("kind(0d0)", "8");
        lines.extend([format!("{result} {name}, P{name}"), format!("external {name}, P{name}")]);
    }
    lines.push("interface MPI_SIZEOF".into());
    lines.extend(sizeof_procedures().flat_map(|(name, x, _)| {
        [
            format!("subroutine {name}(x, size, ierror)"),
            x,
            "integer(4) size, ierror".into(),
            "end subroutine".into(),
        ]
    }));
    lines.push("end interface".into());
    let title = format!("! Halyard's MPI interface for Fortran, for {}.\n", abi.fortran_soname());
    title + &lines.iter().map(|line| format!("      {line}\n")).collect::<String>()
}

/// The statements that `use mpi` has too.
pub(super) fn sentinels_and_callbacks() -> Vec<String> {
    let declared = SENTINELS.iter().map(|it| it.declaration(Binding::F90));
    let mut lines: Vec<_> = declared.map(|(fortran_type, name)| format!("{fortran_type} {name}")).collect();
    for block in blocks(&SENTINELS) {
        let names: Vec<_> = block.iter().map(|it| format!("MPI_{}", it.name)).collect();
        // A `SAVE` of the block would clash with a bare one in the program.
        lines.push(format!("common /{}/ {}", block[0].block, names.join(", ")));
    }
    let callbacks = predefined_callbacks().filter(|it| !it.name.ends_with("_C"));
    lines.extend(callbacks.map(|it| format!("external {}", it.name)));
    lines
}

/// Fortran 90 needs a procedure for each type and rank: its name, its declaration of `x`, and its answer.
pub(super) fn sizeof_procedures() -> impl Iterator<Item = (String, String, usize)> {
    SIZED_TYPES.into_iter().flat_map(|(short, fortran_type, bytes)| {
        (0..=7).map(move |rank: usize| {
            let bounds =
                rank.checked_sub(1).map_or(String::new(), |ones| format!("({}*)", "1,".repeat(ones)));
            (format!("MPI_SIZEOF_{short}_{rank}"), format!("{fortran_type} x{bounds}"), bytes)
        })
    })
}
