! Arrays of logicals, and the sentinels for weights.
! ranks: 4
#include "check.h"
program topology
  use checks
  implicit none
  HANDLE(MPI_Comm) :: comm
  integer :: kind, count, in, out, sources(2), targets(2), source_weights(2), target_weights(2)
  logical :: weighted

  call begin()
  call grids()
  call graphs()

  call MPI_Dist_graph_create_adjacent(world, 1, [left], [10 + rank], 1, [right], [10 + right], MPI_INFO_NULL, &
                                      .false., comm, ierr)
  call expect_ring(.true.)
  call MPI_Dist_graph_create_adjacent(world, 1, [left], MPI_UNWEIGHTED, 1, [right], MPI_UNWEIGHTED, MPI_INFO_NULL, &
                                      .false., comm, ierr)
  call expect_ring(.false.)
  call MPI_Dist_graph_create(world, 1, [rank], [1], [right], MPI_UNWEIGHTED, MPI_INFO_NULL, .false., comm, ierr)
  call expect_ring(.false.)
  if (rank == 0) then
    call MPI_Dist_graph_create(world, 4, from(0, 4), [1, 1, 1, 1], [1, 2, 3, 0], [11, 12, 13, 10], MPI_INFO_NULL, &
                               .false., comm, ierr)
  else
    call MPI_Dist_graph_create(world, 0, [0], [0], [0], MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, .false., comm, ierr)
  end if
  call expect_ring(.true.)
  call MPI_Dist_graph_create_adjacent(world, 0, [0], MPI_WEIGHTS_EMPTY, 0, [0], MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, &
                                      .false., comm, ierr)
  call MPI_Dist_graph_neighbors_count(comm, in, out, weighted, ierr)
  EXPECT(in == 0 .and. out == 0 .and. weighted)
  call MPI_Comm_free(comm, ierr)
  call finish()

contains

  subroutine grids()
    HANDLE(MPI_Comm) :: line_of_two
    integer :: dims(4), coords(4), place
    logical :: periods(4)
    dims = [0, 1, 0, -7]
    call MPI_Dims_create(4, 3, dims, ierr)
    EXPECT(dims, [2, 1, 2, -7])
    call MPI_Cart_create(world, 3, dims, [.false., .true., .true.], .false., comm, ierr)
    call MPI_Topo_test(comm, kind, ierr)
    call MPI_Cartdim_get(comm, count, ierr)
    EXPECT([kind, count], [MPI_CART, 3])
    dims = -1
    periods = [.true., .false., .false., .true.]
    call MPI_Cart_get(comm, 3, dims, periods, coords, ierr)
    EXPECT(dims, [2, 1, 2, -1])
    EXPECT(transfer(periods, [0]), transfer([.false., .true., .true., .true.], [0]))
    EXPECT(coords(:3), [rank / 2, 0, mod(rank, 2)])
    call MPI_Cart_coords(comm, 2, 3, coords, ierr)
    EXPECT(coords(:3), [1, 0, 0])
    call MPI_Cart_rank(comm, [1, 0, -1], place, ierr)
    EXPECT(place, 3)
    ! Directions count from 0.
    call MPI_Cart_shift(comm, 0, 1, in, out, ierr)
    EXPECT([in, out], merge([MPI_PROC_NULL, rank + 2], [rank - 2, MPI_PROC_NULL], rank < 2))
    call MPI_Cart_sub(comm, [.false., .false., .true.], line_of_two, ierr)
    call MPI_Cart_get(line_of_two, 1, dims, periods, coords, ierr)
    EXPECT(dims(1) == 2 .and. periods(1) .and. coords(1) == mod(rank, 2))
    call MPI_Cart_map(world, 1, [3], [.true.], place, ierr)
    call MPI_Allreduce(merge(1, 0, place == MPI_UNDEFINED), count, 1, MPI_INTEGER, MPI_SUM, world, ierr)
    EXPECT(count, 1)
    call MPI_Comm_free(line_of_two, ierr)
    call MPI_Comm_free(comm, ierr)
  end subroutine

  subroutine graphs()
    integer, parameter :: ends(4) = [2, 3, 4, 6], edges(6) = [1, 3, 0, 3, 0, 2]
    integer :: got_ends(4), got_edges(6), place
    call MPI_Graph_create(world, 4, ends, edges, .false., comm, ierr)
    call MPI_Topo_test(comm, kind, ierr)
    call MPI_Graphdims_get(comm, in, out, ierr)
    EXPECT([kind, in, out], [MPI_GRAPH, 4, 6])
    call MPI_Graph_get(comm, 4, 6, got_ends, got_edges, ierr)
    EXPECT([got_ends, got_edges], [ends, edges])
    call MPI_Graph_neighbors_count(comm, 3, count, ierr)
    call MPI_Graph_neighbors(comm, 3, 2, targets, ierr)
    EXPECT([count, targets], [2, 0, 2])
    call MPI_Graph_map(world, 4, ends, edges, place, ierr)
    EXPECT(place >= 0 .and. place < 4)
    call MPI_Comm_free(comm, ierr)
  end subroutine

  subroutine expect_ring(has_weights)
    logical, intent(in) :: has_weights
    call MPI_Topo_test(comm, kind, ierr)
    call MPI_Dist_graph_neighbors_count(comm, in, out, weighted, ierr)
    EXPECT([kind, in, out], [MPI_DIST_GRAPH, 1, 1])
    EXPECT(weighted .eqv. has_weights)
    call MPI_Dist_graph_neighbors(comm, 1, sources, MPI_UNWEIGHTED, 1, targets, MPI_UNWEIGHTED, ierr)
    EXPECT([sources(1), targets(1)], [left, right])
    if (has_weights) then
      call MPI_Dist_graph_neighbors(comm, 1, sources, source_weights, 1, targets, target_weights, ierr)
      EXPECT([source_weights(1), target_weights(1)], [10 + rank, 10 + right])
    end if
    call MPI_Comm_free(comm, ierr)
  end subroutine
end program
