//! Generates the Rust function that serves one procedure. For `MPI_Recv` in `mpif.h` that comes to:
//!
//! ```text
//! unsafe extern "C" fn f90_MPI_Recv<const PROFILING: bool>(buf: Ref, count: Ref, ..., status: Ref, ierror: Ref) {
//!     let call = if PROFILING { PMPI_Recv } else { MPI_Recv };
//!     let code = call(sentinels::to_c(buf), read(count), ..., sentinels::to_c(status));
//!     conclude(ierror, code)
//! }
//! ```
//!
//! So a profiler that replaces the C calls sees Fortran's too, and one that replaces both sees each call once.

use super::interface::Sentinel;
use super::{Binding, Procedure, handle_types};
use crate::parameter::{Direction, Role};
use crate::{Abi, Call, Parameter};

/// What one argument needs: statements before the C call, its expression in the call, and statements after.
#[derive(Default)]
struct Conversion {
    before: String,
    argument: String,
    after: String,
}

impl From<String> for Conversion {
    fn from(argument: String) -> Self {
        Self { argument, ..Self::default() }
    }
}

/// The parameters and result of the function, in Rust, and the names of its parameters.
pub(super) fn signature(procedure: &Procedure) -> (String, String) {
    let mut list: Vec<_> = procedure.dummies().iter().map(|it| (it.name.to_owned(), "Ref")).collect();
    let strings = procedure.parameters().filter(|it| it.ctype.base() == "char");
    list.extend(strings.map(|it| (format!("{}_chars", it.name), "text::Length")));
    let result = procedure
        .result()
        .and(procedure.call.returns)
        .map_or(String::new(), |it| format!(" -> {}", it.in_export()));
    let (names, typed): (Vec<_>, Vec<_>) =
        list.into_iter().map(|(name, rust_type)| (name.clone(), format!("{name}: {rust_type}"))).unzip();
    (format!("({}){result}", typed.join(", ")), names.join(", "))
}

/// The statements of the function.
pub(super) fn body(procedure: &Procedure, abi: Abi) -> String {
    let call = &procedure.call;
    let callee =
        call.fortran_twin(abi).unwrap_or(format!("(if PROFILING {{ P{0} }} else {{ {0} }})", call.name));
    let context =
        Context { call, binding: procedure.binding, has_descriptors: procedure.has_descriptors, abi };
    let conversions: Vec<_> = (0..call.parameters.len()).map(|index| context.convert(index)).collect();
    let all = |part: fn(&Conversion) -> &str, between| {
        conversions.iter().map(part).collect::<Vec<_>>().join(between)
    };
    let (before, arguments) = (all(|it| &it.before, ""), all(|it| &it.argument, ", "));
    // In reverse, so that a request is set before a buffer is left to it.
    let after: String = conversions.iter().rev().map(|it| it.after.as_str()).collect();
    let owner = call.owner().filter(|it| it.ctype.0 != "Errhandler");
    let owner = owner.map_or("Nobody".into(), |it| format!("{}(read({}))", it.ctype.0, it.name));
    let site = format!("let site = || Site {{ call: &\"{}\", owner: Owner::{owner} }};", call.name);
    match (procedure.has_ierror(), call.returns) {
        (true, _) => format!(
            "let code = 'call: {{ {site}{before} let code = {callee}({arguments}); {after} code }}; conclude(ierror, code)"
        ),
        (false, Some(_)) => format!("{callee}({arguments})"),
        (false, None) => format!("{callee}({arguments});"),
    }
}

/// The Rust type that the C function takes for `parameter`.
pub(super) fn c_type(parameter: &Parameter) -> String {
    match parameter.ctype.0 {
        _ if parameter.ctype.depth() > 0 => "Ref".into(),
        "Aint" | "Count" | "Offset" => "i64".into(),
        "int" => "c_int".into(),
        handle => format!("MPI_{handle}"),
    }
}

struct Context<'a> {
    call: &'a Call,
    binding: Binding,
    has_descriptors: bool,
    abi: Abi,
}

impl Context<'_> {
    fn convert(&self, index: usize) -> Conversion {
        let parameter = &self.call.parameters[index];
        let (name, base, is_value) = (parameter.name, parameter.ctype.base(), parameter.ctype.depth() == 0);
        if let Some(buffer) = self.overlaid_by(index) {
            let part = if base == "Datatype" { "datatype" } else { "count as _" };
            return format!("{buffer}.{part}").into();
        }
        match parameter.role {
            Role::COnly => "std::mem::zeroed()".to_owned().into(),
            _ if parameter.is_buffer() && self.has_descriptors => self.buffer(index),
            Role::Attribute | Role::State => name.to_owned().into(),
            Role::Detached => self.detached(name),
            Role::Index | Role::Length => self.counted_differently(parameter),
            _ if parameter.is_narrow => self.narrow(parameter),
            _ if base == "char" => self.text(parameter),
            _ if handle_types().any(|it| it == base) => self.handles(parameter),
            Role::Key => format!("key_to_c(read({name}))").into(),
            _ if is_value => format!("read({name})").into(),
            Role::Weights | Role::Errcodes => format!("sentinels::to_c({name})").into(),
            _ if parameter.is_buffer()
                || parameter.ctype.is_callback()
                || base.to_lowercase().ends_with("status") =>
            {
                format!("sentinels::to_c({name})").into()
            }
            _ => name.to_owned().into(),
        }
    }

    fn find(&self, name: &str) -> Option<&Parameter> {
        self.call.parameters.iter().find(|it| it.name == name)
    }

    /// An `i64` expression for the integer argument `name`.
    fn integer(&self, name: &str) -> String {
        let parameter = self.find(name).unwrap_or_else(|| panic!("{} has no {name}", self.call.name));
        let is_int = parameter.ctype.base() == "int";
        if is_int { format!("i64::from(read::<c_int>({name}))") } else { format!("read::<i64>({name})") }
    }

    /// An expression for how many elements of the array the call reads or writes.
    fn length(&self, array: &Parameter) -> String {
        let length = match array.bounds.map(|bounds| bounds.trim_end_matches(",*")) {
            None => return "1".into(),
            Some("peers") if array.name == "sendtypes" => {
                let start = if self.has_descriptors { "sendbuf.base" } else { "sentinels::to_c(sendbuf)" };
                format!("if {start} as isize == IN_PLACE {{ 0 }} else {{ QUERIES.peers(comm) }}")
            }
            Some(query @ ("peers" | "sources" | "destinations")) => format!("QUERIES.{query}(comm)"),
            Some(constant) if constant.starts_with("MAX_") => {
                super::constants::in_c(self.abi, constant).to_string()
            }
            Some(count) => self.integer(count),
        };
        match self.find("root") {
            Some(_) => format!("if QUERIES.is_root(comm, root) {{ {length} }} else {{ 0 }}"),
            None => length,
        }
    }

    /// The count and datatype that belong to the buffer at `index` alone, if it has such.
    fn layout_of(&self, index: usize) -> Option<[usize; 2]> {
        let (buffer, rest) = self.call.parameters[index..].split_first()?;
        let count = index + if rest.first()?.name == "partitions" { 2 } else { 1 };
        let [number, datatype, ..] = self.call.parameters.get(count..)? else { return None };
        // The buffers of a collective have a block for each rank, or share the datatype, or are ignored.
        let is_shared =
            ["sendbuf", "recvbuf", "inoutbuf"].contains(&buffer.name) && self.find("dest").is_none();
        let is_own = buffer.is_buffer() && number.name.ends_with("count") && datatype.ctype.0 == "Datatype";
        (self.has_descriptors && is_own && !is_shared).then_some([count, count + 1])
    }

    /// The buffer that supplies the count or datatype at `index`.
    fn overlaid_by(&self, index: usize) -> Option<&str> {
        let buffer =
            (0..index).find(|&buffer| self.layout_of(buffer).is_some_and(|it| it.contains(&index)))?;
        Some(self.call.parameters[buffer].name)
    }

    fn buffer(&self, index: usize) -> Conversion {
        let parameter = &self.call.parameters[index];
        let name = parameter.name;
        let made = |value: String, argument: String| Conversion {
            before: format!(
                "let mut {name} = match {value} {{ Ok(it) => it, Err(code) => break 'call code }};"
            ),
            argument,
            after: String::new(),
        };
        let run = |len: &str| made(format!("sections::run::<C>({name}, || {len}, site)"), name.into());
        match (parameter.role, self.layout_of(index)) {
            (Role::Address, _) => format!("Descriptor::new({name}).base()").into(),
            (Role::Memory, _) => run(&self.integer("size")),
            (Role::Element, _) => run("sections::size_of::<C>(datatype)"),
            (_, Some(layout)) => {
                let [count, datatype] = layout.map(|index| self.call.parameters[index].name);
                let partitions = if self.find("partitions").is_some() { "read(partitions)" } else { "1" };
                let count = self.integer(count);
                made(
                    format!("Typed::<C>::new({name}, {partitions}, {count}, {datatype}, site)"),
                    format!("{name}.base"),
                )
            }
            (_, None) => {
                let (is_written, request) = (parameter.direction != Direction::In, self.call.new_request());
                assert!(
                    request.is_some() || !parameter.is_asynchronous,
                    "{name} of {} outlives its copy",
                    self.call.name
                );
                let staged = format!("Compact::<C>::new({name}, {is_written}, site)");
                let after = request.map(|_| format!("{name}.leave_to(request, code);"));
                Conversion { after: after.unwrap_or_default(), ..made(staged, format!("{name}.base")) }
            }
        }
    }

    /// Only `mpi_f08` has a type for the address. The others pass an array, which must stay as it is.
    fn detached(&self, name: &str) -> Conversion {
        if self.binding == Binding::F90 {
            return "std::ptr::from_mut(&mut 0_usize).cast()".to_owned().into();
        }
        let after = Sentinel::named(self.abi, "BUFFER_AUTOMATIC").map(|automatic| {
            let automatic = super::exports::f08_sentinel(automatic, self.abi);
            format!("if code == 0 {{ sentinels::to_fortran({name}, {automatic}); }}")
        });
        Conversion { after: after.unwrap_or_default(), ..name.to_owned().into() }
    }

    fn counted_differently(&self, &Parameter { name, role, bounds, .. }: &Parameter) -> Conversion {
        let (preset, after) = match (role, bounds) {
            (Role::Length, _) => (
                format!("integers::adjust_length({name}, 1)"),
                format!("integers::adjust_length({name}, -1);"),
            ),
            // A call that fails may set nothing.
            (_, None) => {
                (format!("write({name}, UNDEFINED)"), format!("integers::count_from_one({name}, 1);"))
            }
            (_, Some(_)) => (
                "write(outcount, UNDEFINED)".into(),
                format!("integers::count_from_one({name}, read(outcount));"),
            ),
        };
        // After the count is read, which may be in the same variable.
        Conversion { before: String::new(), argument: format!("{{ {preset}; {name} }}"), after }
    }

    fn narrow(&self, parameter: &Parameter) -> Conversion {
        let name = parameter.name;
        match parameter.direction {
            Direction::In if parameter.bounds.is_none() => format!("read::<c_int>({name}).into()").into(),
            Direction::In => {
                format!("integers::widen({name}, {}).as_mut_ptr().cast()", self.length(parameter)).into()
            }
            _ => {
                // Programs subtract such addresses, which works on their low halves.
                let narrowed =
                    if name == "address" { "wide as c_int" } else { "wide.try_into().unwrap_or(UNDEFINED)" };
                let after = format!("write::<c_int>({name}, {narrowed});");
                Conversion {
                    before: "let mut wide = 0_i64;".into(),
                    argument: "(&raw mut wide).cast()".into(),
                    after,
                }
            }
        }
    }

    fn text(&self, parameter: &Parameter) -> Conversion {
        let name = parameter.name;
        let (given, array) = (format!("{name}, {name}_chars"), format!("sentinels::to_c({name})"));
        match (parameter.ctype.depth(), parameter.direction) {
            (1, Direction::In) => {
                format!("text::to_c({given}, {}).as_mut_ptr().cast()", parameter.role == Role::Indented)
                    .into()
            }
            (1, _) => Conversion {
                before: format!("let mut room = text::Room::new({});", self.length(parameter)),
                argument: "room.for_c()".into(),
                after: format!("room.write_back({given});"),
            },
            (2, _) if parameter.bounds == Some("*") => {
                let array =
                    format!("if QUERIES.is_root(comm, root) {{ {array} }} else {{ std::ptr::null_mut() }}");
                format!("text::until_blank({array}, {name}_chars, 1).for_c()").into()
            }
            (2, _) => format!("text::counted({given}, {}).for_c()", self.length(parameter)).into(),
            _ => format!("text::rows({array}, {name}_chars, {}).for_c()", self.length(parameter)).into(),
        }
    }

    fn handles(&self, parameter: &Parameter) -> Conversion {
        let (name, handle) = (parameter.name, parameter.ctype.base());
        if parameter.ctype.depth() == 0 {
            return format!("handles::to_c({name})").into();
        }
        let is_written = parameter.direction != Direction::In;
        let converted = match parameter.bounds {
            None if parameter.direction == Direction::Out => {
                format!("OneHandle::<MPI_{handle}>::output({name})")
            }
            None => format!("OneHandle::<MPI_{handle}>::new({name})"),
            Some(_) => format!("Handles::<MPI_{handle}>::new({name}, || {})", self.length(parameter)),
        };
        Conversion {
            before: format!("let mut {name}_c = {converted};"),
            argument: format!("{name}_c.for_c()"),
            after: if is_written { format!("{name}_c.write_back();") } else { String::new() },
        }
    }
}
