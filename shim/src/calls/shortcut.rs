//! The commonest cases of the commonest calls, straight from their C arguments.
//!
//! Each makes every check that its call makes. At the first doubt it answers `None`, having done nothing, and
//! the call itself runs. So nothing here has to be ready to build an error, which is most of their length.

use halyard_runtime::lifecycle;
use halyard_runtime::p2p::{Tag, shortcut};
use halyard_runtime::request::Request;

use crate::prelude::*;

type CommHandle<A> = Handle<A, kind::Comm>;
type TypeHandle<A> = Handle<A, kind::Datatype>;

#[inline(always)]
fn resolve<'call, A: Abi>(
    base: *mut c_void,
    count: i64,
    datatype: TypeHandle<A>,
    comm: CommHandle<A>,
) -> Option<(usize, &'call Comm)> {
    (lifecycle::is_running() && Type::is_address(base.cast())).then_some(())?;
    Some((datatype.known::<Type>()?.dense_len(count as usize)?, comm.known()?))
}

#[inline(always)]
pub unsafe fn send<A: Abi>(
    buf: *mut c_void,
    count: impl Into<i64>,
    datatype: TypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: CommHandle<A>,
) -> Option<()> {
    let (len, comm) = resolve(buf, count.into(), datatype, comm)?;
    // SAFETY: MPI obliges the program to give valid memory.
    unsafe { shortcut::send(comm, dest as u32, (tag >= 0).then_some(Tag(tag))?, buf.cast(), len) }
}

#[inline(always)]
pub unsafe fn isend<A: Abi>(
    buf: *mut c_void,
    count: impl Into<i64>,
    datatype: TypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    request: *mut RequestHandle<A>,
) -> Option<()> {
    // SAFETY: the arguments are the program's.
    unsafe {
        let request = request.as_mut()?;
        send(buf, count, datatype, dest, tag, comm).map(|()| *request = Request::DONE.into())
    }
}

#[inline(always)]
pub unsafe fn irecv<A: Abi>(
    buf: *mut c_void,
    count: impl Into<i64>,
    datatype: TypeHandle<A>,
    source: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    request: *mut RequestHandle<A>,
) -> Option<()> {
    let (len, comm) = resolve(buf, count.into(), datatype, comm)?;
    let tag = if tag >= 0 { Some(Tag(tag)) } else { (tag == A::ANY_TAG).then_some(None)? };
    let source = (source != A::ANY_SOURCE).then_some(source as u32);
    // SAFETY: MPI obliges the program to give valid memory, and to keep it until the receive is complete.
    unsafe {
        let request = request.as_mut()?;
        shortcut::start_receive(comm, source, tag, buf.cast(), len).map(|started| *request = started.into())
    }
}
