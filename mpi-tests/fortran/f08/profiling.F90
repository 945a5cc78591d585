! A program's own procedure with a specific name of the standard replaces the library's, which PMPI_ still reaches.
! ranks: 1
! bindings: f08
#include "check.h"
subroutine MPI_Comm_size_f08(comm, size, ierror)
  use mpi_f08, only: MPI_Comm, PMPI_Comm_size
  implicit none
  type(MPI_Comm), intent(in) :: comm
  integer, intent(out) :: size
  integer, optional, intent(out) :: ierror
  call PMPI_Comm_size(comm, size, ierror)
  size = size + 100
end subroutine

program profiling
  use checks
  implicit none
  call begin()
  EXPECT(ranks, 101)
  call finish()
end program
