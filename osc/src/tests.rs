//! Windows on a simulated network that needs registration, as verbs does, with a thread for each of two ranks.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use halyard_btl::sim::{Network, SimConfig};
use halyard_btl::{Btl, HostId, PeerId};
use halyard_datatype::{Buffer, Datatype, Predefined};
use halyard_host::heap::PeerHeaps;
use halyard_pml::{Config, ContextId, Pml};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::error::Result;
use crate::rdma::{Direction, Transfer};
use crate::region::Region;
use crate::{Assertion, Dispatcher, Driver, Error, ErrorKind, Memory, TargetBuffer, Team, Window};

thread_local! {
    static PROCESS: RefCell<Option<(Pml, Dispatcher<Member>)>> = const { RefCell::new(None) };
}

fn with_process<T>(action: impl FnOnce(&mut Pml, &mut Dispatcher<Member>) -> T) -> T {
    PROCESS.with_borrow_mut(|process| process.as_mut().map(|(pml, windows)| action(pml, windows)).unwrap())
}

struct Job {
    network: Network,
    barrier: Barrier,
    gathered: Mutex<[Vec<u8>; 2]>,
    heaps: PeerHeaps,
}

struct Member {
    job: Arc<Job>,
    rank: usize,
    windows: AtomicUsize,
}

impl Driver for Member {
    fn with<T>(action: impl FnOnce(&mut Pml) -> T) -> T {
        with_process(|pml, _| action(pml))
    }

    fn wait<T>(mut ready: impl FnMut(&mut Pml) -> Option<T>) -> T {
        loop {
            match Self::with(&mut ready) {
                Some(result) => return result,
                None => Self::poll(),
            }
        }
    }

    fn wait_timeout(limit: Duration, mut is_ready: impl FnMut() -> bool) -> bool {
        let deadline = Instant::now() + limit;
        Self::wait(|_| if is_ready() { Some(true) } else { (Instant::now() >= deadline).then_some(false) })
    }

    fn back_off(_attempts: u32) {
        Self::poll();
    }

    fn progress() -> bool {
        with_process(|pml, windows| pml.progress() | windows.serve(pml))
    }

    fn poll() {
        Self::progress();
    }

    fn is_oversubscribed() -> bool {
        false
    }
}

impl Team for Member {
    type Error = Error;

    fn rank(&self) -> usize {
        self.rank
    }

    fn peer(&self, rank: usize) -> PeerId {
        PeerId(rank as u32)
    }

    fn host(&self) -> HostId {
        HostId(self.rank as u64)
    }

    fn shares_memory(&self) -> bool {
        false
    }

    fn spare(&self) -> &crate::SpareSlot {
        static EMPTY: crate::SpareSlot = crate::SpareSlot::new();
        &EMPTY
    }

    fn peer_heaps(&self) -> &PeerHeaps {
        &self.job.heaps
    }

    fn open_windows(&self) -> usize {
        self.windows.load(SeqCst)
    }

    fn context(&self) -> ContextId {
        ContextId(self.open_windows() as u64)
    }

    fn gather<T: FromBytes + IntoBytes + Immutable>(&self, mine: T) -> Result<Vec<T>> {
        self.job.gathered.lock().unwrap()[self.rank] = mine.as_bytes().into();
        self.job.barrier.wait();
        let all =
            self.job.gathered.lock().unwrap().iter().map(|it| T::read_from_bytes(it).unwrap()).collect();
        self.job.barrier.wait();
        Ok(all)
    }
}

impl Member {
    /// A window on which every member is locked.
    fn open(&self, memory: Memory, size: usize) -> Arc<Window<Self>> {
        // SAFETY: no test gives memory.
        let window = Arc::new(unsafe { Window::create(self, memory, size, 1) }.unwrap());
        with_process(|pml, windows| windows.open(pml, window.clone()));
        self.windows.fetch_add(1, SeqCst);
        window.lock_all(Assertion::NoConflict).unwrap();
        window
    }
}

/// Runs `test` as both ranks. Each keeps its windows until the other has finished.
fn run(test: fn(&Member)) {
    let network = Network::new(2, SimConfig::calm());
    let job = Arc::new(Job {
        network,
        barrier: Barrier::new(2),
        gathered: Mutex::default(),
        heaps: PeerHeaps::new(),
    });
    let (ended, results) = std::sync::mpsc::channel();
    for rank in 0..2 {
        let (member, ended) = (Member { job: job.clone(), rank, windows: 0.into() }, ended.clone());
        thread::spawn(move || {
            let module: Box<dyn Btl> = Box::new(member.job.network.module(rank as u32));
            let pml =
                Pml::new(member.job.network.directory(rank as u32), vec![module.into()], Config::default());
            PROCESS.set(Some((pml, Dispatcher::default())));
            let whole = std::panic::AssertUnwindSafe(|| (test(&member), member.job.barrier.wait()));
            _ = ended.send(std::panic::catch_unwind(whole).is_ok());
        });
    }
    assert!(results.iter().take(2).all(|has_passed| has_passed));
}

/// Moves `bytes` to or from rank 1, and flushes.
fn transfer(window: &Window<Member>, direction: Direction, displacement: usize, bytes: &mut [u8]) -> Result {
    let datatype = &Datatype::from(Predefined::Byte);
    let place = TargetBuffer { rank: 1, displacement, count: bytes.len(), datatype };
    // SAFETY: the bytes outlive the flush.
    let posted = unsafe {
        let origin = Buffer::bytes(bytes.as_mut_ptr(), bytes.len());
        if direction == Direction::Put { window.put(&origin, place) } else { window.get(&origin, place) }
    };
    window.flush(1).and(posted)
}

fn assert_round_trip(window: &Window<Member>, displacement: usize, len: usize) {
    let (mut sent, mut got) = ((0..len).map(|at| (at % 251 + len) as u8).collect::<Vec<_>>(), vec![0; len]);
    transfer(window, Direction::Put, displacement, &mut sent).unwrap();
    transfer(window, Direction::Get, displacement, &mut got).unwrap();
    assert!(sent == got);
}

#[test]
fn buffers_that_cannot_be_registered_are_copied_through_one_that_is() {
    run(|member| {
        let window = member.open(Memory::Allocated(1), 100_000);
        if member.rank == 0 {
            member.job.network.refuse_registrations(0);
            [1, 300, 16 << 10, 99_999].into_iter().for_each(|len| assert_round_trip(&window, 1, len));
            window.close();
            assert_eq!(Member::with(|pml| pml.registrations().live), 0);
        }
    });
}

#[test]
fn a_failed_transfer_is_reported_by_its_request_and_flush_but_by_no_later_one() {
    run(|member| {
        let window = member.open(Memory::Allocated(1), 1000);
        if member.rank == 1 {
            return;
        }
        let (mut bytes, known) = ([0u8; 1000], window.targets[1].memory[0]);
        let mut keyless = Region::default();
        (keyless.address, keyless.len) = (known.address, known.len);
        let (remote, local) = (known.address, bytes.as_mut_ptr());
        let put = Transfer { direction: Direction::Put, rank: 1, remote, local, len: 1000 };
        let request = |region| {
            // SAFETY: the bytes outlive the wait.
            unsafe { window.post(put, &[region]) }.unwrap();
            window.pending(1).map_or(Ok(()), |batch| Member::wait(|pml| window.test(pml, batch)))
        };
        assert_eq!(request(keyless).unwrap_err().kind(), ErrorKind::Transport);
        request(known).unwrap();
        assert_eq!(window.flush(1).unwrap_err().kind(), ErrorKind::Transport);
        [8, 1000].into_iter().for_each(|len| assert_round_trip(&window, 0, len));
    });
}

#[test]
fn an_origin_reads_only_what_has_changed_among_many_attached_regions() {
    const REGIONS: usize = 3000;
    run(|member| {
        let (window, mut memory) = (member.open(Memory::Dynamic, 0), vec![0u8; 8 * REGIONS]);
        let (own, mut bytes_read) = (memory.as_mut_ptr(), 0);
        let base = member.gather(own.addr()).unwrap()[1];
        for at in (0..REGIONS).rev().map(|index| 8 * index) {
            let is_kept = at % 24 != 0;
            if member.rank == 1 {
                // SAFETY: the memory outlives the last use of the window.
                unsafe { window.attach(own.add(at), 8) }.unwrap();
                if !is_kept {
                    window.detach(own.wrapping_add(at)).unwrap();
                }
            }
            member.job.barrier.wait();
            if member.rank == 0 {
                let before = member.job.network.counters(0).bytes;
                assert_eq!(transfer(&window, Direction::Put, base + at, &mut [1; 8]).is_ok(), is_kept);
                bytes_read += member.job.network.counters(0).bytes - before;
            }
            member.job.barrier.wait();
        }
        assert!(bytes_read < 1000 * REGIONS as u64, "{bytes_read}");
    });
}
