//! The kernel's list of a process's mappings.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(halyard_osc::snapshot::shared_mappings(bytes).iter().all(|mapping| !mapping.range.is_empty()));
});
