! MPI_ADDRESS gives a default integer. Old programs subtract two of them, which works wherever the variables lie.
! ranks: 1
! bindings: mpif mpi
! only: shm abi
! halyard: MPICH fails if an address does not fit
#include "check.h"
program old_address
  use checks
  implicit none
  double precision, save :: static(3)

  call begin()
  call expect_distance(static)
  call on_the_stack()
  call finish()

contains

  recursive subroutine on_the_stack()
    double precision :: local(3)
    call expect_distance(local)
  end subroutine

  subroutine expect_distance(array)
    double precision :: array(3)
    integer :: addresses(3)
    addresses = 77
    call MPI_Address(array(3), addresses(2), ierr)
    call MPI_Address(array(1), addresses(1), ierr)
    EXPECT([addresses(2) - addresses(1), addresses(3), ierr], [16, 77, MPI_SUCCESS])
  end subroutine
end program
