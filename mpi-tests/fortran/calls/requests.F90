! Indices count from 1 unless they are MPI_UNDEFINED, arrays of requests and statuses are updated, ignored
! statuses are not written, and generalized requests call back.
! ranks: 1
#include "check.h"
module callbacks
  use checks
  implicit none
  integer(aint), parameter :: state = 2_aint**40 + 3
  integer :: frees = 0
  logical :: cancelled = .false., was_complete
contains
  subroutine query(extra_state, status, ierror)
    integer(aint) :: extra_state
    STATUS_TYPE :: status
    integer :: ierror
    EXPECT(extra_state, state)
    FIELD(status, MPI_SOURCE) = 5
    FIELD(status, MPI_TAG) = 6
    call MPI_Status_set_elements(status, MPI_INTEGER, 7, ierror)
    call MPI_Status_set_cancelled(status, cancelled, ierror)
  end subroutine

  subroutine free_state(extra_state, ierror)
    integer(aint) :: extra_state
    integer :: ierror
    EXPECT(extra_state, state)
    frees = frees + 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(extra_state, complete, ierror)
    integer(aint) :: extra_state
    logical :: complete
    integer :: ierror
    EXPECT(extra_state, state)
    was_complete = complete
    cancelled = .true.
    ierror = MPI_SUCCESS
  end subroutine
end module

program completion
  use callbacks
  implicit none
  ! More than a binding would convert on its stack.
  integer, parameter :: many = 300
  integer, asynchronous :: got(many)
  HANDLE(MPI_Request) :: requests(many)
  STATUSES_TYPE(many) :: statuses
  STATUS_TYPE :: status
  integer :: which, count, indices(many), i
  integer, allocatable, save :: ignored(:)
  logical :: flag

  call begin()
  ignored = [transfer(MPI_STATUS_IGNORE, [0]), transfer(MPI_STATUSES_IGNORE, [0])]
  call one_of_many()
  call some_of_many()
  call all_of_many()
  call persistent()
  call generalized()
  EXPECT([transfer(MPI_STATUS_IGNORE, [0]), transfer(MPI_STATUSES_IGNORE, [0])], ignored)
  call finish()

contains

  subroutine post(count)
    integer, intent(in) :: count
    got = 0
    do i = 1, count
      call MPI_Irecv(got(i), 1, MPI_INTEGER, 0, i, world, requests(i), ierr)
    end do
  end subroutine

  subroutine send(tag)
    integer, intent(in) :: tag
    call MPI_Ssend(10 * tag, 1, MPI_INTEGER, 0, tag, world, ierr)
  end subroutine

  subroutine one_of_many()
    call post(3)
    call MPI_Testany(3, requests, which, flag, status, ierr)
    EXPECT(.not. flag .and. which == MPI_UNDEFINED)
    call MPI_Test(requests(1), flag, status, ierr)
    EXPECT(.not. flag)
    call send(3)
    call MPI_Waitany(3, requests, which, status, ierr)
    EXPECT([which, envelope(status), got(3)], [3, 0, 3, 1, 30])
    EXPECT(requests(3) == MPI_REQUEST_NULL .and. requests(1) /= MPI_REQUEST_NULL)
    call send(1)
    do while (.not. flag)
      call MPI_Testany(3, requests, which, flag, MPI_STATUS_IGNORE, ierr)
    end do
    EXPECT(which == 1 .and. requests(1) == MPI_REQUEST_NULL)
    call send(2)
    call MPI_Request_get_status(requests(2), flag, status, ierr)
    EXPECT(flag .and. requests(2) /= MPI_REQUEST_NULL)
    EXPECT(envelope(status), [0, 2, 1])
    call MPI_Test(requests(2), flag, MPI_STATUS_IGNORE, ierr)
    EXPECT(flag .and. requests(2) == MPI_REQUEST_NULL)
    call MPI_Waitany(3, requests, which, status, ierr)
    EXPECT([which, envelope(status)], [MPI_UNDEFINED, MPI_ANY_SOURCE, MPI_ANY_TAG, 0])
    call MPI_Testany(3, requests, which, flag, status, ierr)
    EXPECT(flag .and. which == MPI_UNDEFINED)
    call MPI_Waitany(0, requests, which, status, ierr)
    EXPECT(which, MPI_UNDEFINED)
  end subroutine

  subroutine some_of_many()
    call post(4)
    indices = -5
    call MPI_Testsome(4, requests, count, indices, statuses, ierr)
    EXPECT(count, 0)
    call send(2)
    call send(4)
    call MPI_Waitsome(4, requests, count, indices, statuses, ierr)
    EXPECT([count, indices(:2), indices(5)], [2, 2, 4, -5])
    EXPECT([envelope(NTH(statuses, 1)), envelope(NTH(statuses, 2))], [0, 2, 1, 0, 4, 1])
    EXPECT(requests(4) == MPI_REQUEST_NULL .and. requests(3) /= MPI_REQUEST_NULL)
    call send(1)
    call MPI_Testsome(4, requests, count, indices, MPI_STATUSES_IGNORE, ierr)
    EXPECT([count, indices(1)], [1, 1])
    call send(3)
    call MPI_Waitsome(4, requests, count, indices, MPI_STATUSES_IGNORE, ierr)
    EXPECT([count, indices(1)], [1, 3])
    call MPI_Waitsome(4, requests, count, indices, statuses, ierr)
    EXPECT(count, MPI_UNDEFINED)
    call MPI_Testsome(4, requests, count, indices, statuses, ierr)
    EXPECT(count, MPI_UNDEFINED)
  end subroutine

  subroutine all_of_many()
    integer :: way
    do way = 1, 4
      call post(many)
      call MPI_Testall(many, requests, flag, statuses, ierr)
      EXPECT(.not. flag)
      do i = 1, many
        call send(i)
      end do
      if (way == 1) call MPI_Waitall(many, requests, statuses, ierr)
      if (way == 2) call MPI_Testall(many, requests, flag, statuses, ierr)
      if (way == 3) call MPI_Waitall(many, requests, MPI_STATUSES_IGNORE, ierr)
      if (way == 4) call MPI_Testall(many, requests, flag, MPI_STATUSES_IGNORE, ierr)
      EXPECT(got, 10 * from(1, many))
      do i = 1, many
        EXPECT(requests(i) == MPI_REQUEST_NULL)
        if (way <= 2) EXPECT(envelope(NTH(statuses, i)), [0, i, 1])
        NTH(statuses, i) = status
      end do
    end do
    call MPI_Waitall(0, requests, statuses, ierr)
  end subroutine

  subroutine persistent()
    call MPI_Recv_init(got(1), 1, MPI_INTEGER, 0, 0, world, requests(1), ierr)
    call MPI_Send_init(got(2), 1, MPI_INTEGER, 0, 0, world, requests(2), ierr)
    do i = 1, 2
      got(2) = i
      call MPI_Startall(2, requests, ierr)
      call MPI_Waitall(2, requests, statuses, ierr)
      EXPECT(got(1), i)
    end do
    call MPI_Test_cancelled(NTH(statuses, 1), flag, ierr)
    EXPECT(.not. flag)
    call MPI_Start(requests(1), ierr)
    call MPI_Cancel(requests(1), ierr)
    call MPI_Wait(requests(1), status, ierr)
    call MPI_Test_cancelled(status, flag, ierr)
    EXPECT(flag)
    call MPI_Request_free(requests(1), ierr)
    call MPI_Request_free(requests(2), ierr)
    EXPECT(requests(1) == MPI_REQUEST_NULL)
  end subroutine

  subroutine generalized()
    do i = 1, 3
      call MPI_Grequest_start(query, free_state, cancel, state, requests(1), ierr)
      call MPI_Test(requests(1), flag, status, ierr)
      EXPECT(.not. flag)
      if (i == 2) call MPI_Cancel(requests(1), ierr)
      call MPI_Grequest_complete(requests(1), ierr)
      if (i == 3) call MPI_Cancel(requests(1), ierr)
      if (i > 1) EXPECT(was_complete .eqv. i == 3)
      call MPI_Wait(requests(1), status, ierr)
      call MPI_Test_cancelled(status, flag, ierr)
      EXPECT(flag .eqv. i > 1)
      EXPECT([frees, envelope(status)], [i, 5, 6, 7])
    end do
    ! The callback gets a status to write even so.
    call MPI_Grequest_start(query, free_state, cancel, state, requests(1), ierr)
    call MPI_Grequest_complete(requests(1), ierr)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, ierr)
    EXPECT(frees, 4)
  end subroutine
end program
