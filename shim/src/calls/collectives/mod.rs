//! Collectives. Each is declared once, with the names of its blocking, nonblocking and persistent forms.

mod arguments;

use arguments::{Mixed, Plain, TypeHandle, Varying, count_of, operands, root_of, unaliased};
use halyard_runtime::collective::{self, Deferred, Form, Kind, Launcher};

use crate::prelude::*;

/// The parameters are those before the communicator. The body gets a `Launcher` for it.
macro_rules! collectives {
    ($(
        $blocking:ident, $nonblocking:ident, $persistent:ident($($name:ident: $type:ty),* $(,)?)
            => |$launcher:ident| $body:expr;
    )+) => {$(
        // It is large, and so its large-count twin shares it.
        #[inline(never)]
        pub fn $blocking<A: Abi>($($name: $type,)* $launcher: &Comm) -> Result {
            $body
        }

        pub fn $nonblocking<A: Abi>(
            $($name: $type,)*
            comm: Arc<Comm>,
            request: RequestOut<A>,
        ) -> Result {
            let $launcher = Deferred(comm, Form::Nonblocking);
            request.give($body?)
        }

        pub fn $persistent<A: Abi>(
            $($name: $type,)*
            comm: Arc<Comm>,
            _: Info,
            request: RequestOut<A>,
        ) -> Result {
            let $launcher = Deferred(comm, Form::Persistent);
            request.give($body?)
        }
    )+};
}

collectives! {
    // `MPI_Barrier`, `MPI_Ibarrier`, `MPI_Barrier_init`
    barrier, ibarrier, barrier_init() => |on| collective::barrier(on);

    // `MPI_Bcast`, `MPI_Ibcast`, `MPI_Bcast_init`
    bcast, ibcast, bcast_init(base: *mut u8, count: i64, datatype: TypeHandle<A>, root: c_int)
        => |on| collective::bcast(on, Plain(base, count, datatype), root_of::<A>(root));

    // `MPI_Gather`, `MPI_Igather`, `MPI_Gather_init`
    gather, igather, gather_init(
        send: *mut u8, send_count: i64, send_type: TypeHandle<A>,
        receive: *mut u8, count: i64, datatype: TypeHandle<A>,
        root: c_int,
    ) => |on| {
        let (own, all) = (Plain(send, send_count, send_type), Plain(receive, count, datatype));
        collective::gather(on, Kind::Gather, own, all, root_of::<A>(root))
    };

    // `MPI_Gatherv`, `MPI_Igatherv`, `MPI_Gatherv_init`
    gatherv, igatherv, gatherv_init(
        send: *mut u8, send_count: i64, send_type: TypeHandle<A>,
        receive: *mut u8, counts: Ints, places: Ints, datatype: TypeHandle<A>,
        root: c_int,
    ) => |on| {
        let (own, all) = (Plain(send, send_count, send_type), Varying(receive, counts, places, datatype));
        collective::gather(on, Kind::Gatherv, own, all, root_of::<A>(root))
    };

    // `MPI_Scatter`, `MPI_Iscatter`, `MPI_Scatter_init`
    scatter, iscatter, scatter_init(
        send: *mut u8, send_count: i64, send_type: TypeHandle<A>,
        receive: *mut u8, count: i64, datatype: TypeHandle<A>,
        root: c_int,
    ) => |on| {
        let (all, own) = (Plain(send, send_count, send_type), Plain(receive, count, datatype));
        collective::scatter(on, Kind::Scatter, all, own, root_of::<A>(root))
    };

    // `MPI_Scatterv`, `MPI_Iscatterv`, `MPI_Scatterv_init`
    scatterv, iscatterv, scatterv_init(
        send: *mut u8, send_counts: Ints, send_places: Ints, send_type: TypeHandle<A>,
        receive: *mut u8, count: i64, datatype: TypeHandle<A>,
        root: c_int,
    ) => |on| {
        let all = Varying(send, send_counts, send_places, send_type);
        collective::scatter(on, Kind::Scatterv, all, Plain(receive, count, datatype), root_of::<A>(root))
    };

    // `MPI_Allgather`, `MPI_Iallgather`, `MPI_Allgather_init`
    allgather, iallgather, allgather_init(
        send: *mut u8, send_count: i64, send_type: TypeHandle<A>,
        receive: *mut u8, count: i64, datatype: TypeHandle<A>,
    ) => |on| {
        let (own, all) = (Plain(send, send_count, send_type), Plain(receive, count, datatype));
        collective::allgather(on, Kind::Allgather, own, all)
    };

    // `MPI_Allgatherv`, `MPI_Iallgatherv`, `MPI_Allgatherv_init`
    allgatherv, iallgatherv, allgatherv_init(
        send: *mut u8, send_count: i64, send_type: TypeHandle<A>,
        receive: *mut u8, counts: Ints, places: Ints, datatype: TypeHandle<A>,
    ) => |on| {
        let (own, all) = (Plain(send, send_count, send_type), Varying(receive, counts, places, datatype));
        collective::allgather(on, Kind::Allgatherv, own, all)
    };

    // `MPI_Alltoall`, `MPI_Ialltoall`, `MPI_Alltoall_init`
    alltoall, ialltoall, alltoall_init(
        send: *mut u8, send_count: i64, send_type: TypeHandle<A>,
        receive: *mut u8, count: i64, datatype: TypeHandle<A>,
    ) => |on| {
        let (send, receive) = (Plain(send, send_count, send_type), Plain(receive, count, datatype));
        collective::alltoall(on, Kind::Alltoall, send, receive)
    };

    // `MPI_Alltoallv`, `MPI_Ialltoallv`, `MPI_Alltoallv_init`
    alltoallv, ialltoallv, alltoallv_init(
        send: *mut u8, send_counts: Ints, send_places: Ints, send_type: TypeHandle<A>,
        receive: *mut u8, counts: Ints, places: Ints, datatype: TypeHandle<A>,
    ) => |on| {
        let send = Varying(send, send_counts, send_places, send_type);
        collective::alltoall(on, Kind::Alltoallv, send, Varying(receive, counts, places, datatype))
    };

    // `MPI_Alltoallw`, `MPI_Ialltoallw`, `MPI_Alltoallw_init`
    alltoallw, ialltoallw, alltoallw_init(
        send: *mut u8, send_counts: Ints, send_places: Ints, send_types: Array<TypeHandle<A>>,
        receive: *mut u8, counts: Ints, places: Ints, datatypes: Array<TypeHandle<A>>,
    ) => |on| {
        let send = Mixed(send, send_counts, send_places, send_types);
        collective::alltoall(on, Kind::Alltoallw, send, Mixed(receive, counts, places, datatypes))
    };

    // `MPI_Reduce`, `MPI_Ireduce`, `MPI_Reduce_init`
    reduce, ireduce, reduce_init(
        send: *mut u8, receive: *mut u8, count: i64, datatype: TypeHandle<A>, op: Handle<A, kind::Op>,
        root: c_int,
    ) => |on| collective::reduce(on, root_of::<A>(root), || {
        Ok((operands::<A>(send, receive, datatype.get()?, op.get()?), count_of(count)?))
    });

    // `MPI_Allreduce`, `MPI_Iallreduce`, `MPI_Allreduce_init`
    allreduce, iallreduce, allreduce_init(
        send: *mut u8, receive: *mut u8, count: usize, datatype: &Type, op: &Operator,
    ) => |on| {
        let send = if count == 1 { unaliased::<A>(send, receive, on.comm()) } else { send };
        collective::allreduce(on, operands::<A>(send, receive, datatype, op), count)
    };

    // `MPI_Reduce_scatter`, `MPI_Ireduce_scatter`, `MPI_Reduce_scatter_init`
    reduce_scatter, ireduce_scatter, reduce_scatter_init(
        send: *mut u8, receive: *mut u8, counts: Ints, datatype: &Type, op: &Operator,
    ) => |on| {
        let operands = operands::<A>(unaliased::<A>(send, receive, on.comm()), receive, datatype, op);
        collective::reduce_scatter(on, Kind::ReduceScatter, operands, |rank| counts.count(rank))
    };

    // `MPI_Reduce_scatter_block`, `MPI_Ireduce_scatter_block`, `MPI_Reduce_scatter_block_init`
    reduce_scatter_block, ireduce_scatter_block, reduce_scatter_block_init(
        send: *mut u8, receive: *mut u8, count: usize, datatype: &Type, op: &Operator,
    ) => |on| {
        let operands = operands::<A>(unaliased::<A>(send, receive, on.comm()), receive, datatype, op);
        collective::reduce_scatter(on, Kind::ReduceScatterBlock, operands, |_| Ok(count))
    };

    // `MPI_Scan`, `MPI_Iscan`, `MPI_Scan_init`
    scan, iscan, scan_init(
        send: *mut u8, receive: *mut u8, count: usize, datatype: &Type, op: &Operator,
    ) => |on| {
        let operands = operands::<A>(unaliased::<A>(send, receive, on.comm()), receive, datatype, op);
        collective::scan(on, Kind::Scan, operands, count)
    };

    // `MPI_Exscan`, `MPI_Iexscan`, `MPI_Exscan_init`
    exscan, iexscan, exscan_init(
        send: *mut u8, receive: *mut u8, count: usize, datatype: &Type, op: &Operator,
    ) => |on| {
        let operands = operands::<A>(unaliased::<A>(send, receive, on.comm()), receive, datatype, op);
        collective::scan(on, Kind::Exscan, operands, count)
    };

    // `MPI_Neighbor_allgather`, `MPI_Ineighbor_allgather`, `MPI_Neighbor_allgather_init`
    neighbor_allgather, ineighbor_allgather, neighbor_allgather_init(
        send: *mut u8, send_count: i64, send_type: TypeHandle<A>,
        receive: *mut u8, count: i64, datatype: TypeHandle<A>,
    ) => |on| {
        let (own, all) = (Plain(send, send_count, send_type), Plain(receive, count, datatype));
        collective::neighbour_allgather(on, Kind::NeighborAllgather, own, all)
    };

    // `MPI_Neighbor_allgatherv`, `MPI_Ineighbor_allgatherv`, `MPI_Neighbor_allgatherv_init`
    neighbor_allgatherv, ineighbor_allgatherv, neighbor_allgatherv_init(
        send: *mut u8, send_count: i64, send_type: TypeHandle<A>,
        receive: *mut u8, counts: Ints, places: Ints, datatype: TypeHandle<A>,
    ) => |on| {
        let (own, all) = (Plain(send, send_count, send_type), Varying(receive, counts, places, datatype));
        collective::neighbour_allgather(on, Kind::NeighborAllgatherv, own, all)
    };

    // `MPI_Neighbor_alltoall`, `MPI_Ineighbor_alltoall`, `MPI_Neighbor_alltoall_init`
    neighbor_alltoall, ineighbor_alltoall, neighbor_alltoall_init(
        send: *mut u8, send_count: i64, send_type: TypeHandle<A>,
        receive: *mut u8, count: i64, datatype: TypeHandle<A>,
    ) => |on| {
        let (send, receive) = (Plain(send, send_count, send_type), Plain(receive, count, datatype));
        collective::neighbour_alltoall(on, Kind::NeighborAlltoall, send, receive)
    };

    // `MPI_Neighbor_alltoallv`, `MPI_Ineighbor_alltoallv`, `MPI_Neighbor_alltoallv_init`
    neighbor_alltoallv, ineighbor_alltoallv, neighbor_alltoallv_init(
        send: *mut u8, send_counts: Ints, send_places: Ints, send_type: TypeHandle<A>,
        receive: *mut u8, counts: Ints, places: Ints, datatype: TypeHandle<A>,
    ) => |on| {
        let send = Varying(send, send_counts, send_places, send_type);
        let receive = Varying(receive, counts, places, datatype);
        collective::neighbour_alltoall(on, Kind::NeighborAlltoallv, send, receive)
    };

    // `MPI_Neighbor_alltoallw`, `MPI_Ineighbor_alltoallw`, `MPI_Neighbor_alltoallw_init`
    neighbor_alltoallw, ineighbor_alltoallw, neighbor_alltoallw_init(
        send: *mut u8, send_counts: Ints, send_places: Ints, send_types: Array<TypeHandle<A>>,
        receive: *mut u8, counts: Ints, places: Ints, datatypes: Array<TypeHandle<A>>,
    ) => |on| {
        let send = Mixed(send, send_counts, send_places, send_types);
        let receive = Mixed(receive, counts, places, datatypes);
        collective::neighbour_alltoall(on, Kind::NeighborAlltoallw, send, receive)
    };
}
