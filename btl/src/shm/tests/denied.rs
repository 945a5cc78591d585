//! The conformance suite where the kernel refuses CMA, as in many containers.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};

use crate::conformance::Fixture;
use crate::conformance::cases::one_sided;
use crate::shm::LargeCopy;
use crate::shm::bulk::Direction;
use crate::shm::cma::{self, Refusal};

/// The filter binds the calling test's thread and those that it starts, and no other.
pub(super) fn deny_cma() {
    let rule = |code: u32, k, skip| libc::sock_filter { code: code as u16, jt: skip, jf: 0, k };
    let mut rules = [
        rule(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        rule(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_process_vm_readv as u32, 2),
        rule(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_process_vm_writev as u32, 1),
        rule(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
        rule(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
    ];
    let filter = libc::sock_fprog { len: rules.len() as u16, filter: rules.as_mut_ptr() };
    let mut bytes = [0_u8; 2];
    let first = bytes.as_mut_ptr() as u64;
    // SAFETY: the filter outlives the call that copies it, and the trial copy stays within `bytes`.
    let trial = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64);
        libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &raw const filter);
        cma::copy(Direction::Read, std::process::id() as i32, first, first + 1, 1)
    };
    assert!(trial == Err(Refusal::AllCopies), "the filter has no effect");
}

pub(super) fn fixture(large_copy: LargeCopy) -> Fixture {
    deny_cma();
    super::fixture(large_copy)
}

crate::conformance_suite!(fixture(LargeCopy::Kernel));

#[test]
fn the_other_ways_of_copying_fall_back_too() {
    for large_copy in [LargeCopy::Ring, LargeCopy::Pull] {
        one_sided::puts_and_gets_move_exactly_their_bytes(fixture(large_copy));
        one_sided::unattended_regions_need_no_polling_by_their_owner(fixture(large_copy));
    }
}
