! Each kind of window with its attributes, each access, and each way to synchronize.
! ranks: 2
#include "check.h"
program one_sided
  use checks
  implicit none
  HANDLE(MPI_Datatype), parameter :: one = MPI_INTEGER
  HANDLE(MPI_Win) :: win
  integer, asynchronous, target :: exposed(4), sent(4), got(4)
  integer, pointer, asynchronous :: mine(:), theirs(:)
  type(c_ptr) :: base
  integer(aint) :: address

  call begin()
  sent = from(10 * rank + 1, 4)
  call created()
  call allocated()
  call shared()
  call dynamic()
  call finish()

contains

  ! C gets the base itself and the addresses of the others. Fortran gets every value.
  subroutine expect_attributes(bytes, unit, flavor)
    integer, intent(in) :: bytes, unit, flavor
    integer, parameter :: keys(5) = [MPI_WIN_BASE, MPI_WIN_SIZE, MPI_WIN_DISP_UNIT, MPI_WIN_CREATE_FLAVOR, MPI_WIN_MODEL]
    integer(aint) :: values(5)
    logical :: flags(5)
    integer :: i
    values = -1
    do i = 1, 5
      call MPI_Win_get_attr(win, keys(i), values(i), flags(i), ierr)
    end do
    EXPECT(all(flags) .and. any(values(5) == [MPI_WIN_UNIFIED, MPI_WIN_SEPARATE]))
    EXPECT(values(:4), [integer(aint) :: address, bytes, unit, flavor])
  end subroutine

  subroutine created()
    HANDLE(MPI_Group) :: both, other
    HANDLE(MPI_Info) :: info
    character(MPI_MAX_OBJECT_NAME) :: name
    integer :: length
    logical :: flag
    exposed = 0
    call MPI_Win_create(exposed, 16_aint, 4, MPI_INFO_NULL, world, win, ierr)
    call MPI_Get_address(exposed, address, ierr)
    call expect_attributes(16, 4, MPI_WIN_FLAVOR_CREATE)
    call MPI_Win_set_name(win, 'a window  ', ierr)
    name = repeat('x', len(name))
    call MPI_Win_get_name(win, name, length, ierr)
    EXPECT(name == 'a window' .and. length == 8)
    call MPI_Win_get_info(win, info, ierr)
    call MPI_Win_set_info(win, info, ierr)
    call MPI_Info_free(info, ierr)

    call MPI_Win_fence(MPI_MODE_NOPRECEDE, win, ierr)
    call MPI_Put(sent, 2, one, right, 1_aint, 2, one, win, ierr)
    call MPI_Win_fence(0, win, ierr)
    call MPI_Accumulate(sent, 2, one, right, 2_aint, 2, one, MPI_SUM, win, ierr)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, win, ierr)
    EXPECT(exposed, [0, 10 * left + 1, 20 * left + 3, 10 * left + 2])

    call MPI_Win_get_group(win, both, ierr)
    call MPI_Group_excl(both, 1, [rank], other, ierr)
    call MPI_Win_post(other, 0, win, ierr)
    call MPI_Win_start(other, 0, win, ierr)
    call MPI_Get(got, 1, one, right, 3_aint, 1, one, win, ierr)
    call MPI_Win_complete(win, ierr)
    flag = rank == 0
    if (flag) call MPI_Win_wait(win, ierr)
    do while (.not. flag)
      call MPI_Win_test(win, flag, ierr)
    end do
    EXPECT(got(1), sent(2))
    call MPI_Group_free(other, ierr)
    call MPI_Group_free(both, ierr)
    call MPI_Win_free(win, ierr)
    EXPECT(win == MPI_WIN_NULL)
  end subroutine

  subroutine allocated()
    HANDLE(MPI_Request) :: requests(3)
    call MPI_Win_allocate(16_aint, 4, MPI_INFO_NULL, world, base, win, ierr)
    address = transfer(base, address)
    call expect_attributes(16, 4, MPI_WIN_FLAVOR_ALLOCATE)
    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win, ierr)
    call MPI_Rput(sent, 4, one, right, 0_aint, 4, one, win, requests(1), ierr)
    call MPI_Win_flush(right, win, ierr)
    call MPI_Raccumulate(sent, 1, one, right, 0_aint, 1, one, MPI_SUM, win, requests(2), ierr)
    call MPI_Rget_accumulate(sent, 1, one, got, 1, one, right, 1_aint, 1, one, MPI_REPLACE, win, requests(3), ierr)
    call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE, ierr)
    call MPI_Fetch_and_op(sent(1), got(2), one, right, 2_aint, MPI_PROD, win, ierr)
    call MPI_Compare_and_swap(sent(2), sent(4), got(3), one, right, 3_aint, win, ierr)
    call MPI_Win_flush_local(right, win, ierr)
    EXPECT(got(:3), sent(2:))
    call MPI_Win_unlock(right, win, ierr)

    call MPI_Win_lock_all(0, win, ierr)
    call MPI_Get_accumulate(sent, 0, one, got, 2, one, right, 0_aint, 2, one, MPI_NO_OP, win, ierr)
    call MPI_Rget(got(3), 2, one, right, 2_aint, 2, one, win, requests(1), ierr)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, ierr)
    call MPI_Win_flush_local_all(win, ierr)
    EXPECT(got, [2 * sent(1), sent(1), sent(1) * sent(3), sent(2)])
    call MPI_Win_flush_all(win, ierr)
    call MPI_Win_unlock_all(win, ierr)
    call MPI_Win_free(win, ierr)
#ifndef USE_MPI_F08
    call MPI_Win_allocate(8_aint, 1, MPI_INFO_NULL, world, address, win, ierr)
    call expect_attributes(8, 1, MPI_WIN_FLAVOR_ALLOCATE)
    call MPI_Win_free(win, ierr)
#endif
  end subroutine

  subroutine shared()
    integer(aint) :: bytes
    integer :: unit
    call MPI_Win_allocate_shared(16_aint, 4, MPI_INFO_NULL, world, base, win, ierr)
    address = transfer(base, address)
    call expect_attributes(16, 4, MPI_WIN_FLAVOR_SHARED)
    call c_f_pointer(base, mine, [4])
    call MPI_Win_shared_query(win, left, bytes, unit, base, ierr)
    EXPECT(bytes == 16 .and. unit == 4)
    call c_f_pointer(base, theirs, [4])
    call MPI_Win_lock_all(MPI_MODE_NOCHECK, win, ierr)
    mine = sent
    call MPI_Win_sync(win, ierr)
    call MPI_Barrier(world, ierr)
    call MPI_Win_sync(win, ierr)
    EXPECT(theirs, from(10 * left + 1, 4))
    call MPI_Win_unlock_all(win, ierr)
    call MPI_Win_free(win, ierr)
#ifndef USE_MPI_F08
    block
      integer(aint) :: found
      call MPI_Win_allocate_shared(8_aint, 1, MPI_INFO_NULL, world, address, win, ierr)
      call MPI_Win_shared_query(win, rank, bytes, unit, found, ierr)
      EXPECT(found, address)
      call expect_attributes(8, 1, MPI_WIN_FLAVOR_SHARED)
      call MPI_Win_free(win, ierr)
    end block
#endif
  end subroutine

  subroutine dynamic()
    call MPI_Win_create_dynamic(MPI_INFO_NULL, world, win, ierr)
    address = 0
    call expect_attributes(0, 1, MPI_WIN_FLAVOR_DYNAMIC)
    exposed = 0
    call MPI_Win_attach(win, exposed, 16_aint, ierr)
    call MPI_Get_address(exposed, address, ierr)
    call MPI_Sendrecv_replace(address, 1, MPI_AINT, left, 0, right, 0, world, MPI_STATUS_IGNORE, ierr)
    call MPI_Win_fence(0, win, ierr)
    call MPI_Put(sent, 1, one, right, MPI_Aint_add(address, 8_aint), 1, one, win, ierr)
    call MPI_Win_fence(0, win, ierr)
    EXPECT(exposed, [0, 0, 10 * left + 1, 0])
    call MPI_Win_detach(win, exposed, ierr)
    call MPI_Win_free(win, ierr)
  end subroutine
end program
