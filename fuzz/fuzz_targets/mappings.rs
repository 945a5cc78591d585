//! The kernel's list of a process's mappings.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(halyard_host::mappings::parse(bytes).iter().all(|mapping| !mapping.range.is_empty()));
});
