//! Generates the Fortran library: its procedures, sentinels and predefined callbacks.

use std::collections::BTreeMap;

use super::body::{body, c_type, signature};
use super::constants::{in_c, keys, predefined_callbacks};
use super::interface::{Sentinel, blocks, module_symbol, sentinels, spellings, symbols};
use super::module_symbols::module_symbols;
use super::sizeof::sizeof_symbols;
use super::{Binding, Procedure, handle_types, procedures};
use crate::parameter::Role;
use crate::{Abi, Call, Parameter, Value, constants, exported_calls};

/// Rust source that exports every symbol of the Fortran library for `abi`. It needs the crate `halyard_fortran`.
pub fn exports(abi: Abi) -> String {
    let all = [Binding::F90, Binding::F08].map(|binding| procedures(abi, binding)).concat();
    let imports: String =
        exported_calls(abi).iter().filter(|call| is_called(call, &all)).map(|it| import(it, abi)).collect();
    let procedures: String = all.iter().map(|it| procedure(it, abi)).collect();
    let handles: String = handle_types().map(|handle| handle_type(handle, abi)).collect();
    format!(
        "#[allow(non_camel_case_types, non_snake_case, non_upper_case_globals, unused, unsafe_op_in_unsafe_fn, clippy::all)]
#[allow(clippy::undocumented_unsafe_blocks)]
mod exports {{
use std::ffi::c_int;
use halyard_fortran::{{*, descriptor::Descriptor, handles::{{Handles, OneHandle}}, sections::{{Compact, Typed}}}};
unsafe extern \"C\" {{ static HALYARD_SECTIONS: usize;\n{imports}}}
{handles}{}{}{}{procedures}{}{}{}}}\n",
        library(abi),
        // Open MPI's are in the C library.
        if abi == Abi::OpenMpi { String::new() } else { sentinel_exports(abi) },
        on_load(abi),
        fortran_only(),
        sizeof_symbols(abi),
        module_symbols(abi),
    )
}

/// Rust source that defines the sentinels, with their sizes in `abi`.
pub fn sentinel_exports(abi: Abi) -> String {
    let of_blocks = blocks(sentinels(abi)).flat_map(|block| {
        let size: i64 = block.iter().map(|it| it.size(abi)).sum();
        block_symbols(block[0].block).map(|symbol| (symbol, size))
    });
    let definitions = sentinels(abi).iter().map(|it| (it.f08_symbol(abi), it.size(abi))).chain(of_blocks);
    // Compilers take such variables to be aligned for their widest vectors. An aligned type would also grow, and
    // the loader checks the size, so the alignment is that of a section.
    let define = |(symbol, size): (String, i64)| {
        let section = format!(".bss.{symbol}");
        let variable =
            format!("#[unsafe(link_section = \"{section}\")] static mut IT: [u8; {size}] = [0; _];");
        let align = format!(".pushsection {section}, \"aw\", %nobits\n.balign 64\n.popsection");
        format!("std::arch::global_asm!({align:?});\n{}", item(&symbol, &variable))
    };
    BTreeMap::from_iter(definitions).into_iter().map(define).collect()
}

/// An exported `definition`, whose name in Rust need not be unique.
pub(super) fn item(symbol: &str, definition: &str) -> String {
    format!("const _: () = {{ #[unsafe(export_name = \"{symbol}\")] {definition} }};\n")
}

/// An exported subroutine whose `count` arguments are the array `arguments` in `body`.
pub(super) fn subroutine(symbols: impl IntoIterator<Item = String>, count: usize, body: &str) -> String {
    function(symbols, count, "()", body)
}

/// The same, with a `result`.
pub(super) fn function(
    symbols: impl IntoIterator<Item = String>,
    count: usize,
    result: &str,
    body: &str,
) -> String {
    let names: Vec<_> = (0..count).map(|index| format!("a{index}")).collect();
    let list: String = names.iter().map(|name| format!("{name}: Ref, ")).collect();
    let arguments = format!("let arguments: [Ref; {count}] = [{}];", names.join(", "));
    let definition = format!("unsafe extern \"C\" fn it({list}) -> {result} {{ {arguments} {body} }}");
    symbols.into_iter().map(|symbol| item(&symbol, &definition)).collect()
}

/// The `halyard_fortran::sentinels::Sentinel` for `mpi_f08`.
pub(super) fn f08_sentinel(sentinel: Sentinel, abi: Abi) -> String {
    format!("(c\"{}\", 0, {})", sentinel.f08_symbol(abi), in_c(abi, sentinel.name))
}

/// A second underscore goes only on names that have one.
fn block_symbols(block: &str) -> [String; 3] {
    let [usual, _, bare, upper] = spellings(block);
    [usual, bare, upper]
}

fn is_called(call: &Call, procedures: &[Procedure]) -> bool {
    procedures.iter().any(|it| it.call.name == call.name)
}

fn import(call: &Call, abi: Abi) -> String {
    let mut list: Vec<_> = call.parameters.iter().map(|it| format!("_: {}", c_type(it))).collect();
    list.extend(call.variadic.then(|| "...".into()));
    let result = call.returns.map_or("c_int".into(), |it| it.in_export());
    let symbols = call.fortran_twin(abi).map_or(call.symbols(), |twin| vec![twin]);
    symbols.iter().map(|symbol| format!("fn {symbol}({}) -> {result};\n", list.join(", "))).collect()
}

/// C's type for a `handle`. Only the C library knows the addresses that stand for Open MPI's.
fn handle_type(handle: &str, abi: Abi) -> String {
    let calls = format!("PMPI_{}", handle.replace("Datatype", "Type"));
    match abi {
        Abi::Mpich if handle != "File" => format!("type MPI_{handle} = c_int;\n"),
        Abi::Mpich | Abi::Standard => format!("type MPI_{handle} = usize;\n"),
        Abi::OpenMpi => format!(
            "#[derive(Clone, Copy)] #[repr(transparent)] struct MPI_{handle}(usize);
unsafe extern \"C\" {{ safe fn {calls}_f2c(_: c_int) -> MPI_{handle}; safe fn {calls}_c2f(_: MPI_{handle}) -> c_int; }}
impl handles::Handle for MPI_{handle} {{
    const IS_INTEGER: bool = false;
    fn from_fortran(handle: c_int) -> Self {{ {calls}_f2c(handle) }}
    fn to_fortran(self) -> c_int {{ {calls}_c2f(self) }}
}}\n"
        ),
    }
}

/// What the bodies know of the C library.
fn library(abi: Abi) -> String {
    let constant = |name| in_c(abi, name);
    let keys: String = keys(abi).iter().map(|(fortran, c)| format!("{fortran} => {c}, ")).collect();
    format!(
        "struct C;
impl sections::Library for C {{
    type Datatype = MPI_Datatype;
    const TYPE_SIZE: unsafe extern \"C\" fn(MPI_Datatype, Ref) -> c_int = PMPI_Type_size_x;
    fn sections() -> &'static SectionCalls {{ unsafe {{ &*(&raw const HALYARD_SECTIONS).cast() }} }}
}}
const QUERIES: peers::Queries<MPI_Comm> = peers::Queries {{
    comm_rank: PMPI_Comm_rank, comm_size: PMPI_Comm_size, comm_remote_size: PMPI_Comm_remote_size,
    comm_test_inter: PMPI_Comm_test_inter, topo_test: PMPI_Topo_test, cartdim_get: PMPI_Cartdim_get,
    graph_neighbors_count: PMPI_Graph_neighbors_count, dist_graph_neighbors_count: PMPI_Dist_graph_neighbors_count,
    cart: {}, graph: {}, dist_graph: {},
}};
const IN_PLACE: isize = {};
const UNDEFINED: c_int = {};
fn key_to_c(key: c_int) -> c_int {{ match key {{ {keys}_ => key }} }}
",
        constant("CART"),
        constant("GRAPH"),
        constant("DIST_GRAPH"),
        constant("IN_PLACE"),
        constant("UNDEFINED"),
    )
}

/// Finds the sentinels as the library is loaded, since MPI may be started from C.
fn on_load(abi: Abi) -> String {
    let mut list: Vec<_> = sentinels(abi).iter().map(|&it| f08_sentinel(it, abi)).collect();
    for sentinel in sentinels(abi) {
        let (offset, constant) = (sentinel.offset(abi), in_c(abi, sentinel.name));
        list.extend(
            block_symbols(sentinel.block).map(|symbol| format!("(c\"{symbol}\", {offset}, {constant})")),
        );
    }
    let no_conversion = predefined_callbacks().filter(|it| it.name.contains("CONVERSION"));
    list.extend(
        no_conversion.flat_map(|it| callback_symbols(&it.name)).map(|it| format!("(c\"{it}\", 0, 0)")),
    );

    let variables = constants().into_iter().filter(|it| matches!(it.value(abi), Some(Value::Variable(_))));
    let publish = variables.map(|variable| {
        let (binding, name) = variable.name["MPI_".len()..].split_once('_').unwrap_or_default();
        let sentinel = Sentinel::named(abi, name).expect("it points at a sentinel");
        let (symbol, offset) = match binding {
            "F08" => (sentinel.f08_symbol(abi), 0),
            _ => (format!("{}_", sentinel.block), sentinel.offset(abi)),
        };
        format!("sentinels::publish(c\"{}\", c\"{symbol}\", {offset});\n", variable.name)
    });
    format!(
        "#[used]\n#[unsafe(link_section = \".init_array\")]\nstatic ON_LOAD: unsafe extern \"C\" fn() = on_load;
unsafe extern \"C\" fn on_load() {{\nsentinels::learn(&[{}]);\n{}}}\n",
        list.join(", "),
        publish.collect::<String>()
    )
}

fn procedure(procedure: &Procedure, abi: Abi) -> String {
    // A procedure without descriptors is passed the same in both bindings.
    let call = procedure.call.clone();
    let f90 = Procedure { binding: Binding::F90, takes_c_ptr: false, has_descriptors: false, call };
    let differs = |it: &Parameter| it.is_buffer() && procedure.has_descriptors || it.role == Role::Detached;
    let is_same = !procedure.parameters().any(differs) && !procedure.call.name.ends_with("_c");
    let served = if is_same { &f90 } else { procedure };
    let (name, (signature, names)) = (format!("serve_{}", served.specific_name()), signature(served));
    let mut text = String::new();
    if served.specific_name() == procedure.specific_name() {
        text += &format!(
            "unsafe extern \"C\" fn {name}<const PROFILING: bool>{signature} {{ {} }}\n",
            body(served, abi)
        );
    }
    for is_profiling in [false, true] {
        let jump = format!("unsafe extern \"C\" fn it{signature} {{ {name}::<{is_profiling}>({names}) }}");
        text.extend(symbols(procedure, is_profiling).iter().map(|symbol| item(symbol, &jump)));
    }
    text
}

/// The symbols of a predefined callback: as an external procedure, and in `mpi_f08`.
fn callback_symbols(name: &str) -> Vec<String> {
    let external = spellings(name).into_iter().chain(spellings(&format!("P{name}")));
    external.chain([module_symbol("mpi_f08_callbacks", &name.to_lowercase())]).collect()
}

/// The procedures that have no C call.
fn fortran_only() -> String {
    let mut text = String::new();
    for callback in predefined_callbacks() {
        let (count, body) = match &callback.name["MPI_".len()..] {
            "DUP_FN" => (7, "procedures::dup_fn::<c_int>(arguments)"),
            name if name.ends_with("DUP_FN") => (7, "procedures::dup_fn::<i64>(arguments)"),
            name if name.ends_with("COPY_FN") => (7, "procedures::null_copy_fn(arguments)"),
            name if name.ends_with("DELETE_FN") => (5, "conclude(arguments[4], 0)"),
            // It is a sentinel, and to call it is an error. No other function is alike, to share its address.
            _ => (7, "conclude(arguments[6], -1)"),
        };
        text += &subroutine(callback_symbols(&callback.name), count, body);
    }
    // They only keep the compiler from moving accesses past them. MPICH's programs call the last two to find the
    // sentinels.
    let empty = [
        "MPI_F_sync_reg",
        "PMPI_F_sync_reg",
        "MPI_F_sync_reg_f08",
        "PMPI_F_sync_reg_f08",
        "MPI_F_sync_reg_f08ts",
        "PMPIR_F_sync_reg_f08ts",
        "mpirinitf",
        "mpirinitc",
    ];
    text + &subroutine(empty.into_iter().flat_map(spellings), 0, "")
}
