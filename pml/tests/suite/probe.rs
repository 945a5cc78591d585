//! Probes, and claims of the message that a probe found.

use halyard_pml::{Claimed, ContextId, Error, Pattern, Retention};

use crate::job::{Job, SIZES, Started, Transport, anything, data, envelope, exact, peer};
use crate::memory::Layout;

fn receive_claimed(job: &mut Job, claimed: Claimed, len: usize) -> Started {
    let memory = job.memory(len, Layout::Contiguous);
    // SAFETY: the job owns the memory.
    let request = Some(unsafe { job[1].receive_claimed(claimed, memory.buffer(), Retention::Dereg) });
    Started { rank: 1, request, memory }
}

#[test]
fn a_probe_describes_the_oldest_match_and_leaves_it_there() {
    for (transport, len) in Transport::all().flat_map(|transport| SIZES.map(|len| (transport, len))) {
        let mut job = Job::new(transport, 2);
        job.send(0, 1, 7, len);
        job.send(0, 1, 8, 1);
        job.until("both", |job| job[1].probe(exact(0, 8)).is_some());
        for pattern in [anything(), exact(0, 7)] {
            let probed = job[1].probe(pattern).unwrap();
            assert_eq!((probed.envelope, probed.peer, probed.len), (envelope(0, 7), peer(0), len));
        }
        for pattern in [exact(1, 7), exact(0, 9), Pattern::new(ContextId(4), None, None)] {
            assert_eq!(job[1].probe(pattern), None);
        }
        let receive = job.receive(1, anything(), len);
        job.expect_received(receive, 0, 7, len);
    }
}

#[test]
fn a_claimed_message_is_hidden_from_every_other_receive() {
    for (transport, len) in Transport::all().flat_map(|transport| SIZES.map(|len| (transport, len))) {
        let mut job = Job::new(transport, 2);
        let first = job.send(0, 1, 7, len);
        job.until("the first", |job| job[1].probe(anything()).is_some());
        let (claimed, probed) = job[1].claim(anything()).unwrap();
        assert_eq!((probed.len, job[1].probe(anything()), job[1].claim(anything())), (len, None, None));

        let other = job.receive(1, anything(), 5);
        job.send(0, 1, 8, 5);
        job.expect_received(other, 0, 8, 5);
        let receive = receive_claimed(&mut job, claimed, len);
        job.expect_sent(first);
        job.expect_received(receive, 0, 7, len);
        job.assert_clean();
    }
}

#[test]
fn a_claimed_message_truncates_like_any_other() {
    for transport in Transport::all() {
        let mut job = Job::new(transport, 2);
        for &len in &SIZES[1..] {
            let send = job.send(0, 1, 7, len);
            job.until("the envelope", |job| job[1].probe(anything()).is_some());
            let (claimed, _) = job[1].claim(anything()).unwrap();
            let receive = receive_claimed(&mut job, claimed, len - 7);
            job.expect_sent(send);
            let got = job.wait(receive);
            assert_eq!((got.error, got.message_len, got.len), (Some(Error::Truncated), len, len - 7));
            receive.memory.assert_holds(&data(7, len - 7));
        }
        job.assert_clean();
    }
}
