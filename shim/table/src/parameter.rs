//! Reads one parameter of a call: `name[bounds]: [word]... type`.
//!
//! The name is the standard's, which Fortran's keyword calls use. The bounds are those of an array in Fortran's
//! order, or the most characters that a string may get. An array with none has any size.
//!
//! | Word | Meaning |
//! |---|---|
//! | `in`, `inout` | Its direction. Otherwise a value or `const` pointer goes in, and any other pointer out. |
//! | `asynchronous` | In use after the call returns. So is every array of a call that makes a request. |
//! | `narrow` | A default `INTEGER` in Fortran, where the newer call has `MPI_ADDRESS_KIND` |
//! | Any other | Its [`Role`] |

use crate::CType;

/// Which way a parameter's value goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// To MPI.
    In,
    /// To the program.
    Out,
    /// Both ways.
    InOut,
}

/// What a parameter means, where Fortran needs to know more than its C type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nothing more.
    Plain,
    /// `c_only`: Fortran does not have it.
    COnly,
    /// `logical`: true or false.
    Logical,
    /// `index`: a position in the list of requests, which Fortran counts from 1.
    Index,
    /// `length`: the room for a string, in which only C counts a terminator.
    Length,
    /// `indented`: a string whose leading blanks count.
    Indented,
    /// `weights`: may be `MPI_UNWEIGHTED` or `MPI_WEIGHTS_EMPTY`.
    Weights,
    /// `errcodes`: may be `MPI_ERRCODES_IGNORE`.
    Errcodes,
    /// `key`: may be a predefined key, such as `MPI_TAG_UB`.
    Key,
    /// `attribute`: the value of an attribute.
    Attribute,
    /// `state`: what the program's callbacks are given.
    State,
    /// `pointer`: gets the address of memory.
    Pointer,
    /// `detached`: gets the address of a send buffer, in C and `mpi_f08` alone.
    Detached,
    /// `address`: a buffer of which only the start matters.
    Address,
    /// `memory`: a buffer that MPI keeps, and that must have no gaps.
    Memory,
    /// `element`: a buffer for one element.
    Element,
}

const ROLES: [(&str, Role); 15] = [
    ("c_only", Role::COnly),
    ("logical", Role::Logical),
    ("index", Role::Index),
    ("length", Role::Length),
    ("indented", Role::Indented),
    ("weights", Role::Weights),
    ("errcodes", Role::Errcodes),
    ("key", Role::Key),
    ("attribute", Role::Attribute),
    ("state", Role::State),
    ("pointer", Role::Pointer),
    ("detached", Role::Detached),
    ("address", Role::Address),
    ("memory", Role::Memory),
    ("element", Role::Element),
];

/// One parameter of a call.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Its name in the standard, in the headers and in error messages.
    pub name: &'static str,
    /// Its type in C.
    pub ctype: CType,
    pub(crate) bounds: Option<&'static str>,
    pub(crate) direction: Direction,
    pub(crate) role: Role,
    pub(crate) is_asynchronous: bool,
    pub(crate) is_narrow: bool,
}

impl Parameter {
    /// `large` picks the second of two types.
    pub(crate) fn parse(text: &'static str, large: bool) -> Option<Self> {
        let (name, mut rest) = text.split_once(": ")?;
        let (name, bounds) = match name.split_once('[') {
            Some((name, bounds)) => (name, Some(bounds.strip_suffix(']')?)),
            None => (name, None),
        };
        let (mut direction, mut role, mut is_asynchronous, mut is_narrow) = (None, Role::Plain, false, false);
        while let Some((word, after)) = rest.split_once(' ').filter(|(word, _)| *word != "const") {
            match word {
                "in" => direction = Some(Direction::In),
                "inout" => direction = Some(Direction::InOut),
                "asynchronous" => is_asynchronous = true,
                "narrow" => is_narrow = true,
                _ => role = ROLES.iter().find(|(known, _)| *known == word)?.1,
            }
            rest = after;
        }
        let (small, wide) = rest.split_once('|').unwrap_or((rest, rest));
        let ctype = CType(if large { wide } else { small });
        let goes_in = ctype.depth() == 0 || ctype.is_const() || ctype.is_callback();
        Some(Self {
            name,
            ctype,
            bounds: bounds.or(ctype.0.ends_with("[]").then_some("*")),
            direction: direction.unwrap_or(if goes_in { Direction::In } else { Direction::Out }),
            role,
            is_asynchronous,
            is_narrow,
        })
    }

    /// Whether it is memory of any type: what the standard calls a choice buffer.
    pub(crate) fn is_buffer(&self) -> bool {
        self.ctype.base() == "void"
            && matches!(self.role, Role::Plain | Role::Address | Role::Memory | Role::Element)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_come_before_the_type_and_an_unknown_one_is_refused() {
        let periods = Parameter::parse("periods[ndims]: logical const int[]|const Count[]", true).unwrap();
        assert_eq!((periods.name, periods.bounds), ("periods", Some("ndims")));
        assert_eq!((periods.ctype.0, periods.role), ("const Count[]", Role::Logical));
        assert_eq!(periods.direction, Direction::In);
        assert!(Parameter::parse("flag: boolean int*", false).is_none());
    }
}
