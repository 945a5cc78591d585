//! The frames of an established TCP connection.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| halyard_btl::tcp_fuzz::frames(bytes));
