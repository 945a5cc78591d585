//! Partitioned communication.

use halyard_runtime::datatype::Buffer;
use halyard_runtime::p2p::partitioned;

use super::buffer;
use super::point_to_point::{destination, selector};
use crate::prelude::*;

fn whole(buf: *mut u8, partitions: usize, count: usize, datatype: &Type) -> Result<Buffer> {
    let too_many =
        || error!(Count, "{partitions} partitions of {count} items do not fit in the address space");
    buffer(buf, partitions.checked_mul(count).ok_or_else(too_many)?, datatype)
}

/// `MPI_Psend_init`, `MPI_Psend_init_c`
pub fn psend_init<A: Abi>(
    buf: *mut u8,
    partitions: usize,
    count: usize,
    datatype: &Type,
    dest: c_int,
    tag: c_int,
    comm: &Comm,
    _: Info,
    request: RequestOut<A>,
) -> Result {
    let to = destination::<A>(comm, dest, tag)?;
    request.give(partitioned::prepare_send(to, whole(buf, partitions, count, datatype)?, partitions))
}

/// `MPI_Precv_init`, `MPI_Precv_init_c`
pub fn precv_init<A: Abi>(
    buf: *mut u8,
    partitions: usize,
    count: usize,
    datatype: &Type,
    source: c_int,
    tag: c_int,
    comm: &Comm,
    _: Info,
    request: RequestOut<A>,
) -> Result {
    let from = selector::<A>(comm, source, tag)?;
    request.give(partitioned::prepare_receive(from, whole(buf, partitions, count, datatype)?, partitions)?)
}

/// `MPI_Pready`
pub fn pready<A: Abi>(partition: c_int, request: RequestHandle<A>) -> Result {
    pready_range(partition, partition, request)
}

/// `MPI_Pready_range`
pub fn pready_range<A: Abi>(low: c_int, high: c_int, request: RequestHandle<A>) -> Result {
    ensure!(low <= high, Arg, "the range of partitions runs backwards, from {low} to {high}");
    partitioned::mark_ready(request.required()?, low..=high)
}

/// `MPI_Pready_list`
pub fn pready_list<A: Abi>(length: usize, partitions: Array<c_int>, request: RequestHandle<A>) -> Result {
    partitioned::mark_ready(request.required()?, partitions.first(length)?.iter().copied())
}

/// `MPI_Parrived`
pub fn parrived<A: Abi>(request: RequestHandle<A>, partition: c_int, flag: IntOut) -> Result {
    flag.set(request.request()?.map_or(Ok(true), |request| partitioned::has_arrived(request, partition))?)
}
