//! A call as Fortran declares it.

use super::handle_types;
use crate::parameter::{Direction, Role};
use crate::{Abi, CType, Call, Parameter, exported_calls};

const INTEGER: &str = "integer(MPI_INTEGER_KIND)";
const ADDRESS: &str = "integer(MPI_ADDRESS_KIND)";
const POINTER: &str = "type(c_ptr)";

/// A way to call MPI from Fortran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// `mpif.h` and `use mpi`, which share their symbols. Handles are integers, and buffers addresses.
    F90,
    /// `use mpi_f08`. Handles have types, and buffers may be descriptors.
    F08,
}

/// A subroutine or function, or the type of a callback.
#[derive(Clone, Debug)]
pub struct Procedure {
    /// The C call.
    pub call: Call,
    /// Whose it is.
    pub binding: Binding,
    /// Whether it is the twin in `use mpi` that takes a `TYPE(C_PTR)` for an address.
    pub takes_c_ptr: bool,
    /// Whether its buffers are descriptors. Open MPI's `mpi_f08` passes addresses.
    pub(super) has_descriptors: bool,
}

/// A dummy argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dummy {
    /// Its keyword.
    pub name: &'static str,
    /// Such as `type(MPI_Comm)`. Empty for a buffer whose type and rank are not checked.
    pub fortran_type: String,
    /// Such as `intent(in)`.
    pub attributes: Vec<&'static str>,
    /// Those of an array, without parentheses.
    pub bounds: Option<String>,
}

/// Every procedure of `binding` in `abi`.
pub fn procedures(abi: Abi, binding: Binding) -> Vec<Procedure> {
    let is_function = |call: &Call| call.returns.is_some_and(|it| ["double", "Aint"].contains(&it.0));
    // MPICH's queries give their answer in `ierror`.
    let is_subroutine = |call: &Call| call.returns.is_none() || call.name.starts_with("MPIX_");
    let bound = exported_calls(abi).into_iter().filter(|call| is_function(call) || is_subroutine(call));
    let has_descriptors = binding == Binding::F08 && abi != Abi::OpenMpi;
    let plain = in_binding(bound, binding).map(|it| Procedure { has_descriptors, ..it });
    let with_twin = |procedure: Procedure| {
        let has_twin = binding == Binding::F90 && procedure.parameters().any(|it| it.role == Role::Pointer);
        [Some(procedure.clone()), has_twin.then_some(Procedure { takes_c_ptr: true, ..procedure })]
    };
    plain.flat_map(with_twin).flatten().collect()
}

/// The types of callbacks, which only `mpi_f08` declares.
pub fn callbacks() -> Vec<Procedure> {
    let callbacks = crate::call::callbacks().into_iter().filter(|it| !it.name.starts_with("MPI_T_"));
    in_binding(callbacks, Binding::F08).collect()
}

fn in_binding(calls: impl Iterator<Item = Call>, binding: Binding) -> impl Iterator<Item = Procedure> {
    let belongs = move |call: &Call| match binding {
        Binding::F90 => !call.is_c_only && !call.name.ends_with("_c"),
        Binding::F08 => !call.is_c_only && call.is_in_f08,
    };
    calls.filter(belongs).map(move |call| Procedure {
        call,
        binding,
        takes_c_ptr: false,
        has_descriptors: false,
    })
}

impl Procedure {
    /// The name that programs call. Large counts overload it, unless only a callback would tell them apart.
    pub fn generic_name(&self) -> &str {
        let has_callback = self.parameters().any(|it| it.ctype.is_callback());
        self.call.name.strip_suffix("_c").filter(|_| !has_callback).unwrap_or(&self.call.name)
    }

    /// The name that is linked, and that a profiler replaces (MPI 4.1, section 19.1.5).
    pub fn specific_name(&self) -> String {
        let suffix = match self.binding {
            Binding::F90 if self.takes_c_ptr => "_cptr",
            Binding::F90 => "",
            Binding::F08 if self.has_descriptors && self.parameters().any(Parameter::is_buffer) => "_f08ts",
            Binding::F08 => "_f08",
        };
        self.call.name.clone() + suffix
    }

    /// The type of its result, if it is a function.
    pub fn result(&self) -> Option<&'static str> {
        match self.call.returns?.0 {
            "double" => Some("real(kind(0d0))"),
            "Aint" => Some(ADDRESS),
            _ => None,
        }
    }

    /// Its arguments, `ierror` included.
    pub fn dummies(&self) -> Vec<Dummy> {
        let is_plain = self.binding == Binding::F90 || self.is_callback();
        let attributes = if is_plain { vec![] } else { vec!["optional", "intent(out)"] };
        let ierror = Dummy { name: "ierror", fortran_type: INTEGER.into(), attributes, bounds: None };
        self.parameters().map(|it| self.dummy(it)).chain(self.has_ierror().then_some(ierror)).collect()
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.call.parameters.iter().filter(|it| it.role != Role::COnly)
    }

    pub(super) fn has_ierror(&self) -> bool {
        self.call.returns.is_none_or(|it| it == CType("int")) && !self.call.variadic
    }

    fn is_callback(&self) -> bool {
        self.call.name.contains("_function")
    }

    fn dummy(&self, parameter: &Parameter) -> Dummy {
        let name = parameter.name;
        let (fortran_type, bounds) = (self.fortran_type(parameter), self.bounds(parameter));
        let attributes = match self.binding {
            Binding::F90 => vec![],
            Binding::F08 if self.is_callback() => {
                parameter.is_buffer().then_some("value").into_iter().collect()
            }
            Binding::F08 => {
                let asynchronous = parameter.is_asynchronous.then_some("asynchronous");
                intent(parameter).into_iter().chain(asynchronous).collect()
            }
        };
        Dummy { name, fortran_type, attributes, bounds }
    }

    fn fortran_type(&self, parameter: &Parameter) -> String {
        let (base, is_f08) = (parameter.ctype.base(), self.binding == Binding::F08);
        match (parameter.role, base) {
            _ if parameter.is_narrow => INTEGER,
            _ if parameter.is_buffer() && self.is_callback() => POINTER,
            _ if parameter.is_buffer() && is_f08 => "type(*)",
            (Role::Pointer | Role::Detached, _) if is_f08 || self.takes_c_ptr => POINTER,
            (Role::Attribute | Role::State | Role::Pointer, _) | (_, "Aint") => ADDRESS,
            (Role::Logical, _) => "logical(MPI_INTEGER_KIND)",
            (_, "void") => "",
            (_, "char") => "character(len=*)",
            (_, "Count") => "integer(MPI_COUNT_KIND)",
            (_, "Offset") => "integer(MPI_OFFSET_KIND)",
            (_, "F08_status") => "type(MPI_Status)",
            _ if parameter.ctype.is_callback() && is_f08 => return format!("procedure(MPI_{base})"),
            _ if parameter.ctype.is_callback() => "external",
            _ if is_f08 && handle_types().chain(["Status"]).any(|it| it == base) => {
                return format!("type(MPI_{base})");
            }
            _ => INTEGER,
        }
        .into()
    }

    fn bounds(&self, parameter: &Parameter) -> Option<String> {
        let is_f08 = self.binding == Binding::F08;
        let bounds = match (parameter.ctype.base(), parameter.bounds) {
            _ if parameter.is_buffer() && is_f08 => return (!self.is_callback()).then(|| "..".into()),
            ("char", _) if parameter.ctype.depth() == 1 => return None,
            ("Status", None) if !is_f08 => "MPI_STATUS_SIZE",
            ("Status", Some(_)) if !is_f08 => "MPI_STATUS_SIZE,*",
            (_, None) => return None,
            (_, Some("STATUS_SIZE")) => "MPI_STATUS_SIZE",
            (_, Some("peers" | "sources" | "destinations")) => "*",
            // Only the root's `count` means anything.
            (_, Some("count")) if self.parameters().any(|it| it.name == "root") => "*",
            (_, Some(bounds)) if is_f08 || bounds.contains(',') => bounds,
            (_, Some(_)) => "*",
        };
        Some(bounds.into())
    }
}

/// A result that may be a sentinel has none, since the compiler could take the sentinel to be overwritten.
fn intent(parameter: &Parameter) -> Option<&'static str> {
    let may_be_ignored =
        parameter.ctype.base() == "Status" || matches!(parameter.role, Role::Errcodes | Role::Weights);
    match parameter.direction {
        _ if parameter.ctype.is_callback() => None,
        Direction::In => Some("intent(in)"),
        _ if parameter.is_buffer() => None,
        Direction::Out if may_be_ignored => None,
        Direction::Out => Some("intent(out)"),
        Direction::InOut => Some("intent(inout)"),
    }
}
