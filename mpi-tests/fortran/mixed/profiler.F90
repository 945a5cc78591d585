! A profiler written in C sees each Fortran call once, no call by a profiling name, and none of the bindings' own.
! ranks: 2
! halyard: the standard lets bindings go round the C names
#include "check.h"
program profiler
  use checks
  implicit none
  HANDLE(MPI_Datatype), parameter :: types(2) = MPI_INTEGER
  integer :: sent(4), got(4), counts(5)

  call begin()
  sent = from(10 * rank, 4)
  call MPI_Sendrecv(sent, 1, MPI_INTEGER, right, 0, got, 1, MPI_INTEGER, left, 0, world, MPI_STATUS_IGNORE, ierr)
  call MPI_Sendrecv(sent(::2), 2, MPI_INTEGER, right, 0, got(::2), 2, MPI_INTEGER, left, 0, world, MPI_STATUS_IGNORE, &
                    ierr)
  call PMPI_Sendrecv(sent, 4, MPI_INTEGER, right, 0, got, 4, MPI_INTEGER, left, 0, world, MPI_STATUS_IGNORE, ierr)
  EXPECT(got, from(10 * left, 4))
  call MPI_Alltoallw(sent, [1, 1], [0, 4], types, got, [1, 1], [0, 4], types, world, ierr)
  call get_counts(counts)
  EXPECT(counts, [1, 2, 1, 1, 0])
  call finish()
end program
