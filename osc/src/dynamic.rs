//! The memory of a dynamic window.
//!
//! Each member lists what it has attached in a table that origins copy. An origin that misses copies it
//! anew, and a member that detaches tells those who have a copy. So an operation that hits asks nobody.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use halyard_pml::Pml;
use hashbrown::HashMap;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::control::{TABLE_HEADER, WORD};
use crate::error::{Result, ensure};
use crate::region::{Exposure, Region};
use crate::traffic::Direction;
use crate::{Driver, Error, Fault, Window, locked};

const FIRST_CAPACITY: usize = 64;

/// Says where a member's table is.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    /// Odd while the table changes.
    version: u64,
    len: u64,
    table: Region,
}

type HeaderWords = [u64; size_of::<Header>() / WORD];

#[derive(Default)]
pub(crate) struct Attachments {
    /// By address.
    attached: Vec<Exposure>,
    /// The table is the last. The outgrown ones stay, since an origin may be reading one.
    tables: Vec<(Box<[Region]>, Exposure)>,
    /// Regions of no bytes, which only need to be detachable.
    empty: Vec<u64>,
    copies: HashMap<usize, Arc<[Region]>>,
}

impl Attachments {
    pub fn regions(&self) -> &[Region] {
        self.tables.last().map_or(&[], |(table, _)| &table[..self.attached.len()])
    }

    pub fn withdraw(&mut self, pml: &mut Pml) {
        self.attached.drain(..).for_each(|exposure| exposure.withdraw(pml));
        self.tables.drain(..).for_each(|(_table, exposure)| exposure.withdraw(pml));
    }
}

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
                all.empty.push(start);
                return Ok(());
            }
            let index = all.regions().partition_point(|region| region.end() <= start);
            let is_clear = start
                .checked_add(len as u64)
                .is_some_and(|end| all.regions().get(index).is_none_or(|next| end <= next.address));
            ensure!(is_clear, Attach, "the {len} bytes at {base:p} overlap memory that is attached already");
            let refused = |error| Error::new(Fault::Attach, error);
            // A route's peer may have failed since the window was made.
            let routes = self.living_routes(pml);
            if all.tables.last().is_none_or(|(table, _)| table.len() == all.attached.len()) {
                let mut table =
                    vec![Region::default(); FIRST_CAPACITY << all.tables.len()].into_boxed_slice();
                table[..all.attached.len()].copy_from_slice(all.regions());
                // SAFETY: the table is dropped only after it is withdrawn.
                let exposure =
                    unsafe { Exposure::new(pml, &routes, table.as_mut_ptr().cast(), size_of_val(&*table)) };
                all.tables.push((table, exposure.map_err(refused)?));
            }
            // SAFETY: the caller vouches for the memory.
            all.attached.insert(index, unsafe { Exposure::new(pml, &routes, base, len) }.map_err(refused)?);
            self.publish(all, index);
            Ok(())
        })
    }

    /// Removes the memory that was attached at `base`.
    pub fn detach(&self, base: *const u8) -> Result {
        let start = base.addr() as u64;
        let exposure = {
            let all = &mut *locked(&self.attachments);
            let Ok(index) = all.regions().binary_search_by_key(&start, |region| region.address) else {
                let index = all.empty.iter().position(|&address| address == start);
                ensure!(index.is_some(), Attach, "no memory was attached to the window at {base:p}");
                index.map(|index| all.empty.swap_remove(index));
                return Ok(());
            };
            let exposure = all.attached.remove(index);
            self.publish(all, index);
            exposure
        };
        for rank in 0..self.size() {
            if self.own_word(self.layout.subscribed(rank)).swap(0, SeqCst) != 0 {
                // One that cannot be told cannot reach the memory either.
                _ = self.raise_flag(rank, self.layout.stale(self.rank));
            }
        }
        D::with(|pml| exposure.withdraw(pml));
        Ok(())
    }

    /// Rewrites the table from entry `first` on.
    fn publish(&self, all: &mut Attachments, first: usize) {
        let Some((table, exposure)) = all.tables.last_mut() else { return };
        let version = self.own_word(TABLE_HEADER).fetch_add(1, SeqCst) + 2;
        for (entry, attached) in table.iter_mut().zip(&all.attached).skip(first) {
            *entry = attached.region;
        }
        let header = Header { version, len: all.attached.len() as u64, table: exposure.region };
        let words: HeaderWords = zerocopy::transmute!(header);
        for (index, word) in words.into_iter().enumerate().rev() {
            self.own_word(TABLE_HEADER + index * WORD).store(word, SeqCst);
        }
    }

    fn living_routes(&self, pml: &mut Pml) -> Vec<halyard_btl::PeerId> {
        if self.routes.iter().all(|&peer| !pml.has_failed(peer)) {
            return self.routes.clone();
        }
        let others = (0..self.size()).filter(|&rank| rank != self.rank).map(|rank| self.targets[rank].peer);
        let by_module: HashMap<_, _> =
            others.filter_map(|peer| Some((pml.module_name(peer)?, peer))).collect();
        by_module.into_values().collect()
    }

    /// The table of `rank`, if `fits` accepts it.
    pub(crate) fn table_that(
        &self,
        rank: usize,
        fits: impl Fn(&[Region]) -> bool,
    ) -> Result<Option<Arc<[Region]>>> {
        if rank == self.rank {
            // Nothing looks at the regions of mapped memory.
            return Ok(fits(locked(&self.attachments).regions()).then(|| self.targets[rank].memory.clone()));
        }
        let stale = self.own_word(self.layout.stale(rank));
        let copy = {
            let copies = &mut locked(&self.attachments).copies;
            if stale.load(SeqCst) != 0 {
                stale.store(0, SeqCst);
                copies.remove(&rank);
            }
            copies.get(&rank).cloned()
        };
        if let Some(copy) = copy.filter(|copy| fits(copy)) {
            return Ok(Some(copy));
        }
        // Two threads could otherwise leave the older of their copies.
        let _engaged = self.engage(rank);
        let copy = self.copy_table(rank)?;
        locked(&self.attachments).copies.insert(rank, copy.clone());
        Ok(Some(copy).filter(|copy| fits(copy)))
    }

    fn copy_table(&self, rank: usize) -> Result<Arc<[Region]>> {
        let header = || {
            let mut words = HeaderWords::new_zeroed();
            self.read_words(rank, TABLE_HEADER, &mut words).map(|()| words)
        };
        self.raise_flag(rank, self.layout.subscribed(self.rank))?;
        let mut before = header()?;
        for round in 0.. {
            // Two equal readings show that the header is not torn, and a third that the table is not.
            let words = header()?;
            let Header { version, len, table } = zerocopy::transmute!(words);
            if words == before && version % 2 == 0 {
                let mut copy = vec![Region::default(); len as usize];
                let (to, len) = (copy.as_mut_ptr().cast(), size_of_val(&*copy));
                let posted = self.post(Direction::Get, rank, &[table], table.address, to, len);
                self.land(rank).and(posted)?;
                if header()? == words {
                    return Ok(copy.into());
                }
            }
            before = words;
            Self::pause(round);
            if self.is_lost(rank) {
                break;
            }
        }
        Err(D::with(|pml| self.loss(pml, rank)))
    }
}
