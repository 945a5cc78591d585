! Reductions on sections keep their operands' types and order, and a persistent one reads its section at each start.
! ranks: 3
! bindings: f08
! halyard: MPICH refuses a predefined operation on a section
! not: openmpi, whose modules take no array sections
#include "check.h"
module functions
  use checks
  implicit none
contains
  subroutine append_digit(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: a(:), b(:)
    EXPECT(datatype == MPI_INTEGER)
    call c_f_pointer(invec, a, [len])
    call c_f_pointer(inoutvec, b, [len])
    b = a * 10**(1 + int(log10(b + 0.5))) + b
  end subroutine
end module

program reductions
  use functions
  implicit none
  integer, parameter :: long = 100000
  integer, asynchronous :: sent(2, 4), got(3, 4)
  double precision, allocatable, asynchronous :: field(:, :)
  type(MPI_Request) :: requests(2)
  type(MPI_Op) :: op
  integer :: round
  logical :: done

  call begin()
  sent = reshape(from(rank, 8), [2, 4])
  got = -1
  call MPI_Op_create(append_digit, .false., op)
  call MPI_Iallreduce(sent(2, :), got(3, :), 3, MPI_INTEGER, op, world, requests(1))
  call MPI_Iallreduce(sent(1, :), got(1, 4:1:-1), 4, MPI_INTEGER, MPI_SUM, world, requests(2))
  done = .false.
  do while (.not. done)
    call MPI_Testall(2, requests, done, MPI_STATUSES_IGNORE)
  end do
  EXPECT([got], [21, -1, 123, 15, -1, 345, 9, -1, 567, 3, -1, -1])
  call MPI_Reduce_local(got(1, 3:4), got(3, 1:2), 2, MPI_INTEGER, op)
  EXPECT([got(:, 1:2)], [21, -1, 9123, 15, -1, 3345])
  call MPI_Op_free(op)

  ! An item is two elements, which the section keeps apart.
  sent(1, :) = [mod(rank, 2), rank, -rank, rank]
  call MPI_Allreduce(sent(1, :), got(2, :), 2, MPI_2INTEGER, MPI_MAXLOC, world)
  EXPECT(got(2, :), [1, 1, 0, 0])

  call MPI_Allreduce_init(sent(1, :), got(2, :), 4, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, requests(1))
  do round = 1, 3
    sent(1, :) = from(round, 4)
    call MPI_Start(requests(1))
    ! The result is there once any call says so.
    done = .false.
    do while (.not. done)
      call MPI_Request_get_status(requests(1), done, MPI_STATUS_IGNORE)
    end do
    EXPECT(got(2, :), 3 * from(round, 4))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
  end do
  got = 0
  call MPI_Request_free(requests(1))
  EXPECT(all(got == 0))

  ! The program may use the elements between those of a section meanwhile.
  allocate (field(2, long))
  field(1, :) = from(rank, long)
  call MPI_Iallreduce(MPI_IN_PLACE, field(1, :), long, MPI_DOUBLE_PRECISION, MPI_SUM, world, requests(1))
  field(2, :) = 7
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
  EXPECT(all(field(1, :) == 3 * from(1, long)) .and. all(field(2, :) == 7))
  call finish()
end program
