//! The conformance suite for each tuning and strategy, and what only this module has to get right.

mod absence;
mod denied;
mod guests;
mod many_senders;
mod traffic;

use halyard_host::tuning::Tuning;

use super::{LargeCopy, Shm, ShmConfig};
use crate::conformance::Fixture;

/// Takes the same paths on every processor.
fn fixture(large_copy: LargeCopy) -> Fixture {
    tuned(if large_copy == LargeCopy::Kernel { Tuning::INTEL } else { Tuning::ZEN }, large_copy)
}

fn tuned(tuning: Tuning, large_copy: LargeCopy) -> Fixture {
    let config =
        ShmConfig { large_copy, oversubscribed: large_copy == LargeCopy::Pull, ..ShmConfig::default() };
    Fixture::new(move |directory| Shm::with_tuning(directory, config, tuning).unwrap()).checks_no_keys()
}

fn isolated_fixture() -> Fixture {
    Fixture::new(|directory| {
        let mut shm = Shm::new(directory, ShmConfig::default()).unwrap();
        let endpoints = &mut shm.sender.endpoints;
        std::sync::Arc::get_mut(&mut endpoints.home).unwrap().hide();
        endpoints.me.segment = endpoints.home.handle();
        shm
    })
    .checks_no_keys()
}

mod measured {
    crate::conformance_suite!(super::fixture(super::LargeCopy::Measured));
}

mod copy_in_out {
    crate::conformance_suite!(super::tuned(super::Tuning::ZEN_5, super::LargeCopy::Ring));
}

mod copy_in_out_with_large_rings {
    crate::conformance_suite!(super::fixture(super::LargeCopy::Ring));
}

mod cooperative {
    crate::conformance_suite!(super::fixture(super::LargeCopy::Kernel));
}

mod oversubscribed {
    crate::conformance_suite!(super::fixture(super::LargeCopy::Pull));
}

/// As between PID namespaces: segments come from the broker, and CMA does not work.
mod isolated {
    crate::conformance_suite!(super::isolated_fixture());
}
