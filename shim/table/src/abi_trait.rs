//! Generates the shim's `Abi` trait, whose associated constants are the table's, and its implementations.

use crate::ctype::handle_types;
use crate::{Abi, Constant, constants, objects};

/// One associated constant: its documentation, name, type, and value in each ABI.
struct Item {
    about: String,
    name: String,
    rust_type: String,
    values: [String; Abi::ALL.len()],
}

/// Rust source for the trait `Abi` and an implementation for each [`Abi`].
pub fn abi_trait() -> String {
    let constants = constants();
    let mut items: Vec<_> = constants.iter().map(item).collect();
    items.push(list("DATATYPES", "u32", &constants, |it| {
        it.ctype.0 == "Datatype" && !it.name.ends_with("NULL")
    }));
    items.push(list("OPS", "u32", &constants, |it| it.ctype.0 == "Op" && !it.name.ends_with("NULL")));
    items.push(list("ERROR_CLASSES", "c_int", &constants, |it| it.name.contains("_ERR_")));
    items.extend(handle_types().map(|handle| Item {
        about: format!("The objects behind each predefined `MPI_{handle}`, if it is an address."),
        name: format!("{}_OBJECTS", handle.to_uppercase()),
        rust_type: "&'static [*const u32]".into(),
        values: Abi::ALL.map(|abi| objects::addresses(abi, handle)),
    }));
    items.push(Item {
        about: "The version of the standard that it reports.".into(),
        name: "MPI_VERSION".into(),
        rust_type: "(c_int, c_int)".into(),
        values: Abi::ALL.map(|abi| format!("{:?}", abi.mpi_version())),
    });

    let mut text =
        String::from("/// A binary interface: its layouts, and MPI's constants without the prefix.\n");
    text += "pub trait Abi: Layout {\n";
    for Item { about, name, rust_type, .. } in &items {
        text += &format!("    /// {about}\n    const {name}: {rust_type};\n");
    }
    for abi in Abi::ALL {
        text += &format!("}}\nimpl Abi for {abi:?} {{\n");
        for Item { name, rust_type, values, .. } in &items {
            text += &format!("    const {name}: {rust_type} = {};\n", values[abi as usize]);
        }
    }
    text + "}\n"
}

fn item(constant: &Constant) -> Item {
    let rust_type = match constant.ctype.0 {
        "int" => "c_int",
        "Offset" => "i64",
        "File" => "u32",
        _ if constant.ctype.is_handle() => "u32",
        _address => "isize",
    };
    let numbers = Abi::ALL.map(|abi| constant.number(abi));
    let (rust_type, values) = match numbers.contains(&None) {
        false => (rust_type.into(), numbers.map(|number| number.unwrap_or_default().to_string())),
        true => (format!("Option<{rust_type}>"), numbers.map(|number| format!("{number:?}"))),
    };
    let short = constant.name.split_once('_').map_or("", |(_prefix, short)| short);
    let name = short.strip_prefix('2').map_or(short.into(), |rest| format!("TWO_{rest}"));
    Item { about: format!("`{}`", constant.name), name, rust_type, values }
}

fn list(name: &str, rust_type: &str, constants: &[Constant], belongs: fn(&Constant) -> bool) -> Item {
    let values = Abi::ALL.map(|abi| {
        let members = constants.iter().filter(|it| belongs(it));
        format!("&{:?}", members.filter_map(|it| Some((&it.name, it.number(abi)?))).collect::<Vec<_>>())
    });
    let rust_type = format!("&'static [(&'static str, {rust_type})]");
    Item { about: "Full names and values.".into(), name: name.into(), rust_type, values }
}
