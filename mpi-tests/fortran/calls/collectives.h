! The statements of collectives.F90, for forms.h. `sent` holds 10 * rank + [0, 1, ...].

  ! Two buffers.
  call FORM(MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init)(world, LAST)
  COMPLETE
  if (rank == root) got(:2) = sent(:2)
  call FORM(MPI_Bcast, MPI_Ibcast, MPI_Bcast_init)(got, 2, one, root, world, LAST)
  COMPLETE
  EXPECT(taken(3), [10, 11, -1])
  call FORM(MPI_Gather, MPI_Igather, MPI_Gather_init)(sent, 2, one, got, 1, two, root, world, LAST)
  COMPLETE
  if (rank == root) EXPECT(taken(6), [0, 1, 10, 11, 20, 21])
  call FORM(MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init)(sent, 2, one, got, ones, backwards, two, root, world, LAST)
  COMPLETE
  if (rank == root) EXPECT(taken(6), [20, 21, 10, 11, 0, 1])
  call FORM(MPI_Scatter, MPI_Iscatter, MPI_Scatter_init)(sent, 1, two, got, 2, one, root, world, LAST)
  COMPLETE
  EXPECT(taken(2), from(10 + 2 * rank, 2))
  call FORM(MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init)( &
    sent, ones, backwards, two, got, 2, one, root, world, LAST)
  COMPLETE
  EXPECT(taken(2), from(14 - 2 * rank, 2))
  call FORM(MPI_Allgather, MPI_Iallgather, MPI_Allgather_init)(sent, 2, one, got, 1, two, world, LAST)
  COMPLETE
  EXPECT(taken(6), [0, 1, 10, 11, 20, 21])
  call FORM(MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init)( &
    sent, 2, one, got, ones, backwards, two, world, LAST)
  COMPLETE
  EXPECT(taken(6), [20, 21, 10, 11, 0, 1])
  call FORM(MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init)(sent, 2, one, got, 1, two, world, LAST)
  COMPLETE
  EXPECT(taken(6), 2 * rank + [0, 1, 10, 11, 20, 21])
  call FORM(MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init)( &
    sent, ones, forwards, two, got, ones, backwards, two, world, LAST)
  COMPLETE
  EXPECT(taken(6), 2 * rank + [20, 21, 10, 11, 0, 1])
  call FORM(MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init)( &
    sent, twos, bytes, singles, got, ones, bytes, pairs, world, LAST)
  COMPLETE
  EXPECT(taken(6), 2 * rank + [0, 1, 10, 11, 20, 21])
  call FORM(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init)(sent, got, 2, one, MPI_SUM, root, world, LAST)
  COMPLETE
  if (rank == root) EXPECT(taken(2), [30, 33])
  call FORM(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init)(sent, got, 2, one, MPI_MAX, world, LAST)
  COMPLETE
  EXPECT(taken(2), [20, 21])
  call FORM(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init)( &
    sent, got, 2, one, MPI_SUM, world, LAST)
  COMPLETE
  EXPECT(taken(2), 6 * rank + [30, 33])
  call FORM(MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init)( &
    sent, got, uneven, one, MPI_MIN, world, LAST)
  COMPLETE
  EXPECT(taken(rank + 1), from(rank * (rank + 1) / 2, rank + 1))
  call FORM(MPI_Scan, MPI_Iscan, MPI_Scan_init)(sent, got, 1, one, MPI_SUM, world, LAST)
  COMPLETE
  EXPECT(taken(1), [5 * rank * (rank + 1)])
  call FORM(MPI_Exscan, MPI_Iexscan, MPI_Exscan_init)(sent, got, 2, one, MPI_MAX, world, LAST)
  COMPLETE
  if (rank > 0) EXPECT(taken(2), from(10 * left, 2))

  ! MPI_IN_PLACE. The arguments that it makes unused hold no valid handles.
  got = 7
  if (rank == root) then
    call FORM(MPI_Gather, MPI_Igather, MPI_Gather_init)(MPI_IN_PLACE, 0, none, got, 1, one, root, world, LAST)
  else
    call FORM(MPI_Gather, MPI_Igather, MPI_Gather_init)(sent, 1, one, got, 0, none, root, world, LAST)
  end if
  COMPLETE
  if (rank == root) EXPECT(taken(3), [0, 7, 20])
  got = 7
  if (rank == root) then
    call FORM(MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init)( &
      MPI_IN_PLACE, 0, none, got, ones, backwards, one, root, world, LAST)
  else
    call FORM(MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init)(sent, 1, one, got, ones, ones, none, root, world, LAST)
  end if
  COMPLETE
  if (rank == root) EXPECT(taken(3), [20, 7, 0])
  got = 7
  if (rank == root) then
    call FORM(MPI_Scatter, MPI_Iscatter, MPI_Scatter_init)(sent, 2, one, MPI_IN_PLACE, 0, none, root, world, LAST)
  else
    call FORM(MPI_Scatter, MPI_Iscatter, MPI_Scatter_init)(sent, 0, none, got, 2, one, root, world, LAST)
  end if
  COMPLETE
  if (rank /= root) EXPECT(taken(2), from(10 + 2 * rank, 2))
  got = 7
  if (rank == root) then
    call FORM(MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init)( &
      sent, ones, backwards, one, MPI_IN_PLACE, 0, none, root, world, LAST)
  else
    call FORM(MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init)(sent, ones, ones, none, got, 1, one, root, world, LAST)
  end if
  COMPLETE
  if (rank /= root) EXPECT(taken(1), [12 - rank])
  got = sent
  if (rank == root) then
    call FORM(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init)(MPI_IN_PLACE, got, 2, one, MPI_SUM, root, world, LAST)
  else
    call FORM(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init)(sent, got, 2, one, MPI_SUM, root, world, LAST)
  end if
  COMPLETE
  if (rank == root) EXPECT(taken(2), [30, 33])
  got = sent
  call FORM(MPI_Allgather, MPI_Iallgather, MPI_Allgather_init)(MPI_IN_PLACE, 0, none, got, 1, two, world, LAST)
  COMPLETE
  EXPECT(taken(6), [0, 1, 12, 13, 24, 25])
  got = sent
  call FORM(MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init)( &
    MPI_IN_PLACE, 0, none, got, ones, backwards, one, world, LAST)
  COMPLETE
  EXPECT(taken(3), [20, 11, 2])
  got = sent
  call FORM(MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init)(MPI_IN_PLACE, 0, none, got, 1, one, world, LAST)
  COMPLETE
  EXPECT(taken(3), rank + [0, 10, 20])
  got = sent
  call FORM(MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init)( &
    MPI_IN_PLACE, ones, ones, none, got, ones, forwards, two, world, LAST)
  COMPLETE
  EXPECT(taken(6), 2 * rank + [0, 1, 10, 11, 20, 21])
  got = sent
  call FORM(MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init)( &
    MPI_IN_PLACE, ones, ones, [none], got, ones, bytes, pairs, world, LAST)
  COMPLETE
  EXPECT(taken(6), 2 * rank + [0, 1, 10, 11, 20, 21])
  got = sent
  call FORM(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init)(MPI_IN_PLACE, got, 2, one, MPI_MAX, world, LAST)
  COMPLETE
  EXPECT(taken(2), [20, 21])
  got = sent
  call FORM(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init)( &
    MPI_IN_PLACE, got, 2, one, MPI_SUM, world, LAST)
  COMPLETE
  EXPECT(taken(2), 6 * rank + [30, 33])
  got = sent
  call FORM(MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init)( &
    MPI_IN_PLACE, got, uneven, one, MPI_MIN, world, LAST)
  COMPLETE
  EXPECT(taken(rank + 1), from(rank * (rank + 1) / 2, rank + 1))
  got = sent
  call FORM(MPI_Scan, MPI_Iscan, MPI_Scan_init)(MPI_IN_PLACE, got, 1, one, MPI_SUM, world, LAST)
  COMPLETE
  EXPECT(taken(1), [5 * rank * (rank + 1)])
  got = sent
  call FORM(MPI_Exscan, MPI_Iexscan, MPI_Exscan_init)(MPI_IN_PLACE, got, 2, one, MPI_MAX, world, LAST)
  COMPLETE
  if (rank > 0) EXPECT(taken(2), from(10 * left, 2))

  ! Between groups.
  got = sent
  call FORM(MPI_Bcast, MPI_Ibcast, MPI_Bcast_init)(got, 1, one, merge(MPI_ROOT, 0, rank == 0), inter, LAST)
  COMPLETE
  EXPECT(taken(2), [0, 10 * rank + 1])
#if !defined(PEER) || !defined(USE_MPI_F08)
  ! MPICH's mpi_f08 converts as many datatypes as the local group has ranks.
  call FORM(MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init)( &
    sent, twos, bytes, singles, got, ones, bytes, pairs, inter, LAST)
  COMPLETE
  EXPECT(taken(4), merge([10, 11, 20, 21], [2 * rank - 2, 2 * rank - 1, -1, -1], rank == 0))
#endif

  ! Among neighbours.
  call FORM(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init)( &
    sent, 2, one, got, 1, two, star, LAST)
  COMPLETE
  EXPECT(taken(3), [from(merge(10, 0, rank == 0), 2), -1])
  call FORM(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPI_Neighbor_allgatherv_init)( &
    sent, 1, one, got, ones, backwards, one, star, LAST)
  COMPLETE
  EXPECT(taken(3), [-1, -1, merge(10, 0, rank == 0)])
  call FORM(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init)( &
    sent, 2, one, got, 1, two, star, LAST)
  COMPLETE
  EXPECT(taken(3), [from(merge(10, 2 * rank - 2, rank == 0), 2), -1])
  call FORM(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init)( &
    sent, ones, forwards, two, got, twos, forwards, one, star, LAST)
  COMPLETE
  EXPECT(taken(3), [from(merge(10, 2 * rank - 2, rank == 0), 2), -1])
  call FORM(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init)( &
    sent, twos, long_bytes, singles, got, ones, long_bytes, pairs, star, LAST)
  COMPLETE
  EXPECT(taken(3), [from(merge(10, 2 * rank - 2, rank == 0), 2), -1])
