! Errors come back in ierror and in statuses, and reach handlers written in Fortran with Fortran's handles.
! ranks: 1
! not: f08_openmpi4, which has no sessions
#include "check.h"
module handlers
  use checks
  implicit none
  ! Which handler ran last, on what, and for which class.
  integer :: raised(3) = 0
contains
  subroutine on_comm(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    raised = [1, INTEGER_OF(comm), class_of(code)]
  end subroutine

  subroutine on_win(win, code)
    HANDLE(MPI_Win) :: win
    integer :: code
    raised = [2, INTEGER_OF(win), class_of(code)]
  end subroutine

  subroutine on_file(file, code)
    HANDLE(MPI_File) :: file
    integer :: code
    raised = [3, INTEGER_OF(file), class_of(code)]
  end subroutine

  subroutine on_session(session, code)
    HANDLE(MPI_Session) :: session
    integer :: code
    raised = [4, INTEGER_OF(session), class_of(code)]
  end subroutine
end module

program errors
  use handlers
  implicit none
  HANDLE(MPI_Errhandler) :: made, found

  call begin()
  call return_errors()
  call codes()
  call in_statuses()
  call strings()
  call of_communicators()
  call of_windows()
  call of_files()
  call of_sessions()
  call finish()

contains

  subroutine codes()
    HANDLE(MPI_Info) :: info
    integer :: number
    call MPI_Send(number, 1, MPI_INTEGER, 5, 0, world, ierr)
    EXPECT(class_of(ierr), MPI_ERR_RANK)
    call MPI_Comm_size(world, number, ierr)
    EXPECT(ierr, MPI_SUCCESS)
    call MPI_Send(number, -1, MPI_INTEGER, 0, 0, world, ierr)
    EXPECT(class_of(ierr), MPI_ERR_COUNT)
    call MPI_Bcast(number, 1, MPI_DATATYPE_NULL, 0, world, ierr)
    EXPECT(class_of(ierr), MPI_ERR_TYPE)
    call MPI_Comm_size(MPI_COMM_NULL, number, ierr)
    EXPECT(class_of(ierr), MPI_ERR_COMM)
    call MPI_Info_create(info, ierr)
    call MPI_Info_set(info, repeat('k', MPI_MAX_INFO_KEY + 2), 'v', ierr)
    EXPECT(class_of(ierr), MPI_ERR_INFO_KEY)
    call MPI_Info_set(info, '   ', 'v', ierr)
    EXPECT(class_of(ierr), MPI_ERR_INFO_KEY)
    call MPI_Info_free(info, ierr)
  end subroutine

  ! Requests and statuses are written even though the call fails.
  subroutine in_statuses()
    HANDLE(MPI_Request) :: requests(2)
    STATUSES_TYPE(2) :: statuses
    integer, asynchronous :: got(2)
    call MPI_Irecv(got(1), 1, MPI_INTEGER, 0, 1, world, requests(1), ierr)
    call MPI_Irecv(got(2), 1, MPI_INTEGER, 0, 2, world, requests(2), ierr)
    call MPI_Send([1], 1, MPI_INTEGER, 0, 1, world, ierr)
    call MPI_Send([1, 2], 2, MPI_INTEGER, 0, 2, world, ierr)
    call MPI_Waitall(2, requests, statuses, ierr)
    EXPECT(class_of(ierr), MPI_ERR_IN_STATUS)
    EXPECT([error_in(NTH(statuses, 1)), error_in(NTH(statuses, 2))], [MPI_SUCCESS, MPI_ERR_TRUNCATE])
    EXPECT(requests(1) == MPI_REQUEST_NULL)
  end subroutine

  integer function error_in(status)
    STATUS_TYPE :: status
    error_in = class_of(FIELD(status, MPI_ERROR))
  end function

  subroutine strings()
    character(MPI_MAX_ERROR_STRING) :: text
    integer :: class, code, length
    text = repeat('x', len(text))
    call MPI_Error_string(MPI_ERR_TAG, text, length, ierr)
    EXPECT(length > 0 .and. length == len_trim(text) .and. index(text, c_null_char) == 0)
    call MPI_Add_error_class(class, ierr)
    call MPI_Add_error_code(class, code, ierr)
    EXPECT(class_of(code), class)
    call MPI_Add_error_string(code, 'out of  cheese   ', ierr)
    call MPI_Error_string(code, text, length, ierr)
    EXPECT(text, 'out of  cheese')
    EXPECT(length, 14)
  end subroutine

  subroutine free_handlers()
    EXPECT(found == made)
    call MPI_Errhandler_free(found, ierr)
    call MPI_Errhandler_free(made, ierr)
    EXPECT(made == MPI_ERRHANDLER_NULL)
  end subroutine

  subroutine of_communicators()
    HANDLE(MPI_Comm) :: comm
    call MPI_Comm_dup(world, comm, ierr)
    call MPI_Comm_create_errhandler(on_comm, made, ierr)
    call MPI_Comm_set_errhandler(comm, made, ierr)
    call MPI_Comm_get_errhandler(comm, found, ierr)
    call free_handlers()
    call MPI_Send(rank, 1, MPI_INTEGER, 0, -9, comm, ierr)
    EXPECT(raised, [1, INTEGER_OF(comm), MPI_ERR_TAG])
#ifndef PEER
    ! MPICH returns MPI_SUCCESS once a handler has run.
    EXPECT(class_of(ierr), MPI_ERR_TAG)
#endif
    call MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER, ierr)
    EXPECT([raised, ierr], [1, INTEGER_OF(comm), MPI_ERR_OTHER, MPI_SUCCESS])
    call MPI_Comm_free(comm, ierr)
  end subroutine

  subroutine of_windows()
    HANDLE(MPI_Win) :: win
    call MPI_Win_create_dynamic(MPI_INFO_NULL, world, win, ierr)
    call MPI_Win_create_errhandler(on_win, made, ierr)
    call MPI_Win_set_errhandler(win, made, ierr)
    call MPI_Win_get_errhandler(win, found, ierr)
    call free_handlers()
    call MPI_Win_call_errhandler(win, MPI_ERR_OTHER, ierr)
    EXPECT(raised, [2, INTEGER_OF(win), MPI_ERR_OTHER])
    call MPI_Win_free(win, ierr)
  end subroutine

  subroutine of_files()
    HANDLE(MPI_File) :: file
    call MPI_File_open(world, 'absent', MPI_MODE_RDONLY, MPI_INFO_NULL, file, ierr)
    EXPECT(class_of(ierr), MPI_ERR_NO_SUCH_FILE)
    call MPI_File_open(world, 'present', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, ierr)
    call MPI_File_create_errhandler(on_file, made, ierr)
    call MPI_File_set_errhandler(file, made, ierr)
    call MPI_File_get_errhandler(file, found, ierr)
    call free_handlers()
    call MPI_File_call_errhandler(file, MPI_ERR_IO, ierr)
    EXPECT(raised, [3, INTEGER_OF(file), MPI_ERR_IO])
    call MPI_File_close(file, ierr)
  end subroutine

  subroutine of_sessions()
    HANDLE(MPI_Session) :: session
    call MPI_Session_create_errhandler(on_session, made, ierr)
    call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, session, ierr)
    call MPI_Session_set_errhandler(session, made, ierr)
    call MPI_Session_get_errhandler(session, found, ierr)
    call free_handlers()
    call MPI_Session_call_errhandler(session, MPI_ERR_OTHER, ierr)
    EXPECT(raised, [4, INTEGER_OF(session), MPI_ERR_OTHER])
    call MPI_Session_finalize(session, ierr)
  end subroutine
end program
