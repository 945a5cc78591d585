//! Cases on put, get and atomics. Each runs what the module's capabilities offer.

use crate::conformance::{Fixture, Job, Node, pattern};
use crate::{Access, Atomic, AtomicOp, Capabilities, Outcome, Region, RemoteMemory, Token, Transfer};

/// Registered, aligned memory. It is leaked unless released, so that a failing case frees nothing
/// that a module still uses.
pub(super) struct Memory {
    base: *mut u8,
    len: usize,
    region: Region,
}

impl Memory {
    /// Everything but [`Access::UNATTENDED`].
    pub const SHARED: Access = Access::all().difference(Access::UNATTENDED);

    pub fn new(node: &mut Node, len: usize, access: Access) -> Self {
        let base = Box::into_raw(vec![0_u64; len.div_ceil(8)].into_boxed_slice()).cast();
        // SAFETY: the allocation is writable, and is freed only after it is deregistered.
        let region = unsafe { node.btl.register(base, len, access) }.expect("memory can be registered");
        Self { base, len, region }
    }

    pub fn release(self, node: &mut Node) {
        node.btl.deregister(self.region);
        let words = std::ptr::slice_from_raw_parts_mut(self.base.cast::<u64>(), self.len.div_ceil(8));
        // SAFETY: this is the box that `new` made, and no module may use it any more.
        drop(unsafe { Box::from_raw(words) });
    }

    pub fn at(&self, offset: usize) -> RemoteMemory {
        RemoteMemory { address: self.base as u64, key: self.region.key }.offset(offset)
    }

    pub fn transfer(&self, offset: usize, remote: RemoteMemory, len: usize) -> Transfer {
        assert!(offset + len <= self.len);
        let local = self.base.wrapping_add(offset);
        Transfer { local, local_key: self.region.local, remote, len, token: Token(0) }
    }

    fn read(&self) -> Vec<u8> {
        // SAFETY: the range is allocated and initialised, and cases read it only between operations.
        unsafe { std::slice::from_raw_parts(self.base, self.len) }.to_vec()
    }

    fn words(&self) -> Vec<u64> {
        self.read().as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect()
    }

    fn fill(&self, seed: usize) -> Vec<u8> {
        let bytes = pattern(seed, self.len);
        // SAFETY: the range is allocated, and cases write it only between operations.
        unsafe { self.base.copy_from_nonoverlapping(bytes.as_ptr(), self.len) };
        bytes
    }
}

/// A one-sided operation. An atomic stores the earlier value at the transfer's local address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Put,
    Get,
    Atomic(AtomicOp),
}

impl Operation {
    const INCREMENT: Self = Self::Atomic(AtomicOp::Add(1));
    pub const ALL: [Self; 3] = [Self::Put, Self::Get, Self::INCREMENT];

    pub fn offered(job: &Job) -> Vec<Self> {
        Self::ALL.into_iter().filter(|operation| operation.is_offered(job)).collect()
    }

    fn is_offered(self, job: &Job) -> bool {
        job[0].btl.limits().capabilities.contains(match self {
            Self::Put => Capabilities::PUT,
            Self::Get => Capabilities::GET,
            Self::Atomic(_) => Capabilities::ATOMIC,
        })
    }

    fn needs(self) -> Access {
        match self {
            Self::Put => Access::REMOTE_WRITE,
            Self::Get => Access::REMOTE_READ,
            Self::Atomic(_) => Access::REMOTE_ATOMIC,
        }
    }

    pub fn try_once(self, node: &mut Node, to: usize, transfer: Transfer) -> Outcome {
        let Transfer { remote, local, .. } = transfer;
        // SAFETY: cases release the memory at both ends only after their operations end.
        node.try_post(to, |btl, peer, token| unsafe {
            match self {
                Self::Put => btl.put(peer, Transfer { token, ..transfer }),
                Self::Get => btl.get(peer, Transfer { token, ..transfer }),
                Self::Atomic(op) => btl.atomic(peer, Atomic { op, remote, previous: local.cast(), token }),
            }
        })
    }

    #[track_caller]
    pub fn start(self, job: &mut Job, from: usize, to: usize, transfer: Transfer) {
        assert_ne!(job.insist(from, |node| self.try_once(node, to, transfer)), Outcome::Failed, "{self:?}");
    }
}

/// Waits for the operations of `rank`, which must all succeed.
#[track_caller]
fn settle(job: &mut Job, rank: usize) {
    job.until("completions", |job| job[rank].is_settled());
    for (_, result) in job[rank].events.completions.drain(..) {
        assert_eq!(result, Ok(()));
    }
}

/// Runs each offered put and get of each of `lens` between unaligned places, and checks both memories whole.
fn check_copies(job: &mut Job, owner: usize, access: Access, lens: &[usize]) {
    for operation in Operation::offered(job).into_iter().filter(|op| *op != Operation::INCREMENT) {
        for &len in lens {
            let local = Memory::new(&mut job[0], len + 16, Access::LOCAL_WRITE);
            let remote = Memory::new(&mut job[owner], len + 16, access);
            let (mut here, mut there) = (local.fill(len), remote.fill(len + 1));
            operation.start(job, 0, owner, local.transfer(3, remote.at(5), len));
            settle(job, 0);
            match operation {
                Operation::Put => there[5..][..len].copy_from_slice(&here[3..][..len]),
                _ => here[3..][..len].copy_from_slice(&there[5..][..len]),
            }
            assert!(local.read() == here && remote.read() == there, "{operation:?} of {len} bytes");
            local.release(&mut job[0]);
            remote.release(&mut job[owner]);
        }
    }
}

/// Sizes from nothing to several megabytes, with the bytes in place at completion and no others changed.
pub fn puts_and_gets_move_exactly_their_bytes(fixture: Fixture) {
    let (mut job, other) = fixture.pair();
    let limits = job[0].btl.limits();
    let inline = limits.max_inline.min(1 << 20);
    let lens = [0, 1, 8, 63, inline, inline + 1, 4096, 65_537, 300_000, 6 << 20];
    check_copies(&mut job, other, Memory::SHARED, &lens.map(|len| len.min(limits.max_rdma)));
}

/// Both sides start many transfers at once, with sends between them.
pub fn many_transfers_may_cross_each_other(fixture: Fixture) {
    const COUNT: usize = 300;
    let (mut job, other) = fixture.pair();
    let len = job[0].btl.limits().max_rdma.min(20_001);
    for operation in Operation::offered(&job).into_iter().filter(|op| *op != Operation::INCREMENT) {
        let sides = [(0, other), (other, 0)].map(|(from, to)| {
            let [local, remote] =
                [from, to].map(|rank| Memory::new(&mut job[rank], COUNT * len, Memory::SHARED));
            let bytes = if operation == Operation::Put { local.fill(from) } else { remote.fill(to) };
            (from, to, local, remote, bytes)
        });
        for at in (0..COUNT).map(|number| number * len) {
            for (from, to, local, remote, _) in &sides {
                operation.start(&mut job, *from, *to, local.transfer(at, remote.at(at), len));
                job.send(*from, *to, b"between", &[]);
            }
        }
        for (from, to, local, remote, bytes) in sides {
            settle(&mut job, from);
            assert!(local.read() == bytes && remote.read() == bytes, "{operation:?}");
            local.release(&mut job[from]);
            remote.release(&mut job[to]);
        }
        let count = if other == 0 { 2 * COUNT } else { COUNT };
        for rank in 0..=other {
            assert_eq!(job.receive(rank, count).len(), count);
        }
    }
}

/// Each side gets the other's buffer again and again, at once or in turn, and finds what was last written there.
pub fn rewritten_buffers_arrive_fresh(fixture: Fixture) {
    let (mut job, other) = fixture.pair();
    if !Operation::Get.is_offered(&job) {
        return;
    }
    for len in [100_001, 1_500_000].map(|len| len.min(job[0].btl.limits().max_rdma)) {
        let sides = [(0, other), (other, 0)].map(|(from, to)| {
            let [local, remote] = [from, to].map(|rank| Memory::new(&mut job[rank], len, Memory::SHARED));
            (from, to, local, remote)
        });
        for round in 0..6 {
            let written = sides.each_ref().map(|(from, to, local, remote)| {
                let bytes = remote.fill(2 * round + from);
                Operation::Get.start(&mut job, *from, *to, local.transfer(0, remote.at(0), len));
                if round % 2 == 0 {
                    settle(&mut job, *from);
                }
                bytes
            });
            for ((from, _, local, _), bytes) in sides.iter().zip(written) {
                settle(&mut job, *from);
                assert!(local.read() == bytes, "{len} bytes in round {round}");
            }
        }
        for (from, to, local, remote) in sides {
            local.release(&mut job[from]);
            remote.release(&mut job[to]);
        }
    }
}

/// Concurrent additions each see another value, and a swap happens only from the expected one.
pub fn atomics_are_atomic(fixture: Fixture) {
    const COUNT: usize = 200;
    let (size, owner) = if fixture.reaches_others { (3, 2) } else { (1, 0) };
    let mut job = Job::new(fixture, size);
    if !Operation::INCREMENT.is_offered(&job) {
        return;
    }
    let word = Memory::new(&mut job[owner], 24, Memory::SHARED);
    let adders =
        [0, owner / 2].map(|rank| (rank, Memory::new(&mut job[rank], COUNT * 8, Access::LOCAL_WRITE)));
    for number in 0..COUNT {
        for (rank, earlier) in &adders {
            Operation::INCREMENT.start(&mut job, *rank, owner, earlier.transfer(number * 8, word.at(8), 8));
        }
    }
    adders.iter().for_each(|(rank, _)| settle(&mut job, *rank));
    let mut seen: Vec<_> = adders.iter().flat_map(|(_, earlier)| earlier.words()).collect();
    seen.sort_unstable();
    let total = 2 * COUNT as u64;
    assert_eq!(seen, Vec::from_iter(0..total));

    let earlier = &adders[0].1;
    for (op, before, after) in [
        (AtomicOp::CompareSwap { expected: 1, new: 5 }, total, total),
        (AtomicOp::CompareSwap { expected: total, new: u64::MAX }, total, u64::MAX),
        (AtomicOp::Add(3), u64::MAX, 2),
    ] {
        Operation::Atomic(op).start(&mut job, 0, owner, earlier.transfer(0, word.at(8), 8));
        settle(&mut job, 0);
        assert_eq!((earlier.words()[0], word.words()), (before, vec![0, after, 0]), "{op:?}");
    }
    for (rank, memory) in adders.into_iter().chain([(owner, word)]) {
        memory.release(&mut job[rank]);
    }
}

/// The owner never polls, not even to accept the connection, and sends to it wait undisturbed.
pub fn unattended_regions_need_no_polling_by_their_owner(fixture: Fixture) {
    let Some(mut job) = fixture.several(2) else { return };
    if Operation::offered(&job).is_empty() {
        return;
    }
    job.away.push(1);
    let word = Memory::new(&mut job[1], 8, Access::all());
    let earlier = Memory::new(&mut job[0], 8, Access::LOCAL_WRITE);
    let lens = [8, job[0].btl.limits().max_rdma.min(6 << 20)];
    check_copies(&mut job, 1, Access::all(), &lens);
    job.send(0, 1, b"ahead of more operations", &[]);
    check_copies(&mut job, 1, Access::all(), &lens);
    if Operation::INCREMENT.is_offered(&job) {
        Operation::INCREMENT.start(&mut job, 0, 1, earlier.transfer(0, word.at(0), 8));
        settle(&mut job, 0);
        assert_eq!(word.words(), [1]);
    }
    job.away.clear();
    assert_eq!(job.receive(1, 1).len(), 1);
    word.release(&mut job[1]);
    earlier.release(&mut job[0]);
}

/// What the capabilities leave out is refused.
pub fn missing_abilities_answer_failed(fixture: Fixture) {
    let (mut job, other) = fixture.pair();
    job.connect(0, other);
    let [local, remote] = [0, other].map(|rank| Memory::new(&mut job[rank], 8, Memory::SHARED));
    for operation in Operation::ALL {
        let outcome =
            job.insist(0, |node| operation.try_once(node, other, local.transfer(0, remote.at(0), 8)));
        assert_eq!(outcome != Outcome::Failed, operation.is_offered(&job), "{operation:?}");
        settle(&mut job, 0);
    }
    local.release(&mut job[0]);
    remote.release(&mut job[other]);
}

/// A stale key, a range past either end, or a missing right. Each may cost the connection, so each
/// comes from a rank of its own.
pub fn accesses_outside_a_grant_fail_and_touch_nothing(fixture: Fixture) {
    const FAULTS: [&str; 4] = ["a stale key", "before the start", "past the end", "no right"];
    if !fixture.checks_keys {
        return;
    }
    let Some(mut job) = fixture.several(1 + Operation::ALL.len() * FAULTS.len()) else { return };
    let memory = Memory::new(&mut job[0], 64, Access::LOCAL_WRITE);
    let bytes = memory.fill(1);
    let cases = Operation::offered(&job).into_iter().flat_map(|op| FAULTS.map(|fault| (op, fault)));
    for (rank, (operation, fault)) in (1..).zip(cases) {
        let access = if fault == "no right" { Memory::SHARED - operation.needs() } else { Memory::SHARED };
        // SAFETY: the range is inside `memory`, which outlives the registration.
        let region = unsafe { job[0].btl.register(memory.base.wrapping_add(16), 28, access) }.unwrap();
        let offset = match fault {
            "before the start" => 8,
            "past the end" => 40,
            _ => 16,
        };
        let mut region = Some(region);
        let remote = RemoteMemory { key: region.unwrap().key, ..memory.at(offset) };
        region.take_if(|_| fault == "a stale key").into_iter().for_each(|stale| job[0].btl.deregister(stale));

        let local = Memory::new(&mut job[rank], 8, Access::LOCAL_WRITE);
        let outcome = job.insist(rank, |node| operation.try_once(node, 0, local.transfer(0, remote, 8)));
        job.until("the refusal", |job| job[rank].is_settled());
        let refused = job[rank].events.completions.pop().is_some_and(|(_, result)| result.is_err());
        assert!(refused || outcome == Outcome::Failed, "{operation:?} with {fault} succeeded");
        assert!(memory.read() == bytes && local.words() == [0], "{operation:?} with {fault} touched memory");
        local.release(&mut job[rank]);
        region.into_iter().for_each(|region| job[0].btl.deregister(region));
    }
    memory.release(&mut job[0]);
}
