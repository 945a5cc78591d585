//! What the Fortran library asks of this one for an array section with gaps.

use halyard_fortran::{Owner, SectionCalls, Site};
use halyard_runtime::datatype::{Constructor, Section, Staged, Use};

use crate::calls::{handle_from_int, handle_to_int};
use crate::prelude::*;
use crate::{CallScope, objects, raise};

/// The functions that the library for `A` exports as one table.
pub const fn section_calls<A: Abi>() -> SectionCalls {
    SectionCalls {
        overlay: overlay::<A>,
        require_run: require_run::<A>,
        stage: stage::<A>,
        unstage: unstage::<A>,
    }
}

/// Raises an error as the call at `site` would.
fn raised<A: Abi, T>(site: Site, outcome: Result<T>) -> std::result::Result<T, c_int> {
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
) -> std::result::Result<Option<c_int>, c_int> {
    let _scope = CallScope::begin();
    // The call itself reports a bad datatype, unless it ignores this buffer.
    let Ok(datatype) = handle_from_int::<A, _>(datatype).get().and_then(Type::committed) else {
        return Ok(None);
    };
    let outcome = (|| {
        let (all, size) = (count.saturating_mul(partitions), section.size());
        let span = datatype.span(all)?;
        ensure!(
            span.start >= 0 && span.end as usize <= size,
            Count,
            "{all} items of the datatype take bytes {span:?}, but the array section has {size} bytes"
        );
        if span.end as usize <= section.run() {
            return Ok(None);
        }
        let mut layout = section.overlay(count, datatype)?;
        if partitions > 1 {
            let step = usize::try_from(datatype.extent()).ok().and_then(|it| section.step(it * count));
            let extent = step.ok_or_else(|| {
                error!(
                    Buffer,
                    "the partitions of the array section differ in shape; divide it along its last index"
                )
            })?;
            layout = Type::new(Constructor::Resized { lower_bound: 0, extent, inner: layout }, false)?
                .datatype()
                .clone();
        }
        Ok(Some(handle_to_int(Handle::<A, _>::issue(Type::of(&layout))?)))
    })();
    raised::<A, _>(site, outcome)
}

fn require_run<A: Abi>(site: Site, section: &Section, len: usize) -> std::result::Result<(), c_int> {
    let run = section.run();
    let gap = || error!(Buffer, "the array section has a gap after {run} bytes; pass a contiguous array");
    raised::<A, _>(site, if len <= run { Ok(()) } else { Err(gap()) })
}

unsafe fn stage<A: Abi>(
    site: Site,
    base: *mut u8,
    section: &Section,
    is_written: bool,
    has_request: bool,
) -> std::result::Result<(*mut u8, *mut c_void), c_int> {
    let usage = match (is_written, has_request) {
        (false, _) => Use::Reads,
        (true, false) => Use::Writes,
        (true, true) => Use::WritesLater,
    };
    // SAFETY: MPI obliges the program to keep the section valid while the call or its request uses it.
    let mut staged = Box::new(raised::<A, _>(site, unsafe { Staged::new(base, section, usage) })?);
    Ok((staged.address(), Box::into_raw(staged).cast()))
}

unsafe fn unstage<A: Abi>(staged: *mut c_void, request: Option<c_int>) {
    // SAFETY: `stage` made it, and it comes back once.
    let mut staged = *unsafe { Box::from_raw(staged.cast::<Staged>()) };
    match request.and_then(|it| handle_from_int::<A, kind::Request>(it).request().ok()?) {
        Some(request) => request.keep(staged).expect("a collective has just made the request"),
        None => staged.copy_out(),
    }
}
