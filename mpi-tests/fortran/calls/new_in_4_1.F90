! The calls that MPI 4.1 added: automatic buffers, statuses of several requests, and fields of a status.
! ranks: 1
! not: openmpi, which has MPI 3.1
#include "check.h"
program new_in_4_1
  use checks
  implicit none

  call begin()
  call buffers()
  call statuses_of_requests()
  call fields()
  call others()
  call finish()

contains

  ! Sends far more than the sentinel's own bytes could hold.
  subroutine send_buffered(comm)
    HANDLE(MPI_Comm), intent(in) :: comm
    integer :: got(5000)
    call MPI_Bsend(from(1, 5000), 5000, MPI_INTEGER, 0, 0, comm, ierr)
    call MPI_Recv(got, 5000, MPI_INTEGER, 0, 0, comm, MPI_STATUS_IGNORE, ierr)
    EXPECT(got, from(1, 5000))
  end subroutine

  subroutine buffers()
    HANDLE(MPI_Session) :: session
    HANDLE(MPI_Group) :: group
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Request) :: requests(3)
    integer, target, save :: pool(6000)
    type(c_ptr) :: address
    integer :: bytes
#ifndef PEER
    ! MPICH takes the sentinel for an address.
    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, ierr)
    call send_buffered(world)
    call MPI_Buffer_flush(ierr)
    call MPI_Buffer_iflush(requests(1), ierr)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, ierr)
    call MPI_Buffer_detach(address, bytes, ierr)

    call MPI_Comm_attach_buffer(world, MPI_BUFFER_AUTOMATIC, 0, ierr)
    call send_buffered(world)
    call MPI_Comm_detach_buffer(world, address, bytes, ierr)
#endif
    call MPI_Comm_attach_buffer(world, pool, 24000, ierr)
    call send_buffered(world)
    call MPI_Comm_flush_buffer(world, ierr)
    call MPI_Comm_iflush_buffer(world, requests(2), ierr)
    call MPI_Wait(requests(2), MPI_STATUS_IGNORE, ierr)
    call MPI_Comm_detach_buffer(world, address, bytes, ierr)
    EXPECT(bytes, 24000)
#ifdef USE_MPI_F08
    EXPECT(c_associated(address, c_loc(pool)))
#endif

    call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session, ierr)
    call MPI_Group_from_session_pset(session, 'mpi://SELF', group, ierr)
    call MPI_Comm_create_from_group(group, 'tag', MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, comm, ierr)
#ifdef PEER
    call MPI_Session_attach_buffer(session, pool, 24000, ierr)
#else
    call MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0, ierr)
#endif
    call send_buffered(comm)
    call MPI_Session_flush_buffer(session, ierr)
    call MPI_Session_iflush_buffer(session, requests(3), ierr)
    call MPI_Wait(requests(3), MPI_STATUS_IGNORE, ierr)
    call MPI_Session_detach_buffer(session, address, bytes, ierr)
    call MPI_Group_free(group, ierr)
    call MPI_Comm_free(comm, ierr)
    call MPI_Session_finalize(session, ierr)
  end subroutine

  subroutine statuses_of_requests()
    HANDLE(MPI_Request) :: requests(2)
    STATUSES_TYPE(2) :: statuses
    STATUS_TYPE :: status
    integer, asynchronous :: got(2)
    integer :: which, count, indices(2)
    logical :: flag
    call MPI_Irecv(got(1), 1, MPI_INTEGER, 0, 1, world, requests(1), ierr)
    call MPI_Irecv(got(2), 1, MPI_INTEGER, 0, 2, world, requests(2), ierr)
    call MPI_Request_get_status_any(2, requests, which, flag, status, ierr)
    EXPECT(.not. flag .and. which == MPI_UNDEFINED)
    call MPI_Ssend(rank, 1, MPI_INTEGER, 0, 2, world, ierr)
    call MPI_Request_get_status_any(2, requests, which, flag, status, ierr)
    EXPECT([which, envelope(status)], [2, 0, 2, 1])
    call MPI_Request_get_status_some(2, requests, count, indices, statuses, ierr)
    EXPECT([count, indices(1), envelope(NTH(statuses, 1))], [1, 2, 0, 2, 1])
    call MPI_Request_get_status_all(2, requests, flag, MPI_STATUSES_IGNORE, ierr)
    EXPECT(.not. flag)
    call MPI_Ssend(rank, 1, MPI_INTEGER, 0, 1, world, ierr)
    call MPI_Request_get_status_all(2, requests, flag, statuses, ierr)
    EXPECT(flag .and. requests(1) /= MPI_REQUEST_NULL)
    EXPECT([envelope(NTH(statuses, 1)), envelope(NTH(statuses, 2))], [0, 1, 1, 0, 2, 1])
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierr)
    call MPI_Request_get_status_some(2, requests, count, indices, statuses, ierr)
    EXPECT(count, MPI_UNDEFINED)
  end subroutine

  subroutine fields()
    STATUS_TYPE :: status
    integer :: got(3)
    call MPI_Status_set_source(status, 1, ierr)
    call MPI_Status_set_tag(status, 2, ierr)
    call MPI_Status_set_error(status, 3, ierr)
    EXPECT([FIELD(status, MPI_SOURCE), FIELD(status, MPI_TAG), FIELD(status, MPI_ERROR)], [1, 2, 3])
    call MPI_Status_get_source(status, got(1), ierr)
    call MPI_Status_get_tag(status, got(2), ierr)
    call MPI_Status_get_error(status, got(3), ierr)
    EXPECT(got, [1, 2, 3])
  end subroutine

  subroutine others()
    HANDLE(MPI_Datatype) :: pair
    HANDLE(MPI_Info) :: info
    character(MPI_MAX_ERROR_STRING) :: text
    integer :: class, code, length
    call MPI_Type_get_value_index(MPI_INT, MPI_INT, pair, ierr)
    EXPECT(pair == MPI_2INT)
    info = MPI_INFO_NULL
    call MPI_Get_hw_resource_info(info, ierr)
    call MPI_Info_free(info, ierr)
#ifndef PEER
    ! MPICH's mpi_f08 passes the wrong arguments to C.
    call MPI_Info_create_env(info, ierr)
    EXPECT(info /= MPI_INFO_NULL .and. info /= MPI_INFO_ENV)
    call MPI_Info_free(info, ierr)
#endif
    call MPI_Add_error_class(class, ierr)
    call MPI_Add_error_code(class, code, ierr)
    call MPI_Add_error_string(code, 'gone', ierr)
    call MPI_Remove_error_string(code, ierr)
    call MPI_Error_string(code, text, length, ierr)
    EXPECT(text == '' .and. length == 0)
    call MPI_Remove_error_code(code, ierr)
    call MPI_Remove_error_class(class, ierr)
  end subroutine
end program
