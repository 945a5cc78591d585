//! Generates `mpi.h`.

use crate::call::callbacks;
use crate::ctype::HANDLES;
use crate::{Abi, Constant, MPI_VERSION, Value, constants, exported_calls};

/// The handles of the tools interface, which are pointers in both ABIs.
pub(crate) const TOOL_HANDLES: [&str; 6] =
    ["enum", "cvar_handle", "pvar_handle", "pvar_session", "event_registration", "event_instance"];

const MPICH_TYPES: &str = r#"typedef long MPI_Aint;
typedef long long MPI_Count;
typedef long long MPI_Offset;
#define MPI_AINT_FMT_DEC_SPEC "%ld"
#define MPI_AINT_FMT_HEX_SPEC "%lx"

/* C++ puts these tags into the names of functions that take the types. */
typedef struct MPI_Status {
    int count_lo;
    int count_hi_and_cancelled;
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
} MPI_Status;
typedef struct ADIOI_FileD *MPI_File;
"#;

const STANDARD_TYPES: &str = "#define MPI_ABI_VERSION 1
#define MPI_ABI_SUBVERSION 0

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Count;
typedef int64_t MPI_Offset;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;
typedef struct MPI_ABI_File *MPI_File;
";

const COMMON_TYPES: &str = "typedef unsigned MPI_T_cb_safety;
typedef unsigned MPI_T_source_order;
typedef int MPI_Fint;
typedef MPI_Status MPI_F08_status;
";

/// The text of `mpi.h` for one of [`Abi::WITH_HEADERS`], for C and C++. It declares the calls that the library exports.
pub fn header(abi: Abi) -> String {
    let (version, subversion) = MPI_VERSION;
    let (soname, halyard) = (abi.soname(), env!("CARGO_PKG_VERSION"));
    let (types, prototypes) = (types(abi), prototypes(abi));
    let definitions: String = constants().iter().filter_map(|constant| definition(constant, abi)).collect();
    format!(
        r#"/* Halyard's MPI interface, for {soname}. Generated from its tables of calls and constants. */
#ifndef MPI_INCLUDED
#define MPI_INCLUDED

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#define HALYARD_VERSION "{halyard}"
#define MPI_VERSION {version}
#define MPI_SUBVERSION {subversion}

{types}
{definitions}{prototypes}
#ifdef __cplusplus
}}
#endif

#endif
"#
    )
}

fn types(abi: Abi) -> String {
    let mut text = String::from(if abi == Abi::Mpich { MPICH_TYPES } else { STANDARD_TYPES });
    text.extend(HANDLES.map(|handle| match abi {
        Abi::Mpich => format!("typedef int MPI_{handle};\n"),
        _ => format!("typedef struct MPI_ABI_{handle} *MPI_{handle};\n"),
    }));
    text.extend(TOOL_HANDLES.map(|handle| format!("typedef struct MPI_T_{handle}_t *MPI_T_{handle};\n")));
    text += COMMON_TYPES;
    text.extend(callbacks().iter().map(|it| format!("typedef {};\n", it.prototype(&it.name))));
    for object in ["Comm", "File", "Session", "Win"] {
        text += &format!("typedef MPI_{object}_errhandler_function MPI_{object}_errhandler_fn;\n");
    }
    text + "typedef MPI_Comm_errhandler_function MPI_Handler_function;\n"
}

fn definition(constant: &Constant, abi: Abi) -> Option<String> {
    let Constant { name, ctype, .. } = constant;
    let cast = ctype.declare("");
    Some(match constant.value(abi)? {
        Value::Symbol(_) => format!("extern {cast} const {name};\n"),
        Value::Variable(_) => format!("extern {cast}{name};\n"),
        Value::Object(..) => unreachable!("{abi:?} has no header"),
        Value::Function(function) => format!("#define {name} (({cast}){function})\n"),
        Value::Literal(number @ 0..) if cast == "int" => format!("#define {name} {number}\n"),
        Value::Literal(number) if cast == "int" => format!("#define {name} ({number})\n"),
        Value::Literal(number) if ctype.is_handle() => format!("#define {name} (({cast}){number:#x})\n"),
        Value::Literal(number) => format!("#define {name} (({cast}){number})\n"),
    })
}

fn prototypes(abi: Abi) -> String {
    let exported = exported_calls(abi);
    let mut text = String::new();
    for family in exported.chunk_by(|a, b| a.family == b.family) {
        text += &format!("\n/* {} */\n", family[0].family);
        for call in family {
            text.extend(call.symbols().iter().map(|symbol| call.prototype(symbol) + ";\n"));
        }
    }
    text
}
