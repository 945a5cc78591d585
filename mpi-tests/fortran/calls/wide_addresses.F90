! Old programs pass integers of the address kind to the calls of MPI 1, which in `use mpi` then fill them whole.
! ranks: 1
! bindings: mpi
! only: shm abi
! halyard: other MPIs set only the low half
! not: openmpi, whose module lacks these forms
#include "check.h"
program wide_addresses
  use checks
  implicit none
  integer(aint) :: old, new, lower, extent
  integer :: vector
  logical :: flag

  call begin()
  old = -1
  call MPI_Address(flag, old, ierr)
  call MPI_Get_address(flag, new, ierr)
  EXPECT(old, new)
  old = -1
  call MPI_Attr_get(world, MPI_TAG_UB, old, flag, ierr)
  call MPI_Comm_get_attr(world, MPI_TAG_UB, new, flag, ierr)
  EXPECT(old, new)
  call MPI_Type_hvector(2, 1, 2_aint**33, MPI_INTEGER, vector, ierr)
  call MPI_Type_get_extent(vector, lower, extent, ierr)
  EXPECT(extent, 2_aint**33 + 4)
  call MPI_Type_free(vector, ierr)
  call finish()
end program
