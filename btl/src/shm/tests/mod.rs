//! The conformance suite for each way of copying, and what only this module has to get right.

mod absence;
mod crowd;
mod denied;
mod guests;
mod traffic;

use super::{LargeCopy, Shm, ShmConfig};
use crate::conformance::Fixture;

/// Takes the same paths on every processor.
fn fixture(large_copy: LargeCopy) -> Fixture {
    fixture_that(true, large_copy)
}

fn fixture_that(shuns_read_lines: bool, large_copy: LargeCopy) -> Fixture {
    Fixture::new(move |directory| {
        let mut shm = Shm::new(directory, ShmConfig { large_copy, ancestor: None }).unwrap();
        shm.ports.shuns_read_lines = shuns_read_lines;
        shm
    })
    .checks_no_keys()
}

fn isolated_fixture() -> Fixture {
    Fixture::new(|directory| {
        let mut shm = Shm::new(directory, ShmConfig::default()).unwrap();
        shm.intake.home.hide();
        shm.ports.me.segment = shm.intake.home.handle();
        shm
    })
    .checks_no_keys()
}

mod by_narrow_ring {
    crate::conformance_suite!(super::fixture_that(false, super::LargeCopy::Ring));
}

mod by_ring {
    crate::conformance_suite!(super::fixture(super::LargeCopy::Ring));
}

mod by_kernel {
    crate::conformance_suite!(super::fixture(super::LargeCopy::Kernel));
}

/// As between PID namespaces: segments come from the broker, and the kernel copies nothing.
mod isolated {
    crate::conformance_suite!(super::isolated_fixture());
}

mod by_pull {
    crate::conformance_suite!(super::fixture(super::LargeCopy::Pull));
}
