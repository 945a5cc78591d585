//! Reads the table of constants.

use crate::{Abi, CType, c_name, rows};

/// What a constant is in one ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// A number, a handle or an address.
    Literal(i64),
    /// A data symbol of the library, which holds this address.
    Symbol(i64),
    /// The same, until the Fortran library stores another.
    Variable(i64),
    /// A function of the library.
    Function(&'static str),
    /// The address of an object of the library, and the handle's number.
    Object(&'static str, i64),
}

/// One named constant.
#[derive(Clone, Debug)]
pub struct Constant {
    /// The full name, such as `MPI_COMM_WORLD`.
    pub name: String,
    /// Its type.
    pub ctype: CType,
    values: [Option<Value>; Abi::ALL.len()],
}

impl Constant {
    /// Its value in `abi`, if that has it.
    pub fn value(&self, abi: Abi) -> Option<Value> {
        self.values[abi as usize]
    }

    /// The number that stands for it in `abi`.
    pub(crate) fn number(&self, abi: Abi) -> Option<i64> {
        match self.value(abi)? {
            Value::Literal(number) | Value::Symbol(number) | Value::Variable(number) => Some(number),
            Value::Object(_, number) => Some(number),
            Value::Function(_) => None,
        }
    }
}

/// Every constant.
pub fn constants() -> Vec<Constant> {
    let constant = |line: &'static str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, ctype, mpich, standard, open_mpi] => Constant {
            name: c_name(name),
            ctype: CType(ctype),
            values: [mpich, standard, open_mpi].map(value),
        },
        _ => panic!("malformed constant: {line}"),
    };
    rows(include_str!("../constants.txt")).map(constant).collect()
}

fn value(text: &'static str) -> Option<Value> {
    let number = |text: &str| {
        let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i64::from_str_radix(hex, 16));
        parsed.unwrap_or_else(|_| panic!("malformed value: {text}"))
    };
    match text.split_once([':', '=']) {
        Some(("extern", address)) => Some(Value::Symbol(number(address))),
        Some(("writable", address)) => Some(Value::Variable(number(address))),
        Some((symbol, handle)) => Some(Value::Object(symbol, number(handle))),
        _ if text == "-" => None,
        _ if text.contains("MPI") => Some(Value::Function(text)),
        _ => Some(Value::Literal(number(text))),
    }
}
