//! Put, get and atomics on exposed memory.

use halyard_btl::shm::LargeCopy;
use halyard_btl::{Access, AtomicOp, Capabilities};
use halyard_pml::{Error, RequestId, Retention};

use crate::job::{Job, LARGE, Transport, data, peer};
use crate::memory::Layout::Contiguous;

fn finish(job: &mut Job, request: Option<RequestId>) -> Option<Error> {
    job.until("a one-sided operation", |job| request.is_none_or(|request| job[0].is_complete(request)));
    job[0].take(request?).unwrap().error
}

#[test]
fn puts_gets_and_atomics_reach_exposed_memory() {
    for transport in [Transport::sim(Capabilities::all()), Transport::Shm(LargeCopy::Ring)] {
        let mut job = Job::new(transport, 2);
        let [source, window, copy] = [(); 3].map(|()| job.memory(LARGE, Contiguous));
        source.write(&data(1, LARGE));
        let (mut word, mut earlier) = (40_u64, 0);
        let word_at = (&raw mut word).cast();
        // SAFETY: all the memory outlives the operations, each of which is waited for.
        unsafe {
            let leases = [(window.base, LARGE), (word_at, 8)]
                .map(|(base, len)| job[1].expose(peer(0), base, len, Access::all()).unwrap());
            let remote = leases[0].remote(window.base);
            let put = job[0].put(peer(1), source.base, LARGE, remote, Retention::Dereg);
            assert_eq!(finish(&mut job, put), None);
            let get = job[0].get(peer(1), copy.base, LARGE, remote, Retention::Dereg);
            assert_eq!(finish(&mut job, get), None);
            let add = job[0].atomic(peer(1), AtomicOp::Add(2), leases[1].remote(word_at), &raw mut earlier);
            assert_eq!(finish(&mut job, add), None);
            leases.into_iter().for_each(|lease| job[1].unexpose(lease));
        }
        [window, copy].into_iter().for_each(|memory| memory.assert_holds(&data(1, LARGE)));
        assert_eq!((earlier, word), (40, 42));
        job.assert_clean();
    }
}

#[test]
fn a_put_without_the_right_fails_with_a_cause_and_the_peer_lives_on() {
    let mut job = Job::new(Transport::sim(Capabilities::all()), 2);
    let [source, window] = [(); 2].map(|()| job.memory(100, Contiguous));
    source.write(&data(1, 100));
    // SAFETY: the job owns the memory.
    let put = unsafe {
        let lease = job[1].expose(peer(0), window.base, 100, Access::REMOTE_READ).unwrap();
        job[0].put(peer(1), source.base, 100, lease.remote(window.base), Retention::Dereg)
    };
    assert_eq!(finish(&mut job, put), Some(Error::Transport(peer(1))));
    assert!(job[0].cause(peer(1)).unwrap().contains("not registered"));
    window.assert_holds(&[]);
    job.pass(0, 1, LARGE);
}
