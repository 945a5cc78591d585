//! The conformance suite for each way of copying, and what only this module has to get right.

mod crowd;
mod denied;
mod traffic;

use super::{LargeCopy, Shm, ShmConfig};
use crate::conformance::Fixture;

fn fixture(large_copy: LargeCopy) -> Fixture {
    Fixture::new(move |directory| Shm::new(directory, ShmConfig { large_copy, ancestor: None }).unwrap())
        .checks_no_keys()
}

mod by_ring {
    crate::conformance_suite!(super::fixture(super::LargeCopy::Ring));
}

mod by_kernel {
    crate::conformance_suite!(super::fixture(super::LargeCopy::Kernel));
}

mod by_pull {
    crate::conformance_suite!(super::fixture(super::LargeCopy::Pull));
}
