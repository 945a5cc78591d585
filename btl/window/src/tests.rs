//! Two peers on a model network that, like hardware with `rnr_retry` 0, forgives no overflow.

use std::collections::VecDeque;

use quickcheck::{Arbitrary, Gen, QuickCheck};

use super::*;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    OneSided,
    Ack,
    Goodbye,
}

#[derive(Clone, Copy)]
struct Request {
    kind: Kind,
    grant: Grant,
}

struct Side {
    size: u32,
    windows: Windows,
    /// Requests leave this only when a later or own completion is polled.
    send_queue: VecDeque<Request>,
    /// How many at its front have reached the peer's device.
    transmitted: usize,
    /// Filled receive buffers that the process has not polled.
    arrived: VecDeque<Request>,
    sent: u32,
    received: u32,
    said_goodbye: bool,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Send,
    Put,
    Check,
    Flush,
    Transmit,
    PollReceive,
    PollCompletion,
}

impl Arbitrary for Step {
    fn arbitrary(g: &mut Gen) -> Self {
        use Step::*;
        let common = [Send, Transmit, PollReceive, PollCompletion];
        *g.choose(&[&common[..], &common, &common, &[Put, Check, Flush]].concat()).unwrap()
    }
}

impl Side {
    fn new(size: u32, peer_size: u32) -> Self {
        Self {
            size,
            windows: Windows::new(size, peer_size),
            send_queue: VecDeque::new(),
            transmitted: 0,
            arrived: VecDeque::new(),
            sent: 0,
            received: 0,
            said_goodbye: false,
        }
    }

    fn post(&mut self, kind: Kind, grant: Option<Grant>) -> bool {
        let Some(grant) = grant else { return false };
        let has_buffer = |kind| matches!(kind, Kind::Message | Kind::OneSided);
        let taken = self.send_queue.iter().any(|old| has_buffer(old.kind) && old.grant.slot == grant.slot);
        assert!(!(has_buffer(kind) && taken), "a send buffer was reused in flight");
        self.send_queue.push_back(Request { kind, grant });
        assert!(self.send_queue.len() as u32 <= self.size + RESERVED, "the send queue overflowed");
        self.sent += u32::from(kind == Kind::Message);
        true
    }

    fn ack_if_due(&mut self) {
        let grant = self.windows.ack().map(|credits| Grant { slot: 0, credits, retires: Some(0) });
        self.post(Kind::Ack, grant);
    }

    fn say_goodbye(&mut self) {
        let grant = self.windows.goodbye();
        self.said_goodbye = self.post(Kind::Goodbye, Some(grant));
    }

    /// True if the step did something.
    fn step(&mut self, peer: &mut Side, step: Step) -> bool {
        let (kind, grant) = match step {
            Step::Transmit => return self.transmit(peer),
            Step::PollReceive => return self.poll_receive(),
            Step::PollCompletion => return self.poll_completion(),
            _ if self.said_goodbye => return false,
            Step::Send => (Kind::Message, self.windows.message()),
            Step::Put => (Kind::OneSided, self.windows.one_sided()),
            Step::Check => (Kind::OneSided, self.windows.keep_alive()),
            Step::Flush => (Kind::OneSided, self.windows.confirmation()),
        };
        self.post(kind, grant)
    }

    fn transmit(&mut self, peer: &mut Side) -> bool {
        let Some(&request) = self.send_queue.get(self.transmitted) else { return false };
        self.transmitted += 1;
        if request.kind != Kind::OneSided {
            peer.arrived.push_back(request);
        }
        assert!(peer.arrived.len() as u32 <= peer.size + RESERVED, "the receive queue overflowed");
        true
    }

    fn poll_receive(&mut self) -> bool {
        let Some(request) = self.arrived.pop_front() else { return false };
        self.windows.credited(request.grant.credits).unwrap();
        if request.kind == Kind::Message {
            self.received += 1;
            self.windows.reposted();
            self.ack_if_due();
        }
        true
    }

    fn poll_completion(&mut self) -> bool {
        let mut transmitted = self.send_queue.iter().take(self.transmitted);
        let Some(last) = transmitted.position(|request| request.grant.retires.is_some()) else {
            return false;
        };
        let request = self.send_queue.drain(..=last).next_back().unwrap();
        self.transmitted -= last + 1;
        if request.kind == Kind::Ack {
            self.windows.ack_completed();
            self.ack_if_due();
        } else {
            self.windows.completed(request.grant.retires.unwrap());
        }
        true
    }

    /// What `self` posted and `peer`'s process has not seen.
    fn under_way<'a>(&'a self, peer: &'a Side) -> impl Iterator<Item = &'a Request> {
        self.send_queue.iter().skip(self.transmitted).chain(&peer.arrived)
    }
}

struct Network([Side; 2]);

impl Network {
    fn new(a: u32, b: u32) -> Self {
        Self([Side::new(a, b), Side::new(b, a)])
    }

    fn step(&mut self, second: bool, step: Step) -> bool {
        let [a, b] = &mut self.0;
        let (me, peer) = if second { (b, a) } else { (a, b) };
        let moved = me.step(peer, step);
        for (me, peer) in [(&*me, &*peer), (&*peer, &*me)] {
            let spent = me.under_way(peer).filter(|request| request.kind == Kind::Message).count() as u32;
            let returning: u32 = peer.under_way(me).map(|request| request.grant.credits).sum();
            let total = me.windows.credits.free + spent + peer.windows.owed + returning;
            assert_eq!(total, peer.size, "credits were lost or made");
            assert!(me.under_way(peer).filter(|request| request.kind == Kind::Ack).count() <= 1);
        }
        moved
    }

    /// Takes `steps` on both sides until nothing moves.
    fn settle(&mut self, steps: &[Step]) {
        let round = || steps.iter().flat_map(|&step| [(false, step), (true, step)]);
        let quiet = (0..1000).any(|_| round().filter(|&(side, step)| self.step(side, step)).count() == 0);
        assert!(quiet, "the network never comes to rest");
    }
}

const PROGRESS: [Step; 3] = [Step::Transmit, Step::PollReceive, Step::PollCompletion];

/// Bursts of one step by one side, so that queues fill.
type Schedule = Vec<(bool, Step, u8)>;

fn after(sizes: (u8, u8), schedule: Schedule) -> Network {
    let size = |choice: u8| [1, 2, 3, 4, 5, 8, 9, 16, 32][usize::from(choice) % 9];
    let mut network = Network::new(size(sizes.0), size(sizes.1));
    for (side, step, burst) in schedule {
        for _ in 0..1 << (burst % 6) {
            network.step(side, step);
        }
    }
    network
}

fn holds(property: fn((u8, u8), Schedule)) {
    QuickCheck::new().tests(500).quickcheck(property);
}

#[test]
fn no_queue_overflows_and_credits_are_conserved_up_to_the_goodbye() {
    holds(|sizes, schedule| {
        let mut network = after(sizes, schedule);
        network.settle(&[Step::Send]);
        network.0.iter_mut().for_each(Side::say_goodbye);
        network.settle(&[Step::Transmit]);
        network.settle(&PROGRESS);
        let [a, b] = &network.0;
        assert_eq!((a.sent, b.sent), (b.received, a.received));
        assert!(a.windows.all_completed() && b.windows.all_completed());
    });
}

#[test]
fn floods_in_one_direction_or_both_never_deadlock() {
    holds(|sizes, schedule| {
        let mut network = after(sizes, schedule);
        for senders in [&[false, true][..], &[false], &[true]].repeat(3) {
            network.settle(&PROGRESS);
            for &side in senders {
                assert!(network.step(side, Step::Send), "a quiet network left a sender blocked");
                while network.step(side, Step::Send) {}
            }
        }
    });
}

#[test]
fn a_flush_confirms_every_request() {
    holds(|sizes, schedule| {
        let mut network = after(sizes, schedule);
        network.settle(&[Step::Flush, Step::Transmit, Step::PollCompletion]);
        assert!(network.0.iter().all(|side| side.windows.all_completed()));
    });
}

#[test]
fn both_reserved_slots_can_be_needed_at_once() {
    let mut network = Network::new(4, 4);
    for (side, step) in [(false, Step::Send), (false, Step::Transmit), (true, Step::PollReceive)] {
        while network.step(side, step) {}
    }
    while network.step(true, Step::Send) {}
    network.0[1].say_goodbye();
    while network.step(true, Step::Transmit) {}
    assert_eq!(network.0[1].send_queue.len() as u32, 4 + RESERVED);
    assert_eq!(network.0[0].arrived.len() as u32, 4 + RESERVED);
}

#[test]
fn a_message_needs_both_windows_and_a_put_only_room() {
    let mut no_credit = Windows::new(4, 1);
    assert!(no_credit.message().is_some() && no_credit.message().is_none());
    assert!(no_credit.one_sided().is_some());
    let mut no_room = Windows::new(1, 4);
    assert!(no_room.message().is_some() && no_room.message().is_none());
    assert!(no_room.one_sided().is_none());
}

#[test]
fn one_message_in_a_quarter_window_is_signalled_and_returns_that_quarter() {
    let mut windows = Windows::new(16, 16);
    let signals: Vec<_> = std::iter::from_fn(|| windows.message()).map(|grant| grant.retires).collect();
    assert_eq!(signals, [None, None, None, Some(4)].repeat(4));
}

#[test]
fn credits_ride_on_data_until_more_than_half_a_window_is_owed() {
    let mut windows = Windows::new(8, 8);
    (0..4).for_each(|_| windows.reposted());
    assert_eq!(windows.ack(), None);
    assert_eq!(windows.message().unwrap().credits, 4);
    (0..5).for_each(|_| windows.reposted());
    assert_eq!(windows.ack(), Some(5));
}

#[test]
fn an_ack_passes_full_windows_and_its_completion_opens_none() {
    let mut windows = Windows::new(2, 8);
    while windows.message().is_some() {}
    (0..2).for_each(|_| windows.reposted());
    assert_eq!(windows.ack(), Some(2));
    windows.ack_completed();
    assert_eq!(windows.message(), None);
}

#[test]
fn a_blocked_sender_resumes_once_an_eighth_is_free() {
    let mut windows = Windows::new(64, 32);
    while windows.message().is_some() {}
    windows.credited(3).unwrap();
    assert_eq!(windows.message(), None);
    windows.credited(1).unwrap();
    assert_eq!(std::iter::from_fn(|| windows.message()).count(), 4);
}

#[test]
fn keep_alive_takes_no_credit_and_waits_until_nothing_is_unacknowledged() {
    let mut windows = Windows::new(8, 1);
    windows.message().unwrap();
    assert_eq!(windows.keep_alive(), None);
    assert_eq!(windows.keep_alive().unwrap().retires, Some(2));
    assert_eq!(windows.keep_alive(), None);
    windows.completed(2);
    assert!(windows.keep_alive().is_some());
}

#[test]
fn credits_that_were_never_spent_are_refused() {
    let mut windows = Windows::new(4, 4);
    windows.message().unwrap();
    assert_eq!([windows.credited(2), windows.credited(1)], [Err(ForgedCredits), Ok(())]);
}
