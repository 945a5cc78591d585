//! Hostfiles, and the lists of `-host`.

#![no_main]

use halyard::internal::hostfile::{self, MAX_NAME};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let list = hostfile::parse_list(&String::from_utf8_lossy(bytes));
    for hosts in [hostfile::parse(bytes), list].into_iter().flatten() {
        for host in &hosts {
            // A name goes on ssh's command line, where it must be one word and no option.
            assert!((1..=MAX_NAME).contains(&host.name.len()) && !host.name.starts_with('-'));
            assert!(
                host.name.bytes().all(|byte| byte.is_ascii_graphic() && !b"'\"`$;&|<>()\\".contains(&byte))
            );
            assert!(host.slots > 0);
        }
        let written: String =
            hosts.iter().map(|host| format!("[{}] slots={}\n", host.name, host.slots)).collect();
        assert_eq!(hostfile::parse(written.as_bytes()).expect("accepted hosts read back"), hosts);
    }
});
