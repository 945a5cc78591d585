//! Generates the Fortran side: `mpif.h`, the modules, and the Fortran library.
//!
//! | Module | Job |
//! |---|---|
//! | `procedure` | A call's Fortran names and arguments |
//! | `constants` | The constants' Fortran values |
//! | `interface` | What a binary interface fixes: sentinels, statuses, and the names of symbols |
//! | `include_file`, `modules` | What programs are compiled with |
//! | `body` | The Rust function that serves a procedure |
//! | `exports`, `module_symbols`, `sizeof` | The library's symbols: procedures and data, what gfortran makes of modules, and `MPI_SIZEOF` |

mod body;
mod constants;
mod exports;
mod include_file;
mod interface;
mod module_symbols;
mod modules;
mod procedure;
mod sizeof;

pub use constants::{Named, named_constants};
pub use exports::{exports, sentinel_exports};
pub use include_file::include_file;
pub use modules::modules;
pub use procedure::{Binding, Dummy, Procedure, callbacks, procedures};

use crate::ctype::handle_types;
