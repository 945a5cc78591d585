//! The lengths of arrays that depend on a communicator. Each is zero if the call is going to fail.

use std::ffi::c_int;

use crate::handles::{Handle, to_c};
use crate::{Ref, read};

/// A call that asks one number of a communicator.
pub type Query<H> = unsafe extern "C" fn(H, Ref) -> c_int;

/// The C calls that are asked, and their constants.
#[expect(missing_docs, reason = "the fields have the names of calls and constants")]
pub struct Queries<H> {
    pub comm_rank: Query<H>,
    pub comm_size: Query<H>,
    pub comm_remote_size: Query<H>,
    pub comm_test_inter: Query<H>,
    pub topo_test: Query<H>,
    pub cartdim_get: Query<H>,
    pub graph_neighbors_count: unsafe extern "C" fn(H, c_int, Ref) -> c_int,
    pub dist_graph_neighbors_count: unsafe extern "C" fn(H, Ref, Ref, Ref) -> c_int,
    pub cart: c_int,
    pub graph: c_int,
    pub dist_graph: c_int,
}

/// `None` if the communicator is invalid.
unsafe fn ask<H: Handle>(query: Query<H>, comm: Ref) -> Option<c_int> {
    let mut answer: c_int = 0;
    // SAFETY: the crate's contract.
    (unsafe { query(to_c(comm), (&raw mut answer).cast()) } == 0).then_some(answer)
}

impl<H: Handle> Queries<H> {
    /// Whether this process is `root`. On others, arguments that only the root reads may hold anything.
    pub unsafe fn is_root(&self, comm: Ref, root: Ref) -> bool {
        // SAFETY: the crate's contract.
        unsafe { ask(self.comm_rank, comm) == Some(read(root)) }
    }

    /// With how many processes an all-to-all exchanges data.
    pub unsafe fn peers(&self, comm: Ref) -> i64 {
        // SAFETY: the crate's contract.
        let size = unsafe {
            let is_inter = ask(self.comm_test_inter, comm);
            is_inter.and_then(|it| ask(if it == 0 { self.comm_size } else { self.comm_remote_size }, comm))
        };
        size.unwrap_or(0).into()
    }

    /// From how many neighbours this process receives.
    pub unsafe fn sources(&self, comm: Ref) -> i64 {
        // SAFETY: the crate's contract.
        unsafe { self.degrees(comm)[0].into() }
    }

    /// To how many it sends.
    pub unsafe fn destinations(&self, comm: Ref) -> i64 {
        // SAFETY: the crate's contract.
        unsafe { self.degrees(comm)[1].into() }
    }

    unsafe fn degrees(&self, comm: Ref) -> [c_int; 2] {
        let mut answers: [c_int; 3] = [0; 3];
        let [sources, destinations, is_weighted] = answers.each_mut().map(|it| std::ptr::from_mut(it).cast());
        // SAFETY: the crate's contract, and each answer has room.
        unsafe {
            match ask(self.topo_test, comm) {
                Some(kind) if kind == self.cart => [2 * ask(self.cartdim_get, comm).unwrap_or(0); 2],
                Some(kind) if kind == self.graph => {
                    (self.graph_neighbors_count)(to_c(comm), ask(self.comm_rank, comm).unwrap_or(0), sources);
                    [answers[0]; 2]
                }
                Some(kind) if kind == self.dist_graph => {
                    (self.dist_graph_neighbors_count)(to_c(comm), sources, destinations, is_weighted);
                    [answers[0], answers[1]]
                }
                _ => [0; 2],
            }
        }
    }
}
