//! The kernel's list of a process's mappings.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(
        halyard_host::heap::snapshot::shared_mappings(bytes).iter().all(|mapping| !mapping.range.is_empty())
    );
});
