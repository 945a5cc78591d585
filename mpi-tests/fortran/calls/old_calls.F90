! The deprecated and removed calls of MPI 1, whose addresses and attributes are default integers.
! ranks: 1
! bindings: mpif mpi
#include "check.h"
module callbacks
  use checks
  implicit none
  integer :: deleted(4) = 0, raised(2) = 0
contains
  subroutine copy(comm, keyval, extra_state, value_in, value_out, flag, ierror)
    integer :: comm, keyval, extra_state, value_in, value_out, ierror
    logical :: flag
    EXPECT(comm == world .and. keyval /= MPI_KEYVAL_INVALID)
    value_out = value_in + extra_state
    flag = .true.
    ierror = MPI_SUCCESS
  end subroutine

  subroutine delete(comm, keyval, value, extra_state, ierror)
    integer :: comm, keyval, value, extra_state, ierror
    deleted = [comm, keyval, value, extra_state]
    ierror = MPI_SUCCESS
  end subroutine

  subroutine handler(comm, code)
    integer :: comm, code
    raised = [comm, code]
  end subroutine
end module

program old_calls
  use callbacks
  implicit none
  ! Each result goes to the first of these, and must leave the second alone.
  integer :: got(2) = 77

  call begin()
  call attributes()
  call datatypes()
  call handlers()
  call finish()

contains

  subroutine attributes()
    integer :: own, copied, dropped, comm, old
    integer(aint) :: wide
    logical :: flag
    call MPI_Attr_get(world, MPI_TAG_UB, got(1), flag, ierr)
    call MPI_Comm_get_attr(world, MPI_TAG_UB, wide, flag, ierr)
    EXPECT(got, [int(wide), 77])
    call MPI_Keyval_create(copy, delete, own, -100, ierr)
    call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, copied, 0, ierr)
    call MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, dropped, 0, ierr)
    call MPI_Attr_put(world, own, 1, ierr)
    call MPI_Attr_put(world, copied, -2, ierr)
    call MPI_Attr_put(world, dropped, 3, ierr)
    call MPI_Comm_dup(world, comm, ierr)
    call MPI_Attr_get(comm, own, got(1), flag, ierr)
    EXPECT(got, [-99, 77])
    call MPI_Attr_get(comm, copied, got(1), flag, ierr)
    EXPECT(flag .and. got(1) == -2)
    call MPI_Attr_get(comm, dropped, got(1), flag, ierr)
    EXPECT(.not. flag)
    old = comm
    call MPI_Comm_free(comm, ierr)
    EXPECT(deleted, [old, own, -99, -100])
    call MPI_Attr_delete(world, own, ierr)
    EXPECT(deleted, [world, own, 1, -100])
    call MPI_Keyval_free(own, ierr)
    EXPECT(own, MPI_KEYVAL_INVALID)
  end subroutine

  subroutine expect_bounds(datatype, lower, upper)
    integer :: datatype, lower, upper
    call MPI_Type_lb(datatype, got(1), ierr)
    EXPECT(got, [lower, 77])
    call MPI_Type_ub(datatype, got(1), ierr)
    EXPECT(got, [upper, 77])
    call MPI_Type_extent(datatype, got(1), ierr)
    EXPECT(got, [upper - lower, 77])
    call MPI_Type_free(datatype, ierr)
  end subroutine

  subroutine datatypes()
    integer :: made
    call MPI_Type_hvector(3, 1, -12, MPI_INTEGER, made, ierr)
    call expect_bounds(made, -24, 4)
    call MPI_Type_hindexed(2, [1, 2], [-8, 16], MPI_INTEGER, made, ierr)
    call expect_bounds(made, -8, 24)
    call MPI_Type_struct(2, [1, 1], [8, 16], [MPI_INTEGER, MPI_REAL], made, ierr)
    call expect_bounds(made, 8, 20)
#ifndef STANDARD_ABI
    call MPI_Type_struct(3, [1, 1, 1], [-4, 0, 40], [MPI_LB, MPI_INTEGER, MPI_UB], made, ierr)
    call expect_bounds(made, -4, 40)
#endif
  end subroutine

  subroutine handlers()
    integer :: made, found
    call MPI_Errhandler_create(handler, made, ierr)
    call MPI_Errhandler_set(world, made, ierr)
    call MPI_Errhandler_get(world, found, ierr)
    EXPECT(found, made)
    call MPI_Comm_call_errhandler(world, MPI_ERR_TAG, ierr)
    EXPECT(raised, [world, MPI_ERR_TAG])
    call MPI_Errhandler_free(found, ierr)
    call MPI_Errhandler_free(made, ierr)
  end subroutine
end program
