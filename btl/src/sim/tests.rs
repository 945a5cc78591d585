use super::*;
use crate::{Access, Btl, Error, Outcome, PeerId, RemoteMemory, Sink, Token, Transfer};

#[derive(Default, Debug, PartialEq)]
struct Log(Vec<String>);

impl Sink for Log {
    fn received(&mut self, peer: PeerId, header: &[u8], _: &[u8]) {
        self.0.push(format!("{} sent {}", peer.0, header[0]));
    }

    fn completed(&mut self, _: Token, result: Result<(), Error>) {
        self.0.push(if result.is_ok() { "done" } else { "error" }.into());
    }

    fn failed(&mut self, peer: PeerId, _: Error) {
        self.0.push(format!("{} failed", peer.0));
    }
}

/// Ranks 1 and 2 each send 20 numbered messages to rank 0, and then rank 1 dies.
fn two_senders(seed: u64) -> Vec<String> {
    let network = Network::new(3, SimConfig::hostile(seed));
    let (mut log, mut next) = (Log::default(), [20, 0, 0]);
    while next != [20; 3] || network.in_flight() > 0 {
        for (rank, next) in (0..).zip(&mut next) {
            let mut module = network.module(rank);
            module.poll(&mut log);
            if *next < 20 && module.send(PeerId(0), &[*next], 0, &mut |_| ()) == Outcome::Done {
                *next += 1;
            }
        }
        if next[1] == 20 {
            network.kill(1);
        }
    }
    log.0
}

#[test]
fn a_seed_replays_its_run_and_other_seeds_differ() {
    assert_eq!(two_senders(5), two_senders(5));
    assert!((6..12).any(|seed| two_senders(seed) != two_senders(5)));
}

#[test]
fn messages_keep_their_order_and_a_death_follows_the_last() {
    let expected: Vec<_> = (0..20).map(|n| format!("1 sent {n}")).chain(["1 failed".into()]).collect();
    for seed in 0..50 {
        let from_one: Vec<_> = two_senders(seed).into_iter().filter(|line| line.starts_with('1')).collect();
        assert_eq!(from_one, expected, "seed {seed}");
    }
}

#[test]
fn a_silent_death_shows_only_after_a_check() {
    let network = Network::new(2, SimConfig { silent_deaths: true, ..SimConfig::calm() });
    let (mut module, mut log) = (network.module(0), Log::default());
    assert!(module.add_peer(PeerId(1), &network.directory(0).card(PeerId(1)).unwrap().unwrap()));
    network.kill(1);
    assert!(!module.poll(&mut log));
    module.check(PeerId(1));
    module.poll(&mut log);
    assert_eq!(log.0, ["1 failed"]);
}

#[test]
fn a_put_lands_only_inside_a_region_that_allows_it() {
    let network = Network::new(2, SimConfig::calm());
    let (mut origin, mut target, mut log) = (network.module(0), network.module(1), Log::default());
    let (mut source, mut memory) = ([7_u8; 8], [0_u8; 8]);
    let (local, base) = (source.as_mut_ptr(), memory.as_mut_ptr());
    for (len, access) in [(8, Access::REMOTE_WRITE), (4, Access::REMOTE_READ), (2, Access::REMOTE_WRITE)] {
        // SAFETY: both arrays hold 8 bytes and outlive the operation, which the last poll completes.
        unsafe {
            let local_key = origin.register(local, 8, Access::empty()).unwrap().local;
            let remote =
                RemoteMemory { address: base as u64, key: target.register(base, 4, access).unwrap().key };
            while origin.put(PeerId(1), Transfer { local, local_key, remote, len, token: Token(0) })
                == Outcome::Retry
            {
                origin.poll(&mut log);
            }
        }
        origin.poll(&mut log);
    }
    assert_eq!(log.0, ["error", "error", "done"]);
    assert_eq!((memory, network.counters(0).faults), ([7, 7, 0, 0, 0, 0, 0, 0], 2));
}
