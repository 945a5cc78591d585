//! Tells which of Halyard's libraries a file name stands for.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! The commands share it with the audit library, so it keeps to that one's rules: no `std`, no panic, and no
//! call to the C library.

#![cfg_attr(not(test), no_std)]
#![no_builtins]

/// One of Halyard's libraries.
#[derive(Debug)]
pub struct Library {
    /// The name of its file.
    pub soname: &'static str,
    /// That of the C library of its ABI.
    pub c_soname: &'static str,
    /// What comes before `.so` in each of its names.
    stems: &'static [&'static [u8]],
    /// The number that follows, unless any will do.
    version: Option<&'static str>,
}

include!(concat!(env!("OUT_DIR"), "/names.rs"));

/// What the name of an MPI library stands for.
#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    /// A library that this one can replace.
    Library(&'static Library),
    /// `libmpi.so`, which every MPI has. With the library that it is a link to in an installation.
    AnyAbi(&'static Library),
    /// A version whose ABI Halyard lacks, such as `libmpi.so.20`.
    Unsupported,
}

/// Follows the name of a library that is [`Meaning::Unsupported`].
pub const UNSUPPORTED: &str =
    "an MPI library whose ABI Halyard lacks (it has those of MPICH, Open MPI 4.1 and 5.0, and the standard)";
/// What to do about one.
pub const UNSUPPORTED_REMEDY: &str =
    "rebuild the program with Halyard's mpicc or mpifort, or start it with its own MPI's launcher";

/// What the last part of `path` stands for, if it names an MPI library.
pub fn meaning(path: &[u8]) -> Option<Meaning> {
    let mut words = path.rsplit(|&byte| byte == b'/').next()?.split(|&byte| byte == b'.');
    let mut parts = words.next()?.split(|&byte| byte == b'-');
    let stem = parts.next()?;
    // A wheel's own copy has a hash after its stem, and Debian's has its compiler.
    let is_tag = |part: &[u8]| part.iter().all(u8::is_ascii_hexdigit) || same(part, b"gfortran");
    if !parts.all(is_tag) || !same(words.next()?, b"so") {
        return None;
    }
    let mut named = LIBRARIES.iter().filter(|library| library.stems.iter().any(|it| same(it, stem)));
    let first = named.clone().next()?;
    match words.next() {
        None if same(stem, b"libmpi") => Some(Meaning::AnyAbi(first)),
        None => Some(Meaning::Library(first)),
        Some(version) if version.iter().all(u8::is_ascii_digit) => {
            let fits = |library: &&Library| library.version.is_none_or(|it| same(it.as_bytes(), version));
            Some(named.find(fits).map_or(Meaning::Unsupported, Meaning::Library))
        }
        Some(_) => None,
    }
}

/// The `lib/` of the installation whose audit library is `path`, if it is one.
pub fn directory_of_audit_library(path: &[u8]) -> Option<&[u8]> {
    let (directory, rest) = path.split_at_checked(path.len().checked_sub(AUDIT_LIBRARY.len())?)?;
    same(rest, AUDIT_LIBRARY).then_some(directory)
}

/// `==`, which would call `memcmp`.
pub fn same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(name: &str) -> &'static str {
        match meaning(name.as_bytes()) {
            Some(Meaning::Library(library)) => library.soname,
            Some(Meaning::AnyAbi(_)) => "any",
            Some(Meaning::Unsupported) => "unsupported",
            None => "unrelated",
        }
    }

    #[test]
    fn a_library_is_known_whatever_packagers_add_to_its_name() {
        for (name, expected) in [
            ("/usr/lib/libmpich.so.12.2.2", "libmpi.so.12"),
            ("libmpi-1a2b3c4d-99aabbcc.so.12.6.2", "libmpi.so.12"),
            ("libmpi.so.40.30.4", "libmpi.so.40"),
            ("libmpi_usempif08-gfortran.so.40", "libmpi_mpifh.so.40"),
            ("libmpi_usempi_ignore_tkr.so", "libmpi_mpifh.so.40"),
            ("libmpi_abi.so.0", "libmpi_abi.so.1"),
            ("libmpi.so", "any"),
            ("libmpi.so.20.10.1", "unsupported"),
            ("libmpi_mpifh.so.80", "unsupported"),
            ("libmpi-tools.so.12", "unrelated"),
            ("libmpi_java.so.40", "unrelated"),
            ("libmpi.so.debug", "unrelated"),
            ("/libmpi.so.12/plugin.so", "unrelated"),
            ("", "unrelated"),
        ] {
            assert_eq!(answer(name), expected, "{name}");
        }
    }
}
