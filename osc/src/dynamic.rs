//! Dynamic windows: attaching memory, and learning what a target has attached.
//!
//! Each member logs what it attaches and detaches. An origin reads the log by RDMA and replays it into a cached
//! table, so an operation that hits the cache costs no round trip. On a miss it reads the new entries. A member
//! that detaches marks the caches of its table stale. A full log is rewritten with only what is attached.

use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use halyard_btl::PeerId;
use halyard_pml::Pml;
use hashbrown::HashMap;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::driver::Driver;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::layout::{LOG_HEADER, WORD};
use crate::region::{Region, Registration};
use crate::window::attachments::{Attachments, Replica, Table};
use crate::window::{Window, locked};

const FIRST_CAPACITY: usize = 64;

/// Says where a member's log is.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    /// A sequence lock: it is odd while the log is being rewritten.
    version: u64,
    len: u64,
    log: Region,
}

type HeaderWords = [u64; size_of::<Header>() / WORD];

impl<D: Driver> Window<D> {
    /// Adds memory to a dynamic window.
    ///
    /// # Safety
    /// It must stay valid until it is detached or the window is closed.
    pub unsafe fn attach(&self, base: *mut u8, len: usize) -> Result {
        let start = base.addr() as u64;
        D::with(|pml| {
            let all = &mut *locked(&self.attachments);
            if len == 0 {
                *all.empty.entry(start).or_default() += 1;
                return Ok(());
            }
            let is_clear = start.checked_add(len as u64).is_some_and(|end| {
                all.table.0.range(..end).next_back().is_none_or(|(_, it)| it.end() <= start)
            });
            ensure!(is_clear, Attach, "the {len} bytes at {base:p} overlap memory that is attached already");
            let refused = |error| Error::new(ErrorKind::Attach, error);
            // A route's peer may have failed since the window was made.
            let routes = self.living_routes(pml);
            // The log always has room to detach every region, so that detaching cannot fail.
            let attached = all.registrations.len() + 1;
            if all.len + 1 + attached > all.capacity {
                let capacity = (3 * attached).next_power_of_two().max(FIRST_CAPACITY);
                if let Entry::Vacant(vacancy) = all.logs.entry(capacity) {
                    let mut log = vec![Region::default(); capacity].into_boxed_slice();
                    // SAFETY: the log is dropped only after it is deregistered.
                    let registration = unsafe {
                        Registration::new(pml, &routes, log.as_mut_ptr().cast(), size_of_val(&*log))
                    };
                    vacancy.insert((log, registration.map_err(refused)?));
                }
                self.rewrite_log(all, capacity);
            }
            // SAFETY: the caller vouches for the memory.
            let registration = unsafe { Registration::new(pml, &routes, base, len) }.map_err(refused)?;
            self.log(all, registration.region);
            all.registrations.insert(start, registration);
            Ok(())
        })
    }

    /// Removes the memory that was attached at `base`.
    pub fn detach(&self, base: *const u8) -> Result {
        let start = base.addr() as u64;
        let registration = {
            let all = &mut *locked(&self.attachments);
            let Some(registration) = all.registrations.remove(&start) else {
                let count = all.empty.remove(&start).unwrap_or(0);
                ensure!(count > 0, Attach, "no memory was attached to the window at {base:p}");
                all.empty.extend((count > 1).then(|| (start, count - 1)));
                return Ok(());
            };
            let mut end = registration.region;
            end.len = 0;
            self.log(all, end);
            registration
        };
        for rank in 0..self.size() {
            if self.own_word(self.layout.subscribed(rank)).swap(0, SeqCst) != 0 {
                // An origin that cannot be reached cannot reach the memory either.
                _ = self.set_flag(rank, self.layout.stale(self.rank));
            }
        }
        D::with(|pml| registration.deregister(pml));
        Ok(())
    }

    fn log(&self, all: &mut Attachments, entry: Region) {
        all.logs.get_mut(&all.capacity).expect("the log has room").0[all.len] = entry;
        all.len += 1;
        all.table.replay(entry);
        self.own_word(LOG_HEADER + std::mem::offset_of!(Header, len)).store(all.len as u64, SeqCst);
    }

    fn rewrite_log(&self, all: &mut Attachments, capacity: usize) {
        let (log, registration) = all.logs.get_mut(&capacity).expect("the buffer has been made");
        let version = self.own_word(LOG_HEADER).fetch_add(1, SeqCst) + 2;
        log.iter_mut().zip(all.table.0.values()).for_each(|(entry, region)| *entry = *region);
        (all.capacity, all.len) = (capacity, all.table.0.len());
        let header = Header { version, len: all.len as u64, log: registration.region };
        let words: HeaderWords = zerocopy::transmute!(header);
        for (index, word) in words.into_iter().enumerate().rev() {
            self.own_word(LOG_HEADER + index * WORD).store(word, SeqCst);
        }
    }

    fn living_routes(&self, pml: &mut Pml) -> Vec<PeerId> {
        if self.routes.iter().all(|&peer| !pml.has_failed(peer)) {
            return self.routes.clone();
        }
        let others = (0..self.size()).filter(|&rank| rank != self.rank).map(|rank| self.targets[rank].peer);
        let by_module: HashMap<_, _> =
            others.filter_map(|peer| Some((pml.module_name(peer)?, peer))).collect();
        by_module.into_values().collect()
    }

    /// What `select` finds in the table of `rank`. The cached table is refreshed if it finds nothing there.
    pub(crate) fn attached(
        &self,
        rank: usize,
        select: impl Fn(&Table) -> Option<Arc<[Region]>>,
    ) -> Result<Option<Arc<[Region]>>> {
        if rank == self.rank {
            return Ok(select(&locked(&self.attachments).table));
        }
        let stale = self.own_word(self.layout.stale(rank));
        let is_usable = |replica: &&Replica| replica.is_current && stale.load(SeqCst) == 0;
        let found =
            locked(&self.attachments).replicas.get(&rank).filter(is_usable).and_then(|it| select(&it.table));
        if found.is_some() {
            return Ok(found);
        }
        // One thread reads the log at a time.
        let _guard = self.guard(rank);
        let read = self.replica(rank, |replica| {
            replica.is_current = false;
            stale.store(0, SeqCst);
            replica.read
        });
        let (Header { version, len, .. }, entries) = self.read_log(rank, read)?;
        Ok(self.replica(rank, |replica| {
            if version != replica.read.0 {
                replica.table = Table::default();
            }
            entries.into_iter().for_each(|entry| replica.table.replay(entry));
            (replica.read, replica.is_current) = ((version, len), true);
            select(&replica.table)
        }))
    }

    fn replica<T>(&self, rank: usize, work: impl FnOnce(&mut Replica) -> T) -> T {
        work(locked(&self.attachments).replicas.entry(rank).or_default())
    }

    /// The entries of the log of `rank` that follow the `known` ones, or all if it has another version now.
    fn read_log(&self, rank: usize, (version, known): (u64, u64)) -> Result<(Header, Vec<Region>)> {
        let read_header = || {
            let mut words = HeaderWords::new_zeroed();
            self.read_words(rank, LOG_HEADER, &mut words).map(|()| -> Header { zerocopy::transmute!(words) })
        };
        self.set_flag(rank, self.layout.subscribed(self.rank))?;
        let (mut before, mut attempts) = (read_header()?, 0u32);
        loop {
            // Two readings that agree show that the header is not torn, and a third that the log is not.
            let header = read_header()?;
            let agree = before.version == header.version && before.log.as_bytes() == header.log.as_bytes();
            let first = if header.version == version { known } else { 0 };
            let entry_len = size_of::<Region>() as u64;
            if agree && header.version % 2 == 0 && (first..=header.log.len / entry_len).contains(&header.len)
            {
                let mut entries = vec![Region::default(); (header.len - first) as usize];
                let address = header.log.address + first * entry_len;
                self.read_remote(rank, header.log, address, entries.as_mut_bytes())?;
                if read_header()?.version == header.version {
                    return Ok((header, entries));
                }
            }
            (before, attempts) = (header, attempts.saturating_add(1));
            D::back_off(attempts);
            self.check_alive(rank)?;
        }
    }
}
