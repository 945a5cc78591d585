! A data representation whose functions are written in Fortran, and one with MPI_CONVERSION_FN_NULL.
! ranks: 1
! halyard: MPICH registers no conversion functions
#include "check.h"
module conversions
  use checks
  implicit none
  integer(aint), parameter :: state = 2_aint**36 + 1
contains
  ! In the file, an integer has 64 bits.
  subroutine extent_in_file(datatype, extent, extra_state, ierror)
    HANDLE(MPI_Datatype) :: datatype
    integer(aint) :: extent, extra_state
    integer :: ierror
    EXPECT(datatype == MPI_INTEGER)
    extent = merge(8, 4, extra_state == state)
    ierror = MPI_SUCCESS
  end subroutine

#define NAMED narrow
#include "conversion_function.h"
    user(position + 1:position + count) = int(stored(:count))
    ierror = MPI_SUCCESS
  end subroutine

#define NAMED widen
#include "conversion_function.h"
    stored(:count) = user(position + 1:position + count)
    ierror = merge(MPI_ERR_OTHER, MPI_SUCCESS, any(stored(:count) == 13))
  end subroutine
end module

program representations
  use conversions
  implicit none
  HANDLE(MPI_File) :: file
  integer :: got(4)

  call begin()
  call MPI_Register_datarep('wide  ', narrow, widen, extent_in_file, state, ierr)
  call MPI_Register_datarep('plain', MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, extent_in_file, 0_aint, ierr)
  call MPI_File_open(world, 'data', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, ierr)
  call MPI_File_set_view(file, 0_offset, MPI_INTEGER, MPI_INTEGER, 'wide', MPI_INFO_NULL, ierr)
  call MPI_File_write(file, [5, -6], 2, MPI_INTEGER, MPI_STATUS_IGNORE, ierr)
  call MPI_File_read_at(file, 0_offset, got, 2, MPI_INTEGER, MPI_STATUS_IGNORE, ierr)
  EXPECT([got(:2), ierr], [5, -6, MPI_SUCCESS])
  call MPI_File_write(file, [13], 1, MPI_INTEGER, MPI_STATUS_IGNORE, ierr)
  EXPECT(class_of(ierr), MPI_ERR_CONVERSION)
  call MPI_File_set_view(file, 0_offset, MPI_INTEGER, MPI_INTEGER, 'plain', MPI_INFO_NULL, ierr)
  call MPI_File_read(file, got, 4, MPI_INTEGER, MPI_STATUS_IGNORE, ierr)
  EXPECT(got, transfer([5_int64, -6_int64], got))
  call MPI_File_close(file, ierr)
  call finish()
end program
