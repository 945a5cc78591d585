//! What the Fortran library asks of this one for an array section with gaps.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use foldhash::fast::FixedState;
use halyard_fortran::sections::{Overlay, Raised};
use halyard_fortran::{Owner, SectionCalls, Site};
use halyard_runtime::datatype::{Constructor, Datatype, Predefined, Section, Staged};

use crate::calls::{handle_from_int, handle_to_int};
use crate::prelude::*;
use crate::{CallScope, objects, raise};

/// Making a datatype takes longer than a small message, and a program sends the same few shapes again and again. So
/// the first small ones are kept for good, with their handles, in a hash table that is read without a lock.
static KEPT: [OnceLock<Box<Kept>>; 1024] = [const { OnceLock::new() }; 1024];
/// How many slots a shape may try.
const PROBES: usize = 8;
/// In bytes of data.
const LARGEST_KEPT: usize = 64 << 10;

struct Kept {
    section: Section,
    /// The number of partitions, and the count and type of each.
    data: (usize, usize, Predefined),
    handle: c_int,
}

/// The functions that the library for `A` exports as one table.
pub const fn section_calls<A: Abi>() -> SectionCalls {
    SectionCalls {
        overlay: overlay::<A>,
        release,
        require_run: require_run::<A>,
        stage: stage::<A>,
        unstage: unstage::<A>,
    }
}

/// Raises an error as the call at `site` would.
fn raised<A: Abi, T>(site: Site, outcome: Result<T>) -> Raised<T> {
    outcome.map_err(|error| match site.owner {
        Owner::Comm(comm) => raise::on::<A, objects::Comm>(error, site.call, handle_from_int(comm)),
        Owner::Win(win) => raise::on::<A, objects::Win>(error, site.call, handle_from_int(win)),
        Owner::Session(it) => raise::on::<A, objects::Session>(error, site.call, handle_from_int(it)),
        Owner::File(file) => raise::on_file::<A>(error, site.call, Some(&handle_from_int(file))),
        Owner::Nobody => raise::on_default::<A>(error, site.call),
    })
}

fn overlay<A: Abi>(
    site: Site,
    section: &Section,
    partitions: usize,
    count: usize,
    datatype: c_int,
) -> Raised<Option<Overlay>> {
    let _scope = CallScope::begin();
    // The call itself reports a bad datatype, unless it ignores this buffer.
    let handle = handle_from_int::<A, _>(datatype);
    let Ok(datatype) = handle.get().and_then(Type::committed) else {
        return Ok(None);
    };
    let outcome = (|| {
        let (all, size) = (count.saturating_mul(partitions), section.size());
        let span = datatype.span(all)?;
        ensure!(
            span.is_empty() || span.start >= 0 && span.end as usize <= size,
            Count,
            "{all} items of the datatype take bytes {span:?}, but the array section has {size} bytes"
        );
        let meets_a_gap = !span.is_empty() && span.end as usize > section.run();
        meets_a_gap.then(|| find_or_make::<A>(section, partitions, count, datatype)).transpose()
    })();
    raised::<A, _>(site, outcome)
}

fn find_or_make<A: Abi>(
    section: &Section,
    partitions: usize,
    count: usize,
    datatype: &Datatype,
) -> Result<Overlay> {
    let make = || {
        Ok(handle_to_int(Handle::<A, _>::issue(Type::of(&layout(section, partitions, count, datatype)?))?))
    };
    let temporary = |datatype| Overlay { datatype, is_temporary: true };
    let is_small = |size: usize| size * count <= LARGEST_KEPT && section.run().is_multiple_of(size);
    let Some(named) = datatype.as_predefined().filter(|it| it.dense_size().is_some_and(is_small)) else {
        return make().map(temporary);
    };
    let data = (partitions, count, named);
    let first = FixedState::default().hash_one((section, count)) as usize;
    for slot in (0..PROBES).map(|probe| &KEPT[first.wrapping_add(probe) % KEPT.len()]) {
        match slot.get() {
            Some(kept) if kept.data == data && kept.section == *section => {
                return Ok(Overlay { datatype: kept.handle, is_temporary: false });
            }
            Some(_) => {}
            None => {
                let handle = make()?;
                // Another thread may have taken the slot.
                let is_temporary =
                    slot.set(Box::new(Kept { section: section.clone(), data, handle })).is_err();
                return Ok(Overlay { datatype: handle, is_temporary });
            }
        }
    }
    make().map(temporary)
}

/// One partition, with the extent that leads to the next.
fn layout(section: &Section, partitions: usize, count: usize, datatype: &Datatype) -> Result<Datatype> {
    let inner = section.overlay(count, datatype)?;
    if partitions == 1 {
        return Ok(inner);
    }
    let step = usize::try_from(datatype.extent()).ok().and_then(|extent| section.step(extent * count));
    let uneven =
        || error!(Buffer, "the partitions differ in shape; divide the array section along its last index");
    Ok(Datatype::new(Constructor::Resized { lower_bound: 0, extent: step.ok_or_else(uneven)?, inner })?)
}

fn release(datatype: c_int) {
    Type::table().release(datatype as u32);
}

fn require_run<A: Abi>(site: Site, section: &Section, len: usize) -> Raised<()> {
    let run = section.run();
    let gap = || error!(Buffer, "the array section has a gap after {run} bytes; pass a contiguous array");
    raised::<A, _>(site, if len <= run { Ok(()) } else { Err(gap()) })
}

unsafe fn stage<A: Abi>(
    site: Site,
    base: *mut u8,
    section: &Section,
    is_written: bool,
) -> Raised<(*mut u8, *mut c_void)> {
    let _scope = CallScope::begin();
    let outcome = find_or_make::<A>(section, 1, section.size(), &Predefined::Byte.into()).and_then(|bytes| {
        // SAFETY: MPI obliges the program to keep the section valid while the call or its request uses it.
        let section =
            handle_from_int::<A, _>(bytes.datatype).get().and_then(|it: &Type| unsafe { it.buffer(base, 1) });
        if bytes.is_temporary {
            release(bytes.datatype);
        }
        // SAFETY: likewise.
        Ok(Box::new(unsafe { Staged::new(section?, is_written) }))
    });
    raised::<A, _>(site, outcome).map(|mut staged| (staged.address(), Box::into_raw(staged).cast()))
}

unsafe fn unstage<A: Abi>(staged: *mut c_void, request: Option<c_int>) {
    // SAFETY: `stage` made it, and it comes back once.
    let mut staged = *unsafe { Box::from_raw(staged.cast::<Staged>()) };
    match request.and_then(|it| handle_from_int::<A, kind::Request>(it).request().ok()?) {
        Some(request) => request.keep(staged).expect("a collective has just made the request"),
        None => staged.copy_out(),
    }
}
