//! Generates the source of the modules `mpi` and `mpi_f08`.
//!
//! What a program links of a module has the module's name in its symbol. Those parts lie in modules of the same names
//! as MPICH's, so one set of symbols (`module_symbols`) serves programs that gfortran has built with either.

use super::constants::{KINDS, in_c, predefined_callbacks};
use super::include_file::sentinels_and_callbacks;
use super::interface::SENTINELS;
use super::{Binding, Dummy, Procedure, callbacks, handle_types, named_constants, procedures};
use crate::Abi;

const C_PTR: &str = "use, intrinsic :: iso_c_binding, only: c_ptr\n";

/// The source of all the modules for `abi`, in free form.
pub fn modules(abi: Abi) -> String {
    let (handles, integers): (Vec<_>, Vec<_>) =
        named_constants(abi).into_iter().partition(|it| it.handle.is_some());
    let as_integer =
        |it: &super::Named| format!("integer({}), parameter :: {} = {}\n", it.kind, it.name, it.value);
    let kinds: String =
        KINDS.map(|(name, bytes)| format!("integer(4), parameter :: {name} = {bytes}\n")).concat();
    let typed_handles = handles.iter().map(|it| {
        let fortran_type = it.handle.unwrap_or_default();
        format!("type(MPI_{fortran_type}), parameter :: {} = MPI_{fortran_type}({})\n", it.name, it.value)
    });
    let f90_data =
        handles.iter().map(as_integer).chain(sentinels_and_callbacks().into_iter().map(|it| it + "\n"));
    [
        format!("! Halyard's MPI modules, for {}. Generated from its tables.\n", abi.fortran_soname()),
        module("halyard_mpi_constants", "", &(kinds + &integers.iter().map(as_integer).collect::<String>())),
        module("mpi_f08_types", "use halyard_mpi_constants\n", &types(abi)),
        module("mpi_f08_compile_constants", "use mpi_f08_types\n", &typed_handles.collect::<String>()),
        module(
            "mpi_f08",
            &format!("{C_PTR}use mpi_f08_compile_constants\n"),
            &(f08_data(abi) + &bindings(abi, Binding::F08)),
        ),
        module(
            "mpi",
            &format!("{C_PTR}use mpi_f08_types\n"),
            &(f90_data.collect::<String>() + &bindings(abi, Binding::F90)),
        ),
    ]
    .concat()
}

fn module(name: &str, uses: &str, contents: &str) -> String {
    format!("\nmodule {name}\n{uses}implicit none\n{contents}end module\n")
}

/// Handles, statuses and `MPI_Sizeof`, which both modules have.
fn types(abi: Abi) -> String {
    let integer = "integer(MPI_INTEGER_KIND)";
    let (mut text, mut operators) = (String::new(), String::new());
    for handle in handle_types() {
        text += &format!("type, bind(C) :: MPI_{handle}\n  {integer} :: MPI_VAL\nend type\n");
        for (operator, word) in [("==", "eq"), ("/=", "neq")] {
            let name = format!("MPI_{handle}_{word}");
            text += &format!(
                "private :: {name}\ninterface operator({operator})\n  module procedure {name}\nend interface\n"
            );
            operators += &format!(
                "elemental logical function {name}(x, y)\n  type(MPI_{handle}), intent(in) :: x, y\n  \
                 {name} = x%MPI_VAL {operator} y%MPI_VAL\nend function\n"
            );
        }
    }
    text += "type, bind(C) :: MPI_Status\n";
    for index in 0..in_c(abi, "F_STATUS_SIZE") {
        let public = ["SOURCE", "TAG", "ERROR"].into_iter().find(|it| in_c(abi, &format!("F_{it}")) == index);
        text += &format!("  {integer} :: MPI_{}\n", public.map_or(format!("internal_{index}"), String::from));
    }
    format!(
        "{text}end type
interface MPI_Sizeof
  subroutine MPI_Sizeof_f08ts(x, size, ierror)
    import
    type(*), dimension(..), intent(in) :: x
    {integer}, intent(out) :: size
    {integer}, optional, intent(out) :: ierror
  end subroutine
end interface
contains
{operators}"
    )
}

/// Sentinels, and callbacks with their types.
fn f08_data(abi: Abi) -> String {
    let sentinels = SENTINELS.map(|it| {
        let (fortran_type, name) = it.declaration(Binding::F08);
        format!("{fortran_type}, target, bind(C, name=\"{}\") :: &\n  {name}\n", it.f08_symbol(abi))
    });
    let callbacks = callbacks();
    let types: String = callbacks.iter().map(|it| interface_body(it, &it.call.name)).collect();
    let predefined = predefined_callbacks().filter_map(|constant| {
        let fortran_type = format!("MPI_{}", constant.ctype.base());
        let is_declared = callbacks.iter().any(|it| it.call.name == fortran_type);
        is_declared.then(|| format!("procedure({fortran_type}) :: {}\n", constant.name))
    });
    format!(
        "{}abstract interface\n{types}end interface\n{}",
        sentinels.concat(),
        predefined.collect::<String>()
    )
}

/// The interfaces of all procedures.
fn bindings(abi: Abi, binding: Binding) -> String {
    let has_descriptors = binding == Binding::F08;
    let mut text = format!(
        "private :: c_ptr
logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .{has_descriptors}.
logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .{has_descriptors}.
"
    );
    let (specific, buffer) = match binding {
        Binding::F90 => ("MPI_F_sync_reg", unchecked("buf")),
        Binding::F08 => ("MPI_F_sync_reg_f08ts", "    type(*), asynchronous :: buf(..)\n".into()),
    };
    text += &format!(
        "interface MPI_F_sync_reg\n  subroutine {specific}(buf)\n{buffer}  end subroutine\nend interface\n"
    );
    let all = procedures(abi, binding);
    for overloads in all.chunk_by(|a, b| a.generic_name() == b.generic_name()) {
        // `MPI_Aint` and `MPI_Count` are one kind, so a large-count twin may have nothing of its own.
        let overloads = if overloads.iter().all(|it| signature(it) == signature(&overloads[0])) {
            &overloads[..1]
        } else {
            overloads
        };
        let successor = all.iter().find(|it| succeeds(it, &overloads[0]));
        for prefix in ["", "P"] {
            // A generic name makes compilers say only that nothing matches, so it is left out where it can be.
            let is_generic = overloads.len() > 1 || successor.is_some() || binding == Binding::F08;
            let name =
                if is_generic { format!(" {prefix}{}", overloads[0].generic_name()) } else { String::new() };
            let bodies =
                overloads.iter().map(|it| interface_body(it, &(prefix.to_owned() + &it.specific_name())));
            let also = successor.map(|it| format!("  procedure {prefix}{}\n", it.specific_name()));
            text += &format!("interface{name}\n{}end interface\n", bodies.chain(also).collect::<String>());
        }
    }
    text
}

/// Whether `new` is the call of MPI 2 that replaced `old`, and differs by having integers of the address kind. Old
/// programs often pass such to `old`, so it gets `new` as an overload.
fn succeeds(new: &Procedure, old: &Procedure) -> bool {
    let is_narrow = |procedure: &Procedure| procedure.parameters().any(|it| it.is_narrow);
    new.call.function == old.call.function && is_narrow(old) && !is_narrow(new)
}

fn signature(procedure: &Procedure) -> Vec<String> {
    procedure.dummies().iter().map(|it| it.fortran_type.replace("COUNT", "ADDRESS")).collect()
}

fn interface_body(procedure: &Procedure, name: &str) -> String {
    let mut dummies = procedure.dummies();
    let names: Vec<_> = dummies.iter().map(|it| it.name).collect();
    let lines: Vec<_> = names.chunks(4).map(|line| line.join(", ")).collect();
    let kind = if procedure.result().is_some() { "function" } else { "subroutine" };
    let result = procedure.result().map_or(String::new(), |result| format!("    {result} :: {name}\n"));
    // The bounds of arrays name scalars.
    dummies.sort_by_key(|it| it.bounds.is_some());
    let declarations: String = dummies.iter().map(declaration).collect();
    format!(
        "  {kind} {name}({})\n    import\n{result}{declarations}  end {kind}\n",
        lines.join(", &\n      ")
    )
}

fn declaration(Dummy { name, fortran_type, attributes, bounds }: &Dummy) -> String {
    if fortran_type.is_empty() {
        return unchecked(name);
    }
    let attributes: String = attributes.iter().map(|it| format!(", {it}")).collect();
    let bounds = bounds.as_ref().map_or(String::new(), |it| format!("({it})"));
    format!("    {fortran_type}{attributes} :: {name}{bounds}\n")
}

/// A buffer of any type and rank that is passed by address. Only a directive can say that, one for each family of
/// compilers. flang must not be told to ignore contiguity too, or it passes a section with gaps uncopied.
fn unchecked(name: &str) -> String {
    format!(
        "    !GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n    !DIR$ IGNORE_TKR {name}\n    type(*) :: {name}(*)\n"
    )
}
