! A section that a call cannot use is an error, which reaches the handler, and no memory outside it is touched.
! ranks: 1
! bindings: f08
! halyard: the standard leaves such programs undefined
! not: openmpi, whose modules take no array sections
#include "check.h"
program errors
  use checks
  implicit none
  integer, asynchronous :: a(4, 4), b(4, 4), plain(16)
  type(MPI_Comm) :: comm
  type(MPI_Datatype) :: wide
  type(MPI_Request) :: request
  type(MPI_Win) :: win

  call begin()
  ! Errors stay fatal on every other communicator.
  call MPI_Comm_dup(world, comm)
  call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
  a = 1
  b = 2
  plain = 3
  call MPI_Isend(a(1, :), 5, MPI_INTEGER, 0, 0, comm, request, ierr)
  EXPECT(class_of(ierr), MPI_ERR_COUNT)
  call MPI_Irecv(b(1, :), -1, MPI_INTEGER, 0, 0, comm, request, ierr)
  EXPECT(class_of(ierr), MPI_ERR_COUNT)
  call MPI_Irecv(b(1, :), 1, MPI_DATATYPE_NULL, 0, 0, comm, request, ierr)
  EXPECT(class_of(ierr), MPI_ERR_TYPE)
  call MPI_Type_vector(2, 1, 4, MPI_INTEGER, wide)
  call MPI_Type_commit(wide)
  call MPI_Irecv(b(1, :), 1, wide, 0, 0, comm, request, ierr)
  EXPECT(class_of(ierr), MPI_ERR_COUNT)
  call MPI_Type_free(wide)
  call MPI_Win_create(b(1, :), 16_aint, 4, MPI_INFO_NULL, comm, win, ierr)
  EXPECT(class_of(ierr), MPI_ERR_BUFFER)
  call MPI_Comm_attach_buffer(comm, b(1, :), 16, ierr)
  EXPECT(class_of(ierr), MPI_ERR_BUFFER)
  call MPI_Iallreduce(a(1, :), b(1, :), 4, MPI_INTEGER, MPI_OP_NULL, comm, request, ierr)
  EXPECT(class_of(ierr), MPI_ERR_OP)
  EXPECT(all(b == 2))

  call MPI_Sendrecv(plain, 5, MPI_INTEGER, 0, 0, b(1, :), 4, MPI_INTEGER, 0, 0, comm, MPI_STATUS_IGNORE, ierr)
  EXPECT(class_of(ierr), MPI_ERR_TRUNCATE)
  EXPECT(all(b(2:, :) == 2))
  call MPI_Comm_free(comm)
  call finish()
end program
