! MPI_Abort ends a job whose other ranks wait.
! ranks: 2
! halyard: reads the message
! fails: MPI_Abort
! fails: 42
#include "check.h"
program aborts
  use checks
  implicit none
  call begin()
  if (rank == 1) call MPI_Abort(world, 42, ierr)
  call finish()
end program
