//! Sends, receives and probes.

use halyard_runtime::datatype::Buffer;
use halyard_runtime::p2p::{self, Destination, Message, Mode, Selector, Source, Tag};
use halyard_runtime::request::{Request, Status};

use crate::objects::handled_as;
use crate::prelude::*;

impl Object for Message {
    handled_as!(kind::Message, Message);
}

type TypeHandle<A> = Handle<A, kind::Datatype>;

/// An empty message needs no type, as in MPICH.
#[inline(always)]
fn buffer<A: Abi>(base: *mut u8, count: usize, datatype: TypeHandle<A>) -> Result<Buffer> {
    match datatype.try_get() {
        Some(datatype) => super::buffer(base, count, datatype),
        None if count == 0 && datatype.is_null() => Ok(Buffer::empty()),
        None => Err(datatype.invalid()),
    }
}

#[inline(always)]
pub(super) fn destination<A: Abi>(comm: &Comm, rank: c_int, tag: c_int) -> Result<Destination<'_>> {
    let is_nobody = rank as u32 >= comm.peer_count() && rank == A::PROC_NULL;
    let rank = if is_nobody { None } else { Some(comm.check_rank(rank, "destination")?) };
    if tag < 0 { Err(bad_tag(tag)) } else { Ok(Destination { comm, rank, tag: Tag(tag) }) }
}

#[inline(always)]
pub(super) fn selector<A: Abi>(comm: &Comm, source: c_int, tag: c_int) -> Result<Selector<'_>> {
    let source = match source {
        _ if (source as u32) < comm.peer_count() => Source::Rank(Rank(source as u32)),
        _ if source == A::ANY_SOURCE => Source::Any,
        _ if source == A::PROC_NULL => Source::Nobody,
        _ => Source::Rank(comm.check_rank(source, "source")?),
    };
    match tag {
        0.. => Ok(Selector { comm, source, tag: Some(Tag(tag)) }),
        _ if tag == A::ANY_TAG => Ok(Selector { comm, source, tag: None }),
        _ => Err(bad_tag(tag)),
    }
}

#[cold]
#[inline(never)]
fn bad_tag(tag: c_int) -> Error {
    error!(Tag, "tag {tag} is outside 0 to {}", c_int::MAX)
}

/// `MPI_Send`, `MPI_Rsend`, `MPI_Ssend`, `MPI_Bsend`
#[inline(always)]
pub fn send<A: Abi>(
    buf: *mut u8,
    count: usize,
    datatype: TypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: &Comm,
    mode: Mode,
) -> Result {
    destination::<A>(comm, dest, tag)?.send(buffer(buf, count, datatype)?, mode)
}

/// `MPI_Isend`, `MPI_Irsend`, `MPI_Issend`, `MPI_Ibsend`
#[inline(always)]
pub fn isend<A: Abi>(
    buf: *mut u8,
    count: usize,
    datatype: TypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: &Comm,
    request: RequestOut<A>,
    mode: Mode,
) -> Result {
    request.give(destination::<A>(comm, dest, tag)?.start_send(buffer(buf, count, datatype)?, mode)?)
}

/// `MPI_Send_init`, `MPI_Rsend_init`, `MPI_Ssend_init`, `MPI_Bsend_init`
pub fn send_init<A: Abi>(
    buf: *mut u8,
    count: usize,
    datatype: TypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: &Comm,
    request: RequestOut<A>,
    mode: Mode,
) -> Result {
    request.give(destination::<A>(comm, dest, tag)?.prepare_send(buffer(buf, count, datatype)?, mode))
}

/// `MPI_Recv`
#[inline(always)]
pub fn recv<A: Abi>(
    buf: *mut u8,
    count: usize,
    datatype: TypeHandle<A>,
    source: c_int,
    tag: c_int,
    comm: &Comm,
    status: StatusOut<A>,
) -> Result {
    status.conclude(selector::<A>(comm, source, tag)?.receive(buffer(buf, count, datatype)?))
}

/// `MPI_Irecv`
#[inline(always)]
pub fn irecv<A: Abi>(
    buf: *mut u8,
    count: usize,
    datatype: TypeHandle<A>,
    source: c_int,
    tag: c_int,
    comm: &Comm,
    request: RequestOut<A>,
) -> Result {
    request.give(selector::<A>(comm, source, tag)?.start_receive(buffer(buf, count, datatype)?))
}

/// `MPI_Recv_init`
pub fn recv_init<A: Abi>(
    buf: *mut u8,
    count: usize,
    datatype: TypeHandle<A>,
    source: c_int,
    tag: c_int,
    comm: &Comm,
    request: RequestOut<A>,
) -> Result {
    request.give(selector::<A>(comm, source, tag)?.prepare_receive(buffer(buf, count, datatype)?))
}

/// The two calls with separate buffers, and the two with one.
macro_rules! exchanges {
    ($($separate:ident $replace:ident: $run:path => $out:ident.$store:ident;)+) => {$(
        pub fn $separate<A: Abi>(
            sendbuf: *mut u8, sendcount: usize, sendtype: TypeHandle<A>, dest: c_int, sendtag: c_int,
            recvbuf: *mut u8, recvcount: usize, recvtype: TypeHandle<A>, source: c_int, recvtag: c_int,
            comm: &Comm, result: $out<A>,
        ) -> Result {
            let (to, from) = (destination::<A>(comm, dest, sendtag)?, selector::<A>(comm, source, recvtag)?);
            let (out, into) = (buffer(sendbuf, sendcount, sendtype)?, buffer(recvbuf, recvcount, recvtype)?);
            result.$store($run(to, Some(out), from, into)?)
        }

        pub fn $replace<A: Abi>(
            buf: *mut u8, count: usize, datatype: TypeHandle<A>, dest: c_int, sendtag: c_int,
            source: c_int, recvtag: c_int, comm: &Comm, result: $out<A>,
        ) -> Result {
            let (to, from) = (destination::<A>(comm, dest, sendtag)?, selector::<A>(comm, source, recvtag)?);
            result.$store($run(to, None, from, buffer(buf, count, datatype)?)?)
        }
    )+};
}

exchanges! {
    // `MPI_Sendrecv`, `MPI_Sendrecv_replace`
    sendrecv sendrecv_replace: p2p::exchange => StatusOut.conclude;
    // `MPI_Isendrecv`, `MPI_Isendrecv_replace`
    isendrecv isendrecv_replace: p2p::start_exchange => RequestOut.give;
}

/// `MPI_Probe`
pub fn probe<A: Abi>(source: c_int, tag: c_int, comm: &Comm, status: StatusOut<A>) -> Result {
    selector::<A>(comm, source, tag)?.probe(true)?.map_or(Ok(()), |found| status.conclude(found))
}

/// `MPI_Iprobe`
pub fn iprobe<A: Abi>(source: c_int, tag: c_int, comm: &Comm, flag: IntOut, status: StatusOut<A>) -> Result {
    let found = selector::<A>(comm, source, tag)?.probe(false)?;
    flag.set(found.is_some())?;
    found.map_or(Ok(()), |found| status.conclude(found))
}

type MessageOut<A> = HandleOut<A, kind::Message>;

fn claim<A: Abi>(from: Selector, blocks: bool, message: MessageOut<A>, status: StatusOut<A>) -> Result<bool> {
    let Some((claimed, found)) = from.claim(blocks)? else {
        return message.set(Handle::null()).map(|()| false);
    };
    message.set(claimed.map_or(Ok(Handle::new(A::MESSAGE_NO_PROC)), |it| Handle::issue(Arc::new(it)))?)?;
    status.conclude(found).map(|()| true)
}

/// `MPI_Mprobe`
pub fn mprobe<A: Abi>(
    source: c_int,
    tag: c_int,
    comm: &Comm,
    message: MessageOut<A>,
    status: StatusOut<A>,
) -> Result {
    claim(selector::<A>(comm, source, tag)?, true, message, status).map(drop)
}

/// `MPI_Improbe`
pub fn improbe<A: Abi>(
    source: c_int,
    tag: c_int,
    comm: &Comm,
    flag: IntOut,
    message: MessageOut<A>,
    status: StatusOut<A>,
) -> Result {
    flag.set(claim(selector::<A>(comm, source, tag)?, false, message, status)?)
}

/// Frees the handle of a message that is about to be received. `None` for `MPI_MESSAGE_NO_PROC`.
fn redeem<A: Abi>(message: MessageOut<A>) -> Result<Option<Arc<Message>>> {
    if message.get().is(A::MESSAGE_NO_PROC) {
        return message.set(Handle::null()).map(|()| None);
    }
    let claimed = message.get().share()?;
    message.free::<Message>().map(|()| Some(claimed))
}

/// `MPI_Mrecv`
pub fn mrecv<A: Abi>(
    buf: *mut u8,
    count: usize,
    datatype: TypeHandle<A>,
    message: MessageOut<A>,
    status: StatusOut<A>,
) -> Result {
    let into = buffer(buf, count, datatype)?;
    status.conclude(redeem(message)?.map_or(Ok(Status::FROM_NOBODY), |it| it.receive(into))?)
}

/// `MPI_Imrecv`
pub fn imrecv<A: Abi>(
    buf: *mut u8,
    count: usize,
    datatype: TypeHandle<A>,
    message: MessageOut<A>,
    request: RequestOut<A>,
) -> Result {
    let into = buffer(buf, count, datatype)?;
    request.give(redeem(message)?.map_or(Ok(Request::FROM_NOBODY), |it| it.start_receive(into))?)
}
