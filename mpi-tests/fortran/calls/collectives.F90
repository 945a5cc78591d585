! Every collective in its three forms: with two buffers, with MPI_IN_PLACE, between groups and among neighbours.
! ranks: 3
#include "check.h"
program collectives
  use checks
  implicit none
  HANDLE(MPI_Datatype), parameter :: one = MPI_INTEGER, none = MPI_DATATYPE_NULL
  integer, parameter :: root = 1
  HANDLE(MPI_Request) :: request
  HANDLE(MPI_Comm) :: half, inter, star
  HANDLE(MPI_Datatype), asynchronous :: two, pairs(3), singles(3)
#ifdef SECTIONS
  integer, asynchronous, target :: sent_array(3, 6) = 99, got_array(12) = 99
  integer, asynchronous, pointer :: sent(:), got(:)
#else
  integer, asynchronous :: sent(6), got(6)
#endif
  integer, asynchronous :: ones(3) = 1, twos(3) = 2, backwards(3) = [2, 1, 0], forwards(3) = [0, 1, 2]
  integer, asynchronous :: bytes(3) = [0, 8, 16], uneven(3) = [1, 2, 3]
  integer(aint), asynchronous :: long_bytes(2) = [0, 8]
  integer :: others

  call begin()
  call MPI_Type_contiguous(2, MPI_INTEGER, two, ierr)
  call MPI_Type_commit(two, ierr)
  pairs = two
  singles = one
#ifdef SECTIONS
  sent => sent_array(2, :)
  got => got_array(12:1:-2)
#endif
  sent = from(10 * rank, 6)

  ! Rank 0 faces the other two, so the lengths of its arrays differ from the size of its own group.
  others = merge(2, 1, rank == 0)
  call MPI_Comm_split(world, others, 0, half, ierr)
  call MPI_Intercomm_create(half, 0, world, others - 1, 0, inter, ierr)
  ! Rank 0 sends to the other two and hears from rank 1 alone.
  call MPI_Dist_graph_create_adjacent(world, 1, [merge(1, 0, rank == 0)], MPI_UNWEIGHTED, 2 - rank, &
                                      merge([1, 2], [0, 0], rank == 0), MPI_UNWEIGHTED, MPI_INFO_NULL, .false., star, ierr)
  got = -1

#define BODY "calls/collectives.h"
#include "forms.h"

#ifdef SECTIONS
  EXPECT(all(got_array(1::2) == 99))
#endif
  call MPI_Comm_free(star, ierr)
  call MPI_Comm_free(inter, ierr)
  call MPI_Comm_free(half, ierr)
  call MPI_Type_free(two, ierr)
  call finish()

contains

  ! Returns the start of the receive buffer, and clears it for the next call.
  function taken(count)
    integer, intent(in) :: count
    integer :: taken(count)
    taken = got(:count)
    got = -1
  end function
end program
