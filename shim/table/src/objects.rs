//! Generates the objects whose addresses are Open MPI's predefined handles.
//!
//! A program may have the loader copy such an object into its own data, and that copy's address is then the handle.
//! So an object has the size that Open MPI's has, and carries the handle's number in its first bytes.

use std::collections::BTreeMap;

use crate::{Abi, Value, constants};

/// The symbols of the objects of one type of `handle`, by their numbers.
fn symbols(abi: Abi, handle: &str) -> BTreeMap<i64, &'static str> {
    let objects =
        constants().into_iter().filter(|it| it.ctype.0 == handle).filter_map(|it| match it.value(abi)? {
            Value::Object(symbol, number) => Some((number, symbol)),
            _ => None,
        });
    objects.collect()
}

/// In bytes.
fn size(handle: &str) -> usize {
    match handle {
        "Group" | "Info" | "Message" | "Request" => 256,
        "Comm" | "Datatype" | "Session" | "Win" => 512,
        "Errhandler" => 1024,
        "File" => 1536,
        "Op" => 2048,
        _ => panic!("{handle} is no type of handle"),
    }
}

/// Rust source that exports them.
pub(crate) fn definitions(abi: Abi, handle: &str) -> String {
    let object = format!("halyard_shim::ExportedObject<{}>", size(handle) / 4);
    let define = |(number, symbol)| {
        format!("#[unsafe(no_mangle)]\nstatic {symbol}: {object} = <{object}>::new({number});\n")
    };
    symbols(abi, handle).into_iter().map(define).collect()
}

/// A Rust expression for a slice of their addresses, indexed by number.
pub(crate) fn addresses(abi: Abi, handle: &str) -> String {
    let symbols = symbols(abi, handle);
    assert!(symbols.keys().copied().eq(0..symbols.len() as i64), "the numbers of {handle} have a gap");
    let address =
        |symbol| format!("{{ unsafe extern \"C\" {{ static {symbol}: u32; }} &raw const {symbol} }}, ");
    format!("&[{}]", symbols.values().map(address).collect::<String>())
}
