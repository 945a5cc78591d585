//! Generates the items of the drop-in `mpi-sys`: what `mpi.h` declares for MPICH's ABI, in Rust.

use crate::call::callbacks;
use crate::ctype::HANDLES;
use crate::header::TOOL_HANDLES;
use crate::{Abi, CType, Call, Constant, MPI_VERSION, Value, constants, exported_calls};

/// Rust declarations of every type, constant and call. The crate itself declares the integer types and
/// `MPI_Status`.
pub fn bindings() -> String {
    let (version, subversion) = MPI_VERSION;
    let mut text =
        format!("pub const MPI_VERSION: u32 = {version};\npub const MPI_SUBVERSION: u32 = {subversion};\n");
    text.extend(HANDLES.map(|handle| {
        format!(
            "#[repr(transparent)]\n#[derive(Clone, Copy, Debug, PartialEq)]\npub struct MPI_{handle}(pub c_int);\n"
        )
    }));
    text.extend(TOOL_HANDLES.map(|handle| format!("pub type MPI_T_{handle} = *mut c_void;\n")));
    text.extend(callbacks().iter().map(|callback| {
        format!("pub type {} = Option<unsafe extern \"C\" fn{}>;\n", callback.name, signature(callback))
    }));
    text.extend(constants().iter().filter_map(constant));
    text.extend(exported_calls(Abi::Mpich).iter().map(function));
    text
}

fn function(call: &Call) -> String {
    let declare =
        |symbol: &String| format!("unsafe extern \"C\" {{ pub fn {symbol}{}; }}\n", signature(call));
    let mut text: String = call.symbols().iter().map(declare).collect();
    // Other MPIs may make macros of these, so the `mpi` crate knows them by a second name.
    let name = &call.name;
    let is_conversion = call.returns.is_some() && (name.ends_with("_c2f") || name.ends_with("_f2c"));
    if is_conversion || ["MPI_Wtime", "MPI_Wtick"].contains(&name.as_str()) {
        text += &format!("pub use self::{name} as RS{name};\n");
    }
    text
}

fn signature(call: &Call) -> String {
    let mut list: Vec<_> =
        call.parameters.iter().map(|it| format!("r#{}: {}", it.name, rust_type(it.ctype))).collect();
    list.extend(call.variadic.then(|| "...".into()));
    match call.returns.unwrap_or(CType("int")) {
        CType("void") => format!("({})", list.join(", ")),
        returned => format!("({}) -> {}", list.join(", "), rust_type(returned)),
    }
}

/// `MPI_X` is a constant. `RSMPI_X` is a foreign static, as in the original, so that the `unsafe` which
/// callers put round it stays needed.
fn constant(constant: &Constant) -> Option<String> {
    let (name, rust_type) = (&constant.name, rust_type(constant.ctype));
    let value = match constant.value(Abi::Mpich)? {
        // The library's own function has one type, and stands for callbacks of several.
        Value::Function(_) | Value::Object(..) => return None,
        Value::Literal(0) if constant.ctype.is_callback() => "None".into(),
        Value::Literal(number) | Value::Symbol(number) | Value::Variable(number) => match constant.ctype {
            ctype if ctype.is_handle() => format!("{rust_type}({})", number as i32),
            CType("int" | "Offset") => number.to_string(),
            _ => format!("{number}_isize as {rust_type}"),
        },
    };
    // bindgen makes a macro unsigned unless it is negative.
    let own_type = if rust_type == "c_int" && !value.starts_with('-') { "u32" } else { &rust_type };
    let mut text = format!("pub const {name}: {own_type} = {value};\n");
    let twin = match name.as_str() {
        "MPI_UNWEIGHTED" => return Some(text),
        "MPI_C_FLOAT_COMPLEX" | "MPI_C_DOUBLE_COMPLEX" => name.replace("MPI_C_", "RSMPI_"),
        "MPI_DOUBLE_COMPLEX" => return Some(text),
        _ => format!("RS{name}"),
    };
    text += &format!(
        "const _: () = {{ #[unsafe(no_mangle)] static mut {twin}: {rust_type} = {value}; }};\n\
         unsafe extern \"C\" {{ pub static {twin}: {rust_type}; }}\n"
    );
    Some(text)
}

fn rust_type(ctype: CType) -> String {
    let base = match ctype.base() {
        "int" if ctype.0.ends_with("[3]") => "[c_int; 3]".into(),
        "double" => "f64".into(),
        base @ ("int" | "char" | "void") => format!("c_{base}"),
        base => format!("MPI_{base}"),
    };
    // A callback's type is already a pointer. `const` qualifies what the innermost pointer points to.
    let depth = ctype.depth() - usize::from(ctype.is_callback());
    (0..depth).fold(base, |pointee, level| {
        format!("*{} {pointee}", if level == 0 && ctype.is_const() { "const" } else { "mut" })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_those_that_bindgen_gives() {
        assert_eq!(rust_type(CType("const void*")), "*const c_void");
        assert_eq!(rust_type(CType("char**[]")), "*mut *mut *mut c_char");
        assert_eq!(rust_type(CType("int[][3]")), "*mut [c_int; 3]");
        assert_eq!(rust_type(CType("User_function*")), "MPI_User_function");
    }
}
