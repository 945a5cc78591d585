! Survivors learn of a failed rank, agree, and go on in a smaller communicator.
! ranks: 3
! mpiexec: --keep-going
! only: shm abi
! halyard: an extension, and other launchers end the job
! not: openmpi4, which has no ULFM
#include "check.h"
program faults
  use checks
#if defined(OPEN_MPI_ABI) && defined(USE_MPI_F08)
  use mpi_f08_ext
#elif defined(OPEN_MPI_ABI) && defined(USE_MPI)
  use mpi_ext
#endif
  implicit none
#if defined(OPEN_MPI_ABI) && defined(MPIF_H)
  include 'mpif-ext.h'
#endif
  interface
    integer(c_int) function raise(signal) bind(c)
      import
      integer(c_int), value :: signal
    end function
  end interface
  integer, parameter :: sigkill = 9
  HANDLE(MPI_Comm) :: comm, smaller
  HANDLE(MPI_Group) :: failed
  HANDLE(MPI_Request) :: request
  integer, asynchronous :: flag
  integer :: count
#if defined(OPEN_MPI_ABI) && defined(USE_MPI_F08)
  integer :: is_revoked
#else
  logical :: is_revoked
#endif

  call begin()
  call return_errors()
  call MPI_Comm_dup(world, comm, ierr)
  flag = not(2**rank)
  call MPIX_Comm_agree(comm, flag, ierr)
  EXPECT([not(flag), ierr], [7, MPI_SUCCESS])
  ! Rank 2 dies only once the others are past the agreement.
  if (rank == 2) then
    call MPI_Recv(flag, 1, MPI_INTEGER, 0, 0, world, MPI_STATUS_IGNORE, ierr)
    call MPI_Recv(flag, 1, MPI_INTEGER, 1, 0, world, MPI_STATUS_IGNORE, ierr)
    ierr = raise(sigkill)
  end if
  call MPI_Send(flag, 1, MPI_INTEGER, 2, 0, world, ierr)

  call MPI_Recv(flag, 1, MPI_INTEGER, 2, 0, comm, MPI_STATUS_IGNORE, ierr)
  EXPECT(class_of(ierr), MPIX_ERR_PROC_FAILED)
  call MPIX_Comm_get_failed(comm, failed, ierr)
  call expect_one_member()
  call MPIX_Comm_failure_ack(comm, ierr)
  call MPIX_Comm_failure_get_acked(comm, failed, ierr)
  call expect_one_member()
  call MPIX_Comm_ack_failed(comm, 5, count, ierr)
  EXPECT(count, 1)
  flag = not(2**rank)
  call MPIX_Comm_iagree(comm, flag, request, ierr)
  call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
  EXPECT([not(flag), ierr], [3, MPI_SUCCESS])
  call MPIX_Comm_shrink(comm, smaller, ierr)
  call MPI_Allreduce(1, count, 1, MPI_INTEGER, MPI_SUM, smaller, ierr)
  EXPECT(count, 2)

  if (rank == 0) call MPIX_Comm_revoke(comm, ierr)
  call MPI_Recv(flag, 1, MPI_INTEGER, 1 - rank, 0, comm, MPI_STATUS_IGNORE, ierr)
  EXPECT(class_of(ierr), MPIX_ERR_REVOKED)
  call MPIX_Comm_is_revoked(comm, is_revoked, ierr)
  EXPECT(transfer(is_revoked, 0), 1)
  call MPI_Barrier(smaller, ierr)
  call MPI_Finalize(ierr)
  if (rank == 0) print '(a)', 'ok'

contains

  subroutine expect_one_member()
    call MPI_Group_size(failed, count, ierr)
    EXPECT(count, 1)
    call MPI_Group_free(failed, ierr)
  end subroutine
end program
