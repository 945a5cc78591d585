! Attributes as wide as an address, with callbacks in Fortran and with the predefined ones.
! ranks: 1
#include "check.h"
module callbacks
  use checks
  implicit none
  integer(aint), parameter :: wide = -2_aint**40 - 5, state = 2_aint**35 + 1
  ! The arguments of the last call of a delete function: the object, the key and the value.
  integer(aint) :: deleted(3) = 0
  integer :: outcome = MPI_SUCCESS
contains
  subroutine copy_comm(comm, keyval, extra_state, value_in, value_out, flag, ierror)
    HANDLE(MPI_Comm) :: comm
    integer :: keyval, ierror
    integer(aint) :: extra_state, value_in, value_out
    logical :: flag
    EXPECT(comm == world .and. extra_state == state)
    value_out = value_in + keyval
    flag = value_in /= 0
    ierror = outcome
  end subroutine

  subroutine delete_comm(comm, keyval, value, extra_state, ierror)
    HANDLE(MPI_Comm) :: comm
    integer :: keyval, ierror
    integer(aint) :: value, extra_state
    call note(INTEGER_OF(comm), keyval, value, extra_state, ierror)
  end subroutine

  subroutine copy_type(datatype, keyval, extra_state, value_in, value_out, flag, ierror)
    HANDLE(MPI_Datatype) :: datatype
    integer :: keyval, ierror
    integer(aint) :: extra_state, value_in, value_out
    logical :: flag
    EXPECT(datatype == MPI_REAL .and. extra_state == state)
    value_out = value_in + keyval
    flag = .true.
    ierror = MPI_SUCCESS
  end subroutine

  subroutine delete_type(datatype, keyval, value, extra_state, ierror)
    HANDLE(MPI_Datatype) :: datatype
    integer :: keyval, ierror
    integer(aint) :: value, extra_state
    call note(INTEGER_OF(datatype), keyval, value, extra_state, ierror)
  end subroutine

  subroutine delete_win(win, keyval, value, extra_state, ierror)
    HANDLE(MPI_Win) :: win
    integer :: keyval, ierror
    integer(aint) :: value, extra_state
    call note(INTEGER_OF(win), keyval, value, extra_state, ierror)
  end subroutine

  subroutine note(object, keyval, value, extra_state, ierror)
    integer :: object, keyval, ierror
    integer(aint) :: value, extra_state
    EXPECT(extra_state, state)
    deleted = [integer(aint) :: object, keyval, value]
    ierror = MPI_SUCCESS
  end subroutine
end module

program attributes
  use callbacks
  implicit none
  integer :: own, copied, dropped, object, key
  integer(aint) :: value, extra
  logical :: flag

  call begin()
  call of_communicators()
  call of_datatypes()
  call of_windows()

  ! The predefined functions can be called like any other.
  call MPI_COMM_DUP_FN(world, own, extra, wide, value, flag, ierr)
  EXPECT(flag .and. value == wide .and. ierr == MPI_SUCCESS)
  call MPI_COMM_NULL_COPY_FN(world, own, extra, wide, value, flag, ierr)
  EXPECT(.not. flag)

  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_comm, own, state, ierr)
  call MPI_Comm_set_attr(MPI_COMM_SELF, own, 9_aint, ierr)
  call finish()
  EXPECT(deleted, [integer(aint) :: INTEGER_OF(MPI_COMM_SELF), own, 9])

contains

  subroutine of_communicators()
    HANDLE(MPI_Comm) :: comm
    extra = state
    call MPI_Comm_create_keyval(copy_comm, delete_comm, own, extra, ierr)
#ifndef PEER
    ! MPICH keeps the address of the state.
    extra = 0
#endif
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, copied, extra, ierr)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, dropped, extra, ierr)
    value = wide
    call MPI_Comm_set_attr(world, own, value, ierr)
    call MPI_Comm_set_attr(world, copied, value, ierr)
    call MPI_Comm_set_attr(world, dropped, value, ierr)
    value = 0
    call MPI_Comm_dup(world, comm, ierr)
    call MPI_Comm_get_attr(comm, own, value, flag, ierr)
    EXPECT(flag .and. value == wide + own)
    call MPI_Comm_get_attr(comm, copied, value, flag, ierr)
    EXPECT(flag .and. value == wide)
    call MPI_Comm_get_attr(comm, dropped, value, flag, ierr)
    EXPECT(.not. flag)
    object = INTEGER_OF(comm)
    call MPI_Comm_free(comm, ierr)
    EXPECT(deleted, [integer(aint) :: object, own, wide + own])

    call MPI_Comm_set_attr(world, own, 0_aint, ierr)
    EXPECT(deleted, [integer(aint) :: INTEGER_OF(world), own, wide])
    call MPI_Comm_dup(world, comm, ierr)
    call MPI_Comm_get_attr(comm, own, value, flag, ierr)
    EXPECT(.not. flag)
    call MPI_Comm_free(comm, ierr)

    call return_errors()
    outcome = MPI_ERR_OTHER
    call MPI_Comm_dup(world, comm, ierr)
    EXPECT(ierr /= MPI_SUCCESS)
    call MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL, ierr)

    ! A key outlives its handle.
    call MPI_Comm_delete_attr(world, own, ierr)
    EXPECT(deleted(3), 0_aint)
    call MPI_Comm_dup(world, comm, ierr)
    call MPI_Comm_set_attr(comm, own, 3_aint, ierr)
    call MPI_Comm_free_keyval(own, ierr)
    EXPECT(own, MPI_KEYVAL_INVALID)
    call MPI_Comm_free(comm, ierr)
    EXPECT(deleted(3), 3_aint)
  end subroutine

  subroutine of_datatypes()
    HANDLE(MPI_Datatype) :: datatype
    call MPI_Type_create_keyval(copy_type, delete_type, own, state, ierr)
    call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, copied, state, ierr)
    call MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, dropped, state, ierr)
    call MPI_Type_set_attr(MPI_REAL, own, wide, ierr)
    call MPI_Type_set_attr(MPI_REAL, copied, wide, ierr)
    call MPI_Type_set_attr(MPI_REAL, dropped, wide, ierr)
    call MPI_Type_dup(MPI_REAL, datatype, ierr)
    call MPI_Type_get_attr(datatype, own, value, flag, ierr)
    EXPECT(flag .and. value == wide + own)
    call MPI_Type_get_attr(datatype, copied, value, flag, ierr)
    EXPECT(flag .and. value == wide)
    call MPI_Type_get_attr(datatype, dropped, value, flag, ierr)
    EXPECT(.not. flag)
    object = INTEGER_OF(datatype)
    call MPI_Type_free(datatype, ierr)
    EXPECT(deleted, [integer(aint) :: object, own, wide + own])
    call MPI_Type_delete_attr(MPI_REAL, own, ierr)
    EXPECT(deleted, [integer(aint) :: INTEGER_OF(MPI_REAL), own, wide])
    call MPI_Type_free_keyval(own, ierr)
    EXPECT(own, MPI_KEYVAL_INVALID)
  end subroutine

  subroutine of_windows()
    HANDLE(MPI_Win) :: win
    call MPI_Win_create_dynamic(MPI_INFO_NULL, world, win, ierr)
    call MPI_Win_create_keyval(MPI_WIN_DUP_FN, delete_win, own, state, ierr)
    call MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, key, state, ierr)
    call MPI_Win_set_attr(win, own, wide, ierr)
    call MPI_Win_set_attr(win, key, 1_aint, ierr)
    call MPI_Win_get_attr(win, own, value, flag, ierr)
    EXPECT(flag .and. value == wide)
    call MPI_Win_delete_attr(win, key, ierr)
    call MPI_Win_get_attr(win, key, value, flag, ierr)
    EXPECT(.not. flag)
    object = INTEGER_OF(win)
    call MPI_Win_free(win, ierr)
    EXPECT(deleted, [integer(aint) :: object, own, wide])
    call MPI_Win_free_keyval(own, ierr)
    EXPECT(own, MPI_KEYVAL_INVALID)
  end subroutine
end program
