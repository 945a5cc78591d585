//! Who gets a queue pair, and on which port.

use std::time::Duration;

use halyard_btl::plugin::VerbsConfig;
use halyard_btl::{Access, Atomic, AtomicOp, Card, Outcome, PeerId, RemoteMemory, Secret};
use halyard_verbs::{Counter, Verbs};

use crate::{config, counted_job};

#[test]
fn only_peers_that_talk_get_a_queue_pair() {
    let (mut job, counters) = counted_job([2, 2, 2]);
    job.connect(0, 1);
    assert_eq!(counters.map(|rank| rank.get(Counter::Connections)), [1, 1, 0]);
}

#[test]
fn a_caller_without_the_secret_gets_no_queue_pair_and_disturbs_nobody() {
    let (mut job, counters) = counted_job([2, 2, 2]);
    let card = Card { secret: Secret([7; 32]), ..job.cards.get(1).unwrap() };
    assert!(job[2].btl.add_peer(PeerId(1), &card));
    assert_eq!(job.insist(2, |node| node.try_send(1, b"h", &[])), Outcome::Failed);
    job.connect(0, 1);
    assert_eq!((counters[1].get(Counter::Connections), &job[1].events.losses[..]), (1, &[][..]));
}

#[test]
fn a_peer_on_another_kind_of_network_is_not_taken_on() {
    let (mut job, _) = counted_job([2, 2]);
    let mut card = job.cards.get(1).unwrap();
    card.addresses[0].1[0] ^= 1;
    assert!(!job[0].btl.add_peer(PeerId(1), &card));
    card.addresses[0].1.clear();
    assert!(!job[0].btl.add_peer(PeerId(1), &card));
}

#[test]
fn a_process_and_its_peer_both_reach_its_word_through_the_device() {
    let (mut job, _) = counted_job([2, 2]);
    job.add(0, 0);
    let words = Box::into_raw(Box::new([0_u64; 2])).cast::<u64>();
    // SAFETY: the words are leaked.
    let key = unsafe { job[0].btl.register(words.cast(), 8, Access::REMOTE_ATOMIC) }.unwrap().key;
    let (remote, previous) = (RemoteMemory { address: words as u64, key }, words.wrapping_add(1));
    for (turn, rank) in [0, 1, 0, 1].into_iter().enumerate() {
        let op = AtomicOp::Add(1);
        let outcome = job.insist(rank, |node| {
            // SAFETY: as above.
            node.try_post(0, |btl, peer, token| unsafe {
                btl.atomic(peer, Atomic { op, remote, previous, token })
            })
        });
        assert_eq!(outcome, Outcome::Posted);
        job.until("the atomic", |job| job[rank].is_settled());
        // SAFETY: the operation is over.
        assert_eq!(unsafe { previous.read() }, turn as u64);
    }
    job.connect(0, 0);
}

#[test]
fn peers_that_would_overflow_a_completion_queue_get_another() {
    let (mut job, _) = counted_job([1024, 2, 2, 2]);
    for peer in 1..4 {
        job.connect(0, peer);
    }
    // A pair that fails flushes every one of its receives at once.
    for peer in 1..4 {
        job.end(peer);
        job.watches.push((0, peer));
    }
    job.until("three losses", |job| job[0].events.losses.len() == 3);
}

#[test]
fn a_forked_child_that_drops_the_module_leaves_its_parent_connected() {
    let (mut job, _) = counted_job([2, 2]);
    job.connect(0, 1);
    let mut status = -1;
    // SAFETY: the child only frees memory, which glibc allows, and ends without running exit handlers.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            job.end(0);
            libc::_exit(0);
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status, 0);
    job.linger(Duration::from_millis(50));
    job.connect(0, 1);
}

#[test]
fn the_best_port_is_found_and_can_be_named() {
    let describe = |devices| Verbs::describe(&VerbsConfig { devices, ..config() });
    let best = describe(Vec::new()).unwrap();
    let port = best.split(',').next().unwrap();
    assert_eq!(describe(vec![port.into()]).unwrap(), best);
    let device = port.split(':').next().unwrap();
    for wrong in ["absent0".to_owned(), format!("{device}:99")] {
        let error = describe(vec![wrong.clone()]).unwrap_err().to_string();
        assert!(error.contains(&format!("`{wrong}` is no usable port")) && error.contains(device), "{error}");
    }
}
