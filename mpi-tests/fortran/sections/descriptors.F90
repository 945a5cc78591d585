! Descriptors that the compiler has not filled whole, and sections that calls share.
! ranks: 2
! bindings: f08
! halyard: MPICH reads the bounds of a null pointer, and writes a section back whole
! not: openmpi, whose modules take no array sections
#include "check.h"
program descriptors
  use checks
  implicit none
  integer, asynchronous, target :: a(2, 4)
  integer, pointer :: gathered(:)
  integer :: count, wide(2, 1500), got(1500)
  type(MPI_Request) :: request

  call begin()
  ! A pointer keeps its old bounds when it is nullified.
  a = 0
  gathered => a(1, 1:2)
  if (rank /= 0) nullify (gathered)
  call MPI_Gather(rank + 1, 1, MPI_INTEGER, gathered, 1, MPI_INTEGER, 0, world)
  if (rank == 0) EXPECT(a(1, :), [1, 2, 0, 0])

  ! A receive into the section's last element completes while a collective fills its first two.
  a = 0
  if (rank == 0) call MPI_Irecv(a(1, 4), 1, MPI_INTEGER, 1, 0, world, request)
  if (rank == 1) call MPI_Ssend(99, 1, MPI_INTEGER, 0, 0, world)
  call MPI_Allgather(rank + 1, 1, MPI_INTEGER, a(1, :), 1, MPI_INTEGER, world)
  if (rank == 0) call MPI_Wait(request, MPI_STATUS_IGNORE)
  if (rank == 0) EXPECT(a(1, :), [1, 2, 0, 99])

  ! More shapes than the library keeps datatypes for.
  wide = reshape(from(0, size(wide)), shape(wide))
  do count = 1, size(got)
    call MPI_Sendrecv(wide(2, :), count, MPI_INTEGER, 0, 0, got, count, MPI_INTEGER, 0, 0, MPI_COMM_SELF, &
                      MPI_STATUS_IGNORE)
    EXPECT(got(:count), wide(2, :count))
  end do

  call leave_addresses_on_the_stack()
  call send_what_pack_allocates([1, 0, 2, 3])
  call finish()

contains

  recursive subroutine leave_addresses_on_the_stack()
    integer(aint), volatile :: words(4000)
    integer(aint) :: address
    call MPI_Get_address(got, address)
    words = address + 2_aint**32
  end subroutine

  ! gfortran 15 does not set the unit of this array's strides.
  recursive subroutine send_what_pack_allocates(values)
    integer, intent(in) :: values(4)
    integer, allocatable :: packed(:)
    packed = pack(values, values > 0)
    call MPI_Allreduce(packed, got, 3, MPI_INTEGER, MPI_SUM, world)
    EXPECT(got(:3), [2, 4, 6])
  end subroutine
end program
