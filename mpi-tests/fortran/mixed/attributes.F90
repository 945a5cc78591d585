! Attributes that one language sets and the other reads, copies or deletes (MPI 4.1, section 19.3.7).
! C reads an integer from Fortran through a pointer, and Fortran reads a pointer from C as an integer.
! ranks: 1
#include "check.h"
module callbacks
  use checks
  implicit none
  integer(aint) :: deleted = 0
contains
  subroutine copy(comm, keyval, extra_state, value_in, value_out, flag, ierror)
    HANDLE(MPI_Comm) :: comm
    integer :: keyval, ierror
    integer(aint) :: extra_state, value_in, value_out
    logical :: flag
    value_out = value_in + extra_state
    flag = .true.
    ierror = MPI_SUCCESS
  end subroutine

  subroutine delete(comm, keyval, value, extra_state, ierror)
    HANDLE(MPI_Comm) :: comm
    integer :: keyval, ierror
    integer(aint) :: value, extra_state
    deleted = value
    ierror = MPI_SUCCESS
  end subroutine
end module

program attributes
  use callbacks
  implicit none
  integer(aint), parameter :: wide = 2_aint**40 + 55
  HANDLE(MPI_Comm) :: comm
  integer(aint) :: value, address
  integer :: key
  logical :: flag

  call begin()
  call values()
  call of_other_objects()
  call callbacks_in_fortran()
  call callbacks_in_the_other_language()
  call finish()

contains

  subroutine values()
    integer :: narrow
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_aint, ierr)
    call set_pointer(key, address)
    call MPI_Comm_get_attr(world, key, value, flag, ierr)
    EXPECT(value, address)
#ifndef USE_MPI_F08
    call MPI_Attr_get(world, key, narrow, flag, ierr)
    EXPECT(narrow, transfer(address, narrow))
#endif

    call MPI_Comm_set_attr(world, key, wide, ierr)
    call expect_pointer_to_aint(world, key, wide)
    call MPI_Comm_dup(world, comm, ierr)
    call expect_pointer_to_aint(comm, key, wide)
    call MPI_Comm_free(comm, ierr)
#ifndef USE_MPI_F08
    call MPI_Attr_get(world, key, narrow, flag, ierr)
    EXPECT(narrow, 55)
    call MPI_Attr_put(world, key, -7, ierr)
    call expect_pointer_to_int(world, key, -7)
    call MPI_Comm_get_attr(world, key, value, flag, ierr)
    EXPECT(value, -7_aint)
#endif
    call MPI_Comm_delete_attr(world, key, ierr)
  end subroutine

  subroutine of_other_objects()
    HANDLE(MPI_Win) :: win
    integer :: type_key
    call MPI_Win_create_dynamic(MPI_INFO_NULL, world, win, ierr)
    call MPI_Win_create_keyval(MPI_WIN_DUP_FN, MPI_WIN_NULL_DELETE_FN, key, 0_aint, ierr)
    call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, type_key, 0_aint, ierr)
    call MPI_Win_set_attr(win, key, wide, ierr)
    call MPI_Type_set_attr(MPI_REAL, type_key, wide, ierr)
    call replace_with_pointers(win, key, type_key, wide, address)
    call MPI_Win_get_attr(win, key, value, flag, ierr)
    EXPECT(value, address)
    call MPI_Type_get_attr(MPI_REAL, type_key, value, flag, ierr)
    EXPECT(value, address)
    call MPI_Win_free(win, ierr)
  end subroutine

  subroutine callbacks_in_fortran()
    call MPI_Comm_create_keyval(copy, delete, key, 4_aint, ierr)
    call set_pointer(key, address)
    call duplicate(comm)
    call MPI_Comm_get_attr(comm, key, value, flag, ierr)
    EXPECT(value, address + 4)
    call MPI_Comm_free(comm, ierr)
    EXPECT(deleted, address + 4)
    call MPI_Comm_delete_attr(world, key, ierr)
    EXPECT(deleted, address)
  end subroutine

  ! The C functions read the integer through a pointer, and the copy is a pointer of C's own.
  subroutine callbacks_in_the_other_language()
    call create_key(key, address)
    call MPI_Comm_set_attr(world, key, wide, ierr)
    call MPI_Comm_dup(world, comm, ierr)
    call MPI_Comm_get_attr(comm, key, value, flag, ierr)
    EXPECT(value, address)
    call MPI_Comm_free(comm, ierr)
#ifndef PEER
    ! MPICH takes the copy for an integer, as the original is.
    call expect_deleted(wide + 1)
#endif
    call MPI_Comm_delete_attr(world, key, ierr)
    call expect_deleted(wide)
  end subroutine
end program
