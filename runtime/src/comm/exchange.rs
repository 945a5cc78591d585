//! The messages that constructors need, as plain data.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use halyard_coll::{Array, Blocks, Collective, Kind};
use halyard_pml::{Envelope, Pattern, Tag};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Comm, Lineage, Plane};
use crate::collective::{self, Launcher};
use crate::datatype::{Buffer, Datatype};
use crate::{ContextId, Error, Group, Rank, Result, engine, ensure, error, lifecycle};

/// A buffer that is only read.
pub(crate) fn source(bytes: &[u8]) -> Buffer {
    // SAFETY: each caller ends its transfers while it has the bytes.
    unsafe { Buffer::bytes(bytes.as_ptr().cast_mut(), bytes.len()) }
}

pub(crate) fn sink(bytes: &mut [u8]) -> Buffer {
    // SAFETY: as in `source`.
    unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) }
}

/// `values` with a block for each.
pub(crate) fn one_each<T: FromBytes + IntoBytes>(values: &mut [T]) -> Result<Blocks<'static>> {
    static BYTE: Datatype = Datatype::BYTE;
    let bytes = values.as_mut_bytes();
    // SAFETY: as in `source`.
    Ok(Blocks::Regular(unsafe { Array::new(bytes.as_mut_ptr(), bytes.len(), &BYTE) }?, size_of::<T>()))
}

pub(crate) fn zeroed<T: FromBytes>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values
        .try_reserve_exact(len)
        .map_err(|_| error!(NoMem, "out of memory for {len} items from other ranks"))?;
    values.resize_with(len, T::new_zeroed);
    Ok(values)
}

impl Lineage {
    /// Mixes in a number that the first member of `group` never draws twice, and passes down a binary tree.
    ///
    /// Members could count alone, but would have to keep a count for every group and tag that they ever used.
    pub(super) fn made_unique(self, group: &Group) -> Result<Self> {
        static DRAWN: AtomicU64 = AtomicU64::new(0);
        /// Passed on in place of the number, so that nobody waits for it in vain.
        const LOST: u64 = u64::MAX;
        let Some(Rank(me)) = group.rank_of(lifecycle::process().directory.my_id()) else { return Ok(self) };
        let context = ContextId(self.context().0 | Plane::Internal as u64);
        let (envelope, mut engine) = (Envelope { context, ..Envelope::default() }, engine::lock());
        let (mut number, mut outcome) = (DRAWN.fetch_add(1, Relaxed), Ok(()));
        if me > 0 {
            let (parent, room) = (group.peer(Rank((me - 1) / 2)), sink(number.as_mut_bytes()));
            // SAFETY: the transfer ends in the next line.
            let id = unsafe {
                engine.pml.receive(Pattern::exact(envelope), Some(parent), room, Default::default())
            };
            outcome = engine.finish_transfer(id).error.map_or(Ok(()), |it| Err(error!(ProcFailed, "{it}")));
            number = if outcome.is_ok() { number } else { LOST };
        }
        for child in (2 * me + 1..group.size()).take(2).map(|rank| group.peer(Rank(rank))) {
            // SAFETY: as above. A lost child is left for its own children to report.
            let id =
                unsafe { engine.pml.send(child, envelope, source(number.as_bytes()), Default::default()) };
            id.into_iter().for_each(|id| _ = engine.finish_transfer(id));
        }
        outcome?;
        ensure!(number != LOST, ProcFailed, "a member of the group has failed");
        Ok(self.with(number))
    }
}

impl Comm {
    fn exchange(&self, kind: Kind, collective: Collective<'_>) -> Result {
        // SAFETY: the call blocks, and its buffers are the caller's locals.
        unsafe { self.launch(kind, collective, None) }
    }

    /// Waits for every member.
    pub(crate) fn barrier(&self) -> Result {
        collective::barrier(self)
    }

    /// Every member's value, by rank.
    pub(crate) fn gather_from_all<T: FromBytes + IntoBytes + Immutable>(&self, mine: T) -> Result<Vec<T>> {
        let mut values = zeroed(self.peer_count() as usize)?;
        let (own, all) = (source(mine.as_bytes()), one_each(&mut values)?);
        self.exchange(Kind::Allgather, Collective::Allgather { own: Some(&own), all })?;
        Ok(values)
    }

    /// Gives each member its list, and returns the lists that were dealt to this one, joined by rank.
    pub(crate) fn deal<T: Copy + FromBytes + IntoBytes + Immutable>(
        &self,
        lists: &[Vec<T>],
    ) -> Result<Vec<T>> {
        let mut lens: Vec<_> = lists.iter().map(Vec::len).collect();
        self.exchange(Kind::Alltoall, Collective::Alltoall { send: None, receive: one_each(&mut lens)? })?;
        let mut dealt = lens.into_iter().map(zeroed::<T>).collect::<Result<Vec<_>>>()?;
        let sends: Vec<_> = lists.iter().map(|list| source(list.as_bytes())).collect();
        let receives: Vec<_> = dealt.iter_mut().map(|list| sink(list.as_mut_bytes())).collect();
        let (send, receive) = (Some(Blocks::Irregular(&sends)), Blocks::Irregular(&receives));
        self.exchange(Kind::Alltoallv, Collective::Alltoall { send, receive })?;
        Ok(dealt.concat())
    }

    /// Replaces every member's `bytes` with those of `root`. Not for intercommunicators.
    pub(crate) fn announce(&self, root: Rank, bytes: &mut Vec<u8>) -> Result {
        let bcast = |bytes: &mut [u8]| {
            self.exchange(Kind::Bcast, Collective::Bcast { data: &sink(bytes), root: root.0 as usize })
        };
        let mut len = bytes.len();
        bcast(len.as_mut_bytes())?;
        if self.rank != root {
            *bytes = zeroed(len)?;
        }
        bcast(bytes)
    }

    /// Sends `bytes` to `other`, and returns those that it sends.
    pub(crate) fn swap_bytes(&self, plane: Plane, other: Rank, tag: i32, bytes: &[u8]) -> Result<Vec<u8>> {
        let mut len = 0_usize;
        self.swap(plane, other, tag, bytes.len().as_bytes(), len.as_mut_bytes())?;
        let mut theirs = zeroed(len)?;
        self.swap(plane, other, tag, bytes, &mut theirs)?;
        Ok(theirs)
    }

    fn swap(&self, plane: Plane, other: Rank, tag: i32, ours: &[u8], theirs: &mut [u8]) -> Result {
        let (peer, context, tag) = (self.peer(other), self.context_of(plane), Tag(tag));
        let from = |source| Envelope { context, source, tag };
        let requests = {
            let pml = &mut engine::lock().pml;
            // SAFETY: both transfers end before this returns.
            unsafe {
                [
                    Some(pml.receive(
                        Pattern::exact(from(other)),
                        Some(peer),
                        sink(theirs),
                        Default::default(),
                    )),
                    pml.send(peer, from(self.rank), source(ours), Default::default()),
                ]
            }
        };
        let errors = requests
            .map(|request| request.and_then(|it| engine::wait_until(|engine| engine.pml.take(it)).error));
        match errors.into_iter().flatten().next() {
            None => Ok(()),
            Some(error) => Err(Error::of_transfer(error, &engine::lock().pml)),
        }
    }
}
