//! Reads the tables of calls.

use crate::parameter::{Direction, Role};
use crate::{Abi, CType, Parameter, c_name, rows};

const FAMILIES: &[&str] = &[
    include_str!("../calls/environment.txt"),
    include_str!("../calls/errors.txt"),
    include_str!("../calls/info.txt"),
    include_str!("../calls/sessions.txt"),
    include_str!("../calls/groups.txt"),
    include_str!("../calls/communicators.txt"),
    include_str!("../calls/attributes.txt"),
    include_str!("../calls/topology.txt"),
    include_str!("../calls/point_to_point.txt"),
    include_str!("../calls/requests.txt"),
    include_str!("../calls/status.txt"),
    include_str!("../calls/partitioned.txt"),
    include_str!("../calls/memory.txt"),
    include_str!("../calls/datatypes.txt"),
    include_str!("../calls/operations.txt"),
    include_str!("../calls/collectives.txt"),
    include_str!("../calls/collectives_nonblocking.txt"),
    include_str!("../calls/collectives_persistent.txt"),
    include_str!("../calls/neighbourhood.txt"),
    include_str!("../calls/one_sided.txt"),
    include_str!("../calls/processes.txt"),
    include_str!("../calls/faults.txt"),
    include_str!("../calls/handles.txt"),
    include_str!("../calls/tools.txt"),
    include_str!("../calls/files.txt"),
    include_str!("../calls/gpus.txt"),
    include_str!("../calls/open_mpi.txt"),
];

/// How far a call is supported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// It does its job.
    Works,
    /// It is exported, and raises `MPI_ERR_UNSUPPORTED_OPERATION`.
    Refuses,
    /// It is not exported.
    Absent,
}

/// One C function. A large-count twin is a call of its own.
#[derive(Clone, Debug)]
pub struct Call {
    /// The full name, such as `MPI_Send_c`.
    pub name: String,
    /// The title of its table.
    pub family: &'static str,
    /// Whether it works.
    pub support: Support,
    /// Its fixed parameters.
    pub parameters: Vec<Parameter>,
    pub(crate) variadic: bool,
    /// `None` for an error code that goes through an error handler.
    pub(crate) returns: Option<CType>,
    pub(crate) anytime: bool,
    /// The send mode that its function takes after the call's own arguments.
    pub(crate) mode: Option<&'static str>,
    pub(crate) is_c_only: bool,
    pub(crate) is_in_f08: bool,
    pub(crate) function: String,
    /// The interfaces that have it.
    pub(crate) abis: &'static [Abi],
    has_mpix_name: bool,
}

impl Call {
    /// The name and, for all but helpers such as the one behind `MPI_DUP_FN`, the profiling name.
    pub fn symbols(&self) -> Vec<String> {
        let profiled = (self.name.starts_with("MPI_") || self.name.starts_with("MPIX_"))
            .then(|| format!("P{}", self.name));
        [self.name.clone()].into_iter().chain(profiled).collect()
    }

    /// The C declaration under the name `symbol`, without a semicolon.
    pub fn prototype(&self, symbol: &str) -> String {
        let mut list: Vec<_> = self.parameters.iter().map(|it| it.ctype.declare(it.name)).collect();
        list.extend(self.variadic.then(|| "...".into()));
        let list = if list.is_empty() { "void".into() } else { list.join(", ") };
        format!("{} {symbol}({list})", self.returns.unwrap_or(CType("int")).declare(""))
    }

    /// Attributes and callbacks remember their language, so a call that has either gets a twin for the Fortran
    /// library to call. This is its name.
    pub fn fortran_twin(&self, abi: Abi) -> Option<String> {
        // Elsewhere a handle starts with its Fortran form, so a callback that takes only its address needs none.
        let has_callback = abi == Abi::OpenMpi && self.parameters.iter().any(|it| it.ctype.is_callback());
        let is_bound = self.support == Support::Works && !self.is_c_only;
        (is_bound && (self.has_value_of_a_language() || has_callback))
            .then(|| self.name.replacen("MPI", "halyard_fortran", 1))
    }

    /// Whether it has an attribute or a callback's state.
    pub(crate) fn has_value_of_a_language(&self) -> bool {
        self.parameters.iter().any(|it| matches!(it.role, Role::Attribute | Role::State))
    }

    /// The parameter that gets the request which the call makes.
    pub(crate) fn new_request(&self) -> Option<&Parameter> {
        self.parameters.iter().find(|it| it.ctype.0 == "Request*" && it.direction == Direction::Out)
    }

    /// The parameter whose error handler takes the call's errors, if it is passed by value.
    pub(crate) fn owner(&self) -> Option<&Parameter> {
        let find = |object| self.parameters.iter().find(|it| it.ctype.0 == object);
        ["File", "Win", "Comm", "Session", "Errhandler"].into_iter().find_map(find)
    }
}

/// Every call, family by family.
pub fn calls() -> Vec<Call> {
    FAMILIES.iter().flat_map(|table| read(table)).collect()
}

/// The calls that the library for `abi` exports.
pub fn exported_calls(abi: Abi) -> Vec<Call> {
    let with_mpix_name = |call: Call| {
        let has_second = call.has_mpix_name && abi == Abi::OpenMpi;
        let second = has_second.then(|| Call { name: call.name.replacen("MPI", "MPIX", 1), ..call.clone() });
        [call].into_iter().chain(second)
    };
    let exported = calls().into_iter().filter(|it| it.support != Support::Absent && it.abis.contains(&abi));
    exported.flat_map(with_mpix_name).collect()
}

/// The types of the functions that programs hand to MPI.
pub fn callbacks() -> Vec<Call> {
    read(include_str!("../callbacks.txt"))
}

fn read(table: &'static str) -> Vec<Call> {
    let family = table.lines().next().unwrap_or_default().trim_start_matches("# ");
    let call = |line, large| parse(family, line, large).unwrap_or_else(|| panic!("malformed call: {line}"));
    let twin = |line: &'static str| line.contains('|').then(|| call(line, true));
    rows(table).flat_map(|line| [Some(call(line, false)), twin(line)]).flatten().collect()
}

fn parse(family: &'static str, line: &'static str, large: bool) -> Option<Call> {
    let (mark, rest) = line.split_once(' ')?;
    let (short, rest) = rest.split_once('(')?;
    let (list, rest) = rest.split_once(')')?;
    let fixed = list.split(", ").filter(|text| !["", "..."].contains(text));
    let mut call = Call {
        name: c_name(short) + if large { "_c" } else { "" },
        family,
        support: match mark {
            "+" => Support::Works,
            "-" if !large => Support::Refuses,
            "-" | "?" => Support::Absent,
            _ => return None,
        },
        parameters: fixed.map(|text| Parameter::parse(text, large)).collect::<Option<_>>()?,
        variadic: list.ends_with("..."),
        returns: None,
        anytime: false,
        mode: None,
        is_c_only: false,
        is_in_f08: true,
        function: short.trim_start_matches("MPIX_").trim_start_matches("MPIR_").to_lowercase(),
        // A program that finds a large-count call takes the library for MPI 4, which Open MPI's headers are not.
        abis: if large || short.ends_with("_c") { &Abi::WITH_HEADERS } else { &Abi::ALL },
        has_mpix_name: false,
    };
    let mut words = rest.split_whitespace();
    while let Some(word) = words.next() {
        match word {
            "->" => call.returns = Some(CType(words.next()?)),
            "anytime" => call.anytime = true,
            "mode" => call.mode = Some(words.next()?),
            "c_only" => call.is_c_only = true,
            "no_f08" => call.is_in_f08 = false,
            "open_mpi" => call.abis = &[Abi::OpenMpi],
            "no_open_mpi" => call.abis = &Abi::WITH_HEADERS,
            "mpix" => call.has_mpix_name = true,
            "=" => call.function = words.next()?.into(),
            _ => return None,
        }
    }
    if call.new_request().is_some() {
        let arrays = call.parameters.iter_mut().filter(|it| it.is_buffer() || it.bounds.is_some());
        arrays.for_each(|array| array.is_asynchronous = true);
    }
    Some(call)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_with_two_types_declares_a_twin_that_is_exported_only_if_it_works() {
        let [small, large] = &read("# Family\n- Send(count: int|Count, comm: Comm)")[..] else { panic!() };
        assert_eq!(small.prototype(&small.name), "int MPI_Send(int count, MPI_Comm comm)");
        assert_eq!(large.prototype(&large.name), "int MPI_Send_c(MPI_Count count, MPI_Comm comm)");
        assert_eq!((small.support, large.support), (Support::Refuses, Support::Absent));
        assert_eq!(large.function, "send");
    }

    #[test]
    fn grep_finds_the_function_of_every_call_in_the_shim() {
        fn source(path: &std::path::Path) -> String {
            match std::fs::read_dir(path) {
                Ok(entries) => entries.map(|entry| source(&entry.unwrap().path())).collect(),
                Err(_) => std::fs::read_to_string(path).unwrap(),
            }
        }
        let source = source(concat!(env!("CARGO_MANIFEST_DIR"), "/../src/calls").as_ref());
        let is_named = |name: &str| source.contains(&format!("`{name}`"));
        for Call { name, .. } in calls().into_iter().filter(|call| call.support == Support::Works) {
            let is_found = is_named(&name) || name.strip_suffix("_c").is_some_and(is_named);
            assert!(is_found, "name `{name}` in the comment above its function");
        }
    }
}
