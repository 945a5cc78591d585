//! The conformance suite, and what only TCP has to bear: strangers, impostors and broken peers.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use socket2::{SockFilter, SockRef};
use zerocopy::{FromZeros, IntoBytes};

use super::frame::Frame;
use super::handshake::{Challenge, Hello, Verdict};
use super::reception::MAX_STRANGERS;
use super::{Tcp, TcpConfig, fuzz, interfaces};
use crate::conformance::{Fixture, Job, pattern};
use crate::{
    Access, AtomicOp, Card, EndpointState, LocalKey, Outcome, PeerId, RemoteMemory, Secret, Transfer,
};

const TIMEOUT: Duration = Duration::from_secs(2);

fn fixture_on(interface: &str) -> Fixture {
    let config = TcpConfig { interfaces: vec![interface.into()], timeout: TIMEOUT };
    Fixture::new(move |directory| Tcp::new(directory, config.clone()).unwrap())
}

crate::conformance_suite!(fixture_on("lo"));

fn job(size: usize) -> Job {
    Job::new(fixture_on("127.0.0.1"), size)
}

fn card(job: &Job, rank: usize) -> Card {
    job.cards.get(rank).unwrap()
}

fn address(job: &Job, rank: usize) -> SocketAddr {
    interfaces::decode(card(job, rank).address(Tcp::NAME).unwrap()).unwrap()[0]
}

/// A plain connection to rank 0.
fn call(job: &Job) -> TcpStream {
    let stream = TcpStream::connect(address(job, 0)).unwrap();
    stream.set_nonblocking(true).unwrap();
    stream
}

/// Steps the job until `bytes` is filled from `stream`.
fn hear(job: &mut Job, mut stream: &TcpStream, bytes: &mut [u8]) {
    job.until("an answer", |_| stream.peek(bytes).is_ok_and(|count| count == bytes.len()));
    stream.read_exact(bytes).unwrap();
}

fn is_dropped_unanswered(mut stream: &TcpStream) -> bool {
    match stream.read(&mut [0]) {
        Ok(count) => {
            assert_eq!(count, 0, "a stranger got an answer");
            true
        }
        Err(error) => error.kind() != ErrorKind::WouldBlock,
    }
}

fn hello(job: &Job, secret: &Secret) -> Hello {
    Hello::new(card(job, 1).name, card(job, 0).name, [9; 32], secret)
}

/// A connection on which the test plays rank 1.
fn play_rank_1(job: &mut Job) -> TcpStream {
    let (mut stream, secret) = (call(job), card(job, 0).secret);
    let (hello, mut challenge, mut verdict) = (hello(job, &secret), Challenge::new_zeroed(), [0]);
    stream.write_all(hello.as_bytes()).unwrap();
    hear(job, &stream, challenge.as_mut_bytes());
    stream.write_all(&hello.prove(&challenge, &secret).unwrap()).unwrap();
    hear(job, &stream, &mut verdict);
    assert_eq!(Verdict::parse(verdict[0]), Some(Verdict::Welcome));
    stream
}

fn say(mut stream: &TcpStream, frame: Frame<'_>, data: &[u8]) {
    let mut bytes = Vec::new();
    frame.write(&mut bytes);
    stream.write_all(&[&bytes, data].concat()).unwrap();
}

fn loss(job: &mut Job, rank: usize) -> String {
    job.until("a loss", |job| !job[rank].events.losses.is_empty());
    job[rank].events.losses[0].1.to_string()
}

#[test]
fn ipv6_carries_messages() {
    // Containers often have no IPv6, and the module must then say what there is.
    match interfaces::select(&["::1".into()]) {
        Ok(_) => Job::new(fixture_on("::1"), 2).connect(0, 1),
        Err(error) => assert!(error.to_string().contains("this host has lo (127.0.0.1)")),
    }
}

#[test]
fn garbage_and_a_wrong_secret_get_no_answer_and_disturb_nothing() {
    let mut job = job(2);
    for bytes in
        [&pattern(1, 5000), b"GET / HTTP/1.1\r\n\r\n".as_slice(), hello(&job, &Secret([0; 32])).as_bytes()]
    {
        let mut stream = call(&job);
        stream.write_all(bytes).unwrap();
        job.until("the stranger to be dropped", |_| is_dropped_unanswered(&stream));
    }
    assert_eq!(job[0].btl.state(PeerId(1)), EndpointState::Idle);
    job.connect(1, 0);
}

#[test]
fn a_crowd_of_silent_strangers_is_bounded_and_then_dropped() {
    let mut job = job(2);
    let crowd: Vec<_> = (0..MAX_STRANGERS + 40).map(|_| call(&job)).collect();
    job.connect(1, 0);
    assert!(crowd[..40].iter().all(is_dropped_unanswered));
    job.until("the rest to be dropped", |_| crowd.iter().all(is_dropped_unanswered));
    job.connect(0, 1);
}

#[test]
fn a_replayed_hello_opens_nothing() {
    let mut job = job(2);
    let (mut stream, mut challenge) = (call(&job), Challenge::new_zeroed());
    stream.write_all(hello(&job, &card(&job, 0).secret).as_bytes()).unwrap();
    hear(&mut job, &stream, challenge.as_mut_bytes());
    stream.write_all(&challenge.as_bytes()[32..]).unwrap();
    job.until("the caller to be dropped", |_| is_dropped_unanswered(&stream));
    assert_eq!(job[0].btl.state(PeerId(1)), EndpointState::Idle);
    job.connect(1, 0);
}

/// Starts a call from rank 0 to rank 1 at these addresses, which are all on this host.
fn race(job: &mut Job, addresses: &[SocketAddr]) -> super::dialer::Dialed {
    use super::dialer::{Dialer, Route};
    use super::socket::{Poller, Role};
    let Card { name, secret, .. } = card(job, 1);
    let poller = Poller::new().unwrap();
    let mut dialer = Dialer::new(card(job, 0).name, poller.clone(), TIMEOUT);
    let mut dialed = dialer.call(PeerId(1), Route { name, secret, addresses: addresses.into() });
    job.until("the end of the call", |_| {
        let mut room = [std::mem::MaybeUninit::uninit(); 8];
        let ready = poller.ready(&mut room).filter_map(|ready| match ready.role {
            Role::Attempt(_, attempt) => Some(attempt),
            _ => None,
        });
        for attempt in ready.chain(dialer.pauses().map(|(.., attempt)| attempt)).collect::<Vec<_>>() {
            dialed = dialed.take().or_else(|| dialer.advance(PeerId(1), attempt));
        }
        dialed.is_some()
    });
    dialed.unwrap()
}

#[test]
fn the_race_is_won_by_the_address_with_the_peer_behind_it() {
    use super::dialer::Dialed;
    let mut job = job(3);
    let [silent, babbler] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [silent_at, babbler_at] = [&silent, &babbler].map(|listener| listener.local_addr().unwrap());
    let babbling = std::thread::spawn(move || {
        let streams = babbler.incoming().take(2).map(Result::unwrap);
        streams.inspect(|mut stream| stream.write_all(&pattern(0, 200)).unwrap()).collect::<Vec<_>>()
    });
    let (right, other_rank) = (address(&job, 1), address(&job, 2));

    let Dialed::Failed(cause) = race(&mut job, &[babbler_at, other_rank]) else { panic!("an impostor won") };
    assert!(cause.to_string().contains(&format!("{babbler_at}: another program answered")), "{cause}");
    assert!(cause.to_string().contains(&format!("{other_rank}: hung up without proving")), "{cause}");

    let Dialed::Welcomed(socket) = race(&mut job, &[silent_at, babbler_at, other_rank, right]) else {
        panic!("the peer was not found")
    };
    assert_eq!(socket.remote(), Some(right));
    babbling.join().unwrap();
}

#[test]
fn calls_that_cross_in_any_order_leave_one_connection() {
    for schedule in 0..256 {
        let mut job = job(2);
        for step in 0..8 {
            let rank = schedule >> step & 1;
            job[rank].btl.check(PeerId(1 - rank as u32));
            job[rank].poll();
        }
        job.connect(0, 1);
        assert!(job[0].events.losses.is_empty() && job[1].events.losses.is_empty());
    }
}

#[test]
fn a_peer_that_computes_past_the_timeout_is_not_lost() {
    let mut job = job(4);
    job.connect(0, 1);
    job.connect(0, 2);
    job.away = vec![1, 2, 3];
    // Rank 1 is idle, rank 2's buffers fill, and rank 3 has not accepted.
    let payload = pattern(0, 60_000);
    let sent = (0..).take_while(|_| job[0].try_send(2, b"x", &payload) == Outcome::Done).count();
    job.watches = vec![(0, 1), (0, 2), (0, 3)];
    job.linger(3 * TIMEOUT);
    job.away.clear();
    assert_eq!(job.receive(2, sent).len(), sent);
    (1..4).for_each(|peer| job.connect(0, peer));
    assert_eq!(job[0].events.losses, []);
}

#[test]
fn a_rank_that_computes_answers_callers_who_may_outnumber_its_queue() {
    let config = TcpConfig { interfaces: vec!["127.0.0.1".into()], timeout: TIMEOUT };
    let mut job =
        Job::new(Fixture::new(move |directory| Tcp::open(directory, config.clone(), 2).unwrap()), 7);
    job.away = vec![0];
    (1..7).for_each(|rank| job[rank].btl.check(PeerId(0)));
    job.until("room in the queue for the rest", |job| {
        (1..7).filter(|&rank| job[rank].btl.state(PeerId(0)) != EndpointState::Connected).count() <= 2
    });
}

#[test]
fn payloads_written_from_where_they_lie_may_be_reused_at_once_even_as_the_socket_fills() {
    let mut job = job(2);
    job.connect(0, 1);
    let payload = |number: usize| pattern(number as _, [65_536, 9, 9, 9, 40_001, 0][number % 6]);
    let mut try_send = |number: &usize| {
        let mut bytes = payload(*number);
        // SAFETY: the vector outlives the call.
        let outcome = unsafe { job[0].btl.send_from(PeerId(1), b"x", bytes.as_ptr(), bytes.len()) };
        std::hint::black_box(&mut bytes).fill(0);
        outcome == Outcome::Done
    };
    let sent = (0..).take_while(&mut try_send).count();
    let messages = job.receive(1, sent);
    assert!(sent > 6 && messages.iter().enumerate().all(|(number, it)| it.payload == payload(number)));
}

/// Rank 0 sends up to `count` messages before rank 1's kernel falls silent, and one after if `sends_on`.
fn assert_a_partition_is_noticed(count: usize, sends_on: bool) {
    let mut job = job(2);
    let stream = play_rank_1(&mut job);
    let payload = pattern(0, 60_000);
    let _taken = (0..count).take_while(|_| job[0].try_send(1, b"x", &payload) == Outcome::Done).count();
    job.linger(Duration::from_millis(300));
    let drop_every_packet = SockFilter::new((libc::BPF_RET | libc::BPF_K) as u16, 0, 0, 0);
    SockRef::from(&stream).attach_filter(&[drop_every_packet]).unwrap();
    if sends_on {
        job.send(0, 1, b"x", &[]);
    }
    job.watches.push((0, 1));
    assert!(loss(&mut job, 0).contains("to 127.0.0.1 timed out"));
}

#[test]
fn a_partition_is_noticed_by_a_rank_that_only_waits() {
    assert_a_partition_is_noticed(0, false);
}

#[test]
fn a_partition_is_noticed_with_a_send_unacknowledged() {
    assert_a_partition_is_noticed(0, true);
}

#[test]
fn a_partition_is_noticed_behind_full_buffers() {
    assert_a_partition_is_noticed(usize::MAX, false);
}

#[test]
fn a_malformed_frame_or_a_stray_reply_ends_only_that_connection() {
    for (frame, cause) in [
        (Frame::Send { header: b"x", len: 1 << 30 }, "a malformed frame"),
        (Frame::Reply { len: 0 }, "a reply that fits no request"),
        (Frame::Refusal, "a refusal of nothing"),
    ] {
        let mut job = job(3);
        let stream = play_rank_1(&mut job);
        say(&stream, frame, &[]);
        assert!(loss(&mut job, 0).contains(cause));
        job.connect(0, 2);
    }
}

#[test]
fn a_reply_longer_than_its_get_writes_nothing() {
    let mut job = job(2);
    let stream = play_rank_1(&mut job);
    let mut memory = [0_u8; 16];
    let (local, remote) = (memory.as_mut_ptr(), RemoteMemory::default());
    let outcome = job[0].try_post(1, |btl, peer, token| {
        // SAFETY: `memory` outlives the get, which ends with the connection.
        unsafe { btl.get(peer, Transfer { local, local_key: LocalKey(0), remote, len: 8, token }) }
    });
    assert_eq!(outcome, Outcome::Posted);
    say(&stream, Frame::Reply { len: 16 }, &[1; 16]);
    assert!(loss(&mut job, 0).contains("fits no request"));
    assert!(job[0].events.completions[0].1.is_err() && memory == [0; 16]);
}

#[test]
fn wrapping_and_unaligned_addresses_are_refused_and_released_memory_is_left_alone() {
    let mut job = job(2);
    let mut stream = play_rank_1(&mut job);
    let mut memory = [0_u64; 4];
    // SAFETY: `memory` outlives the registration.
    let region =
        unsafe { job[0].btl.register(memory.as_mut_ptr().cast(), 32, Access::all() - Access::UNATTENDED) };
    let region = region.unwrap();
    let remote = RemoteMemory { address: memory.as_ptr() as u64, key: region.key };
    for frame in [
        Frame::Get { remote: RemoteMemory { address: u64::MAX - 3, ..remote }, len: 8 },
        Frame::Atomic { remote: remote.offset(1), op: AtomicOp::Add(1) },
    ] {
        say(&stream, frame, &[]);
        let mut answer = [0; 8];
        hear(&mut job, &stream, &mut answer);
        assert_eq!(Frame::parse(&answer), Ok(Some((Frame::Refusal, &[][..]))));
    }
    say(&stream, Frame::Put { remote, len: 32 }, &[0xff; 8]);
    // SAFETY: the word is valid, and only this thread's polls write to it.
    job.until("the put to begin", |_| unsafe { memory.as_ptr().read_volatile() } != 0);
    job[0].btl.deregister(region);
    let _may_be_closed = stream.write_all(&[0xff; 24]);
    assert!(loss(&mut job, 0).contains("memory was released"));
    assert_eq!(memory, [u64::MAX, 0, 0, 0]);
}

#[test]
fn the_parsers_bear_arbitrary_bytes() {
    fn bears(kind: u8, header_len: u8, len: u8, rest: Vec<u8>) {
        fuzz::frames(&[&[kind % 12, 0, header_len % 8 * 8, 0, len, 0, 0, 0][..], &rest].concat());
        fuzz::frames(&rest);
        fuzz::handshake(&rest);
    }
    quickcheck::QuickCheck::new()
        .rng(quickcheck::Gen::new(300))
        .tests(2000)
        .quickcheck(bears as fn(_, _, _, _));
}
