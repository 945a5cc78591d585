! A program's own MPI_SEND replaces the library's, and reaches that by its profiling name.
! ranks: 2
! bindings: mpif mpi
#include "check.h"
subroutine MPI_SEND(buffer, count, datatype, destination, tag, comm, ierror)
  implicit none
  integer :: buffer(*), count, datatype, destination, tag, comm, ierror
  call PMPI_SEND(buffer, count, datatype, destination, tag + 100, comm, ierror)
end subroutine

program profiling
  use checks
  implicit none
  STATUS_TYPE :: status
  integer :: numbers(2)

  call begin()
  numbers = [7, 8] - rank
  if (rank == 0) then
    call MPI_Send(numbers, 2, MPI_INTEGER, 1, 5, world, ierr)
  else
    call PMPI_Recv(numbers, 2, MPI_INTEGER, 0, MPI_ANY_TAG, world, status, ierr)
    EXPECT([envelope(status), numbers], [0, 105, 2, 7, 8])
  end if
  call finish()
end program
