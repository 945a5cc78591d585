! One program uses all three bindings, which share handles and convert statuses.
! ranks: 2
! bindings: f08
! not: openmpi4, which cannot convert statuses
#include "check.h"
subroutine receive_with_mpif_h(comm, number, request)
  implicit none
  include 'mpif.h'
  integer :: comm, number, request, ierror
  call MPI_Allreduce(MPI_IN_PLACE, number, 1, MPI_INTEGER, MPI_SUM, comm, ierror)
  call MPI_Irecv(number, 1, MPI_INTEGER, MPI_ANY_SOURCE, number, comm, request, ierror)
end subroutine

subroutine wait_with_mpi(request, converted)
  use mpi
  implicit none
  integer :: request, converted(MPI_STATUS_SIZE), ierror
#ifdef PEER
  ! MPICH's mpi module lacks the conversions.
  call MPI_Wait(request, converted, ierror)
#else
  integer :: status(MPI_STATUS_SIZE)
  type(MPI_Status) :: derived
  call MPI_Wait(request=request, status=status, ierror=ierror)
  call MPI_Status_f2f08(status, derived, ierror)
  derived%MPI_TAG = derived%MPI_TAG + 1
  call MPI_Status_f082f(derived, converted, ierror)
  converted(MPI_TAG) = converted(MPI_TAG) - 1
#endif
end subroutine

program three_bindings
  use checks
  implicit none
  type(MPI_Comm) :: comm
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  integer, save :: number
  integer :: array(MPI_STATUS_SIZE)

  call begin()
  call MPI_Comm_dup(world, comm)
  number = 2 + rank
  call receive_with_mpif_h(comm%MPI_VAL, number, request%MPI_VAL)
  call MPI_Send(40 + rank, 1, MPI_INTEGER, right, 5, comm)
  call wait_with_mpi(request%MPI_VAL, array)
  EXPECT(request == MPI_REQUEST_NULL .and. number == 40 + left)
  call MPI_Status_f2f08(array, status)
  EXPECT(envelope(status), [left, 5, 1])
  status%MPI_ERROR = 9
  array = 0
  call MPI_Status_f082f(status, array)
  EXPECT(array([MPI_SOURCE, MPI_TAG, MPI_ERROR]), [left, 5, 9])
  call MPI_Comm_free(comm)
  call finish()
end program
