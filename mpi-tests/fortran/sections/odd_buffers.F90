! Buffers whose descriptors hold no size, no address or many dimensions.
! ranks: 2
! bindings: f08
! halyard: MPICH refuses a predefined operation on a section
! not: openmpi, whose modules take no array sections
#include "check.h"
program odd_buffers
  use checks
  implicit none
  integer, asynchronous, target :: a(4, 3), deep(2, 2, 1, 2, 1, 2, 3)
  integer, allocatable, save :: gathered(:, :), shifted(:)
  integer(aint) :: addresses(2)
  type(MPI_Request) :: request
  character(0) :: nothing(3)

  call begin()
  a = reshape(from(100 * rank, 12), [4, 3])
  call assumed_size(a)
  EXPECT([a], 2 * from(50, 12))

  ! Only the root allocates its buffer.
  if (rank == 0) allocate (gathered(3, 2))
  call MPI_Gather(a(1, :), 3, MPI_INTEGER, gathered, 3, MPI_INTEGER, 0, world)
  if (rank == 0) EXPECT([gathered], [a(1, :), a(1, :)])

  ! One element stands for those after it, as in older programs.
  a = rank
  call MPI_Bcast(a(2, 2), 5, MPI_INTEGER, 1, world)
  EXPECT([a], [spread(rank, 1, 5), spread(1, 1, 5), rank, rank])

  allocate (shifted(-3:2), source=from(10 * rank, 6))
  call MPI_Allreduce(MPI_IN_PLACE, shifted(-2::2), 3, MPI_INTEGER, MPI_MAX, world)
  EXPECT(shifted, [10 * rank, 11, 10 * rank + 2, 13, 10 * rank + 4, 15])

  deep = reshape(from(100 * rank, size(deep)), shape(deep))
  call MPI_Isendrecv(deep(2:2, :, :, 2:1:-1, :, 1:1, :), 12, MPI_INTEGER, right, 0, a, 12, MPI_INTEGER, left, 0, world, &
                     request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  EXPECT([a] + 100 * (rank - left), [deep(2:2, :, :, 2:1:-1, :, 1:1, :)])

  call MPI_Bcast(nothing(1:3:2), 0, MPI_CHARACTER, 0, world)
  call MPI_Allreduce(a(2, 3:2), a(3, 3:2), 0, MPI_INTEGER, MPI_SUM, world)

  ! The address of a section is that of its first element.
  call MPI_Get_address(a(3, 3:1:-1), addresses(1))
  call MPI_Get_address(a(3, 3), addresses(2))
  EXPECT(addresses(1), addresses(2))
  call finish()

contains

  subroutine assumed_size(array)
    integer :: array(4, *)
    integer :: got(12)
    call MPI_Sendrecv(array, 12, MPI_INTEGER, right, 0, got, 12, MPI_INTEGER, left, 0, world, MPI_STATUS_IGNORE)
    EXPECT(got, from(100 * left, 12))
    call MPI_Allreduce(MPI_IN_PLACE, array, 12, MPI_INTEGER, MPI_SUM, world)
  end subroutine
end program
