! Sections in packing, one-sided accesses and files.
! ranks: 2
! bindings: f08
! halyard: MPICH writes between the elements
! not: openmpi, whose modules take no array sections
#include "check.h"
program other_calls
  use checks
  implicit none
  type(MPI_Datatype), parameter :: one = MPI_INTEGER
  integer, asynchronous :: sent(2, 3), got(3, 3)
  type(MPI_Request) :: request

  call begin()
  sent = reshape(from(10 * rank, 6), [2, 3])
  got = -1
  call packing()
  call windows()
  call files()
  call finish()

contains

  ! The middle row, provided that the others are untouched. Clears it for the next call.
  function taken()
    integer :: taken(3)
    EXPECT(all(got(1:3:2, :) == -1))
    taken = got(2, :)
    got = -1
  end function

  subroutine packing()
    integer :: packed(3), position
    integer(aint) :: wide_position
    position = 0
    call MPI_Pack(sent(2, :), 3, one, packed, 12, position, world)
    position = 0
    call MPI_Unpack(packed, 12, position, got(2, :), 3, one, world)
    EXPECT(taken(), sent(2, :))
    wide_position = 0
    call MPI_Pack_external('external32', sent(1, :), 3, one, packed, 12_aint, wide_position)
    wide_position = 0
    call MPI_Unpack_external('external32', packed, 12_aint, wide_position, got(2, :), 3, one)
    EXPECT(taken(), sent(1, :))
    ! The packed bytes may lie in a section too.
    position = 0
    call MPI_Pack(sent, 1, one, got(2, :), 12, position, world)
    call MPI_Pack(sent(2, 2:), 2, one, got(2, :), 12, position, world)
    position = 4
    call MPI_Unpack(got(2, :), 12, position, packed, 2, one, world)
    EXPECT([taken(), packed(:2), position], [sent(1, 1), sent(2, 2:), sent(2, 2:), 12])
  end subroutine

  subroutine windows()
    type(MPI_Win) :: win
    integer, asynchronous :: exposed(3)
    call MPI_Win_create(exposed, 12_aint, 4, MPI_INFO_NULL, world, win)
    call MPI_Win_fence(0, win)
    call MPI_Put(sent(1, :), 3, one, right, 0_aint, 3, one, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(sent(2, :), 3, one, right, 0_aint, 3, one, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(got(2, :), 3, one, right, 0_aint, 3, one, win)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, win)
    EXPECT([exposed, taken()], [20 * left + [1, 5, 9], sum(sent, 1)])

    call MPI_Barrier(world)
    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win)
    call MPI_Get_accumulate(sent(1, :), 3, one, got(2, :), 3, one, right, 0_aint, 3, one, MPI_REPLACE, win)
    call MPI_Win_flush(right, win)
    EXPECT(taken(), sum(sent, 1))
    call MPI_Rget(got(2, :), 3, one, right, 0_aint, 3, one, win, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    EXPECT(taken(), sent(1, :))
    call MPI_Win_unlock(right, win)
    call MPI_Win_free(win)
  end subroutine

  subroutine files()
    type(MPI_File) :: file
    type(MPI_Status) :: status
    integer :: count
    call MPI_File_open(world, 'data', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
    call MPI_File_set_view(file, 100_offset * rank, one, one, 'native', MPI_INFO_NULL)
    call MPI_File_write(file, sent(1, :), 3, one, status)
    call MPI_Get_count(status, one, count)
    EXPECT(count, 3)
    call MPI_File_iwrite_all(file, sent(2, :), 3, one, request)
    call MPI_Wait(request, status)
    call MPI_File_iread_at(file, 0_offset, got(2, :), 3, one, request)
    call MPI_Wait(request, status)
    EXPECT(taken(), sent(1, :))
    call MPI_File_read_at_all_begin(file, 2_offset, got(2, :), 3, one)
    call MPI_File_read_at_all_end(file, got(2, :), status)
    EXPECT(taken(), [sent(1, 3), sent(2, :2)])
    call MPI_File_close(file)
  end subroutine
end program
