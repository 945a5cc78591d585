//! Links `patterns.c` with its steps in Fortran, so that the same code times both languages.

use std::path::{Path, PathBuf};

use super::cases::{Case, FORTRAN_BASE};
use super::programs;
use crate::Result;
use crate::setup::{Language, Setup};

/// Builds `program` with the step of each of `cases` that compiles, and returns the errors of the others.
pub fn build<'a>(setup: &Setup, cases: &[&'a Case], program: &Path) -> Result<Vec<(&'a Case, String)>> {
    let compile = |language, source: &str, name: &str| -> Result<PathBuf> {
        let source = programs::source(source);
        let object = PathBuf::from(format!("{}-{name}.o", program.display()));
        setup.compile(language, &[Path::new("-c"), &source], &object)?;
        Ok(object)
    };
    let mut objects = vec![compile(Language::C, "patterns.c", "patterns")?];
    let mut refused = Vec::new();
    for &case in cases {
        let Some(step) = case.pattern().filter(|_| case.name != FORTRAN_BASE) else { continue };
        match compile(Language::Fortran, &format!("fortran/{step}.f90"), step) {
            Ok(object) => objects.push(object),
            Err(error) => refused.push((case, error.to_string())),
        }
    }
    setup.compile(Language::Fortran, &objects, program)?;
    Ok(refused)
}
