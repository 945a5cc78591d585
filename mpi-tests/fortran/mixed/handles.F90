! Fortran starts MPI. Handles, statuses, the sentinels for statuses and callbacks pass to C and back.
! ranks: 2
! not: openmpi4, which has no sessions
#include "check.h"
module callbacks
  use checks
  implicit none
  integer :: raised_on = 0
contains
  subroutine handler(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    if (code == MPI_ERR_OTHER) raised_on = INTEGER_OF(comm)
  end subroutine

#include "subtract.h"
end module

#include "sentinels.h"

program handles
  use callbacks
  implicit none
  HANDLE(MPI_Comm) :: comm
  HANDLE(MPI_Datatype) :: pair
  HANDLE(MPI_Errhandler) :: errhandler
  HANDLE(MPI_Op) :: op
  HANDLE(MPI_Request) :: request
  HANDLE(MPI_Info) :: info
  HANDLE(MPI_Win) :: win
  HANDLE(MPI_File) :: file
  STATUS_TYPE :: status
  integer, save :: got(2)
  character(8) :: text
  logical :: flag

  call begin()
  call expect_constants([INTEGER_OF(world), INTEGER_OF(MPI_COMM_NULL), INTEGER_OF(MPI_REAL8), INTEGER_OF(MPI_SUM), &
                         INTEGER_OF(MPI_GROUP_EMPTY), INTEGER_OF(MPI_INFO_ENV), INTEGER_OF(MPI_REQUEST_NULL), &
                         INTEGER_OF(MPI_ERRORS_RETURN), INTEGER_OF(MPI_FILE_NULL), INTEGER_OF(MPI_WIN_NULL), &
                         INTEGER_OF(MPI_MESSAGE_NO_PROC), INTEGER_OF(MPI_SESSION_NULL), MPI_STATUS_SIZE, MPI_TAG - 1])
  call show_sentinels()

  call MPI_Comm_dup(world, comm, ierr)
  call post_receive(comm, got, pair, request)
  call MPI_Send(from(10 * rank, 2), 1, pair, right, 6, comm, ierr)
  call MPI_Wait(request, status, ierr)
  EXPECT([got, envelope(status)], [from(10 * left, 2), left, 6, 2])
  call MPI_Type_free(pair, ierr)
#ifdef USE_MPI_F08
  call change_f08_status(status)
#else
  call change_status(status)
#endif
  EXPECT(envelope(status), [left, 7, 3])

  call MPI_Op_create(subtract, .false., op, ierr)
  call MPI_Comm_create_errhandler(handler, errhandler, ierr)
  call use_callbacks(comm, op, errhandler)
  EXPECT(raised_on, INTEGER_OF(comm))
  call MPI_Reduce_local([6, 7], got, 2, MPI_INTEGER, op, ierr)
  EXPECT(got, [6, 7] * from(10 * left, 2))
  call MPI_Op_free(op, ierr)

  call MPI_Win_create_dynamic(MPI_INFO_NULL, comm, win, ierr)
  call MPI_File_open(comm, 'data', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, ierr)
  call MPI_Info_create(info, ierr)
  call MPI_Info_set(info, 'colour ', 'red  ', ierr)
  call use_objects(win, file, info)
  EXPECT(win == MPI_WIN_NULL .and. file == MPI_FILE_NULL)
  call MPI_Info_get(info, 'shape', len(text), text, flag, ierr)
  EXPECT(text, 'round')
  call MPI_Info_free(info, ierr)
  call MPI_Comm_free(comm, ierr)
  call finish()
end program
