//! Which ranks share a host, as rank 0 publishes it.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: (u16, &[u8])| {
    let (size, bytes) = input;
    halyard_runtime::bootstrap::fuzz_layout(bytes, size);
});
