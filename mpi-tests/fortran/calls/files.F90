! Names with blanks, offsets past 4 GiB, views, and every way to read and write.
! ranks: 2
#include "check.h"
program files
  use checks
  implicit none
  HANDLE(MPI_Datatype), parameter :: one = MPI_INTEGER
  HANDLE(MPI_File) :: file
  character(40) :: name = 'two words'
  logical :: flag

  call begin()
  call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL, ierr)
  call MPI_File_open(world, name, MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, ierr)
  ! CP2K takes a negative handle for no file.
  EXPECT(INTEGER_OF(file) > 0)
  inquire (file='two words', exist=flag)
  EXPECT(flag)
  call properties()
  call views()
  call accesses()
  call MPI_File_close(file, ierr)
  EXPECT(file == MPI_FILE_NULL)
  call MPI_Barrier(world, ierr)
  if (rank == 0) then
    call MPI_File_delete(name, MPI_INFO_NULL, ierr)
    inquire (file='two words', exist=flag)
    EXPECT(.not. flag)
  end if
  call finish()

contains

  subroutine properties()
    HANDLE(MPI_Group) :: group
    HANDLE(MPI_Info) :: info
    integer :: mode, members
    integer(offset) :: bytes
    call MPI_File_get_amode(file, mode, ierr)
    call MPI_File_get_group(file, group, ierr)
    call MPI_Group_size(group, members, ierr)
    EXPECT([mode, members], [MPI_MODE_CREATE + MPI_MODE_RDWR, 2])
    call MPI_Group_free(group, ierr)
    call MPI_File_get_info(file, info, ierr)
    call MPI_File_set_info(file, info, ierr)
    call MPI_Info_free(info, ierr)
    call MPI_File_set_atomicity(file, .true., ierr)
    call MPI_File_get_atomicity(file, flag, ierr)
    EXPECT(flag)
    call MPI_File_set_atomicity(file, .false., ierr)
    call MPI_File_get_atomicity(file, flag, ierr)
    EXPECT(.not. flag)
    call MPI_File_preallocate(file, 100_offset, ierr)
    call MPI_File_get_size(file, bytes, ierr)
    EXPECT(bytes, 100_offset)
    call MPI_Barrier(world, ierr)
    call MPI_File_set_size(file, 0_offset, ierr)
    call MPI_File_get_size(file, bytes, ierr)
    EXPECT(bytes, 0_offset)
    call MPI_Barrier(world, ierr)
  end subroutine

  subroutine views()
    integer(offset), parameter :: far = 2_offset**33
    HANDLE(MPI_Datatype) :: etype, filetype
    character(MPI_MAX_DATAREP_STRING) :: representation
    integer(offset) :: start, own, shared, byte
    integer(aint) :: extent
    call MPI_File_set_view(file, far, MPI_REAL, MPI_REAL, 'external32   ', MPI_INFO_NULL, ierr)
    representation = repeat('x', len(representation))
    call MPI_File_get_view(file, start, etype, filetype, representation, ierr)
    EXPECT(representation, 'external32')
    EXPECT(start == far .and. etype == MPI_REAL .and. filetype == MPI_REAL)
    call MPI_File_get_type_extent(file, MPI_DOUBLE_PRECISION, extent, ierr)
    call MPI_File_seek(file, far + 1, MPI_SEEK_SET, ierr)
    call MPI_File_get_position(file, own, ierr)
    call MPI_File_seek_shared(file, far + 2, MPI_SEEK_SET, ierr)
    call MPI_File_get_position_shared(file, shared, ierr)
    call MPI_File_get_byte_offset(file, far, byte, ierr)
    EXPECT([extent, own, shared, byte], [8_offset, far + 1, far + 2, 5 * far])
  end subroutine

  subroutine rewind_file()
    call MPI_File_sync(file, ierr)
    call MPI_Barrier(world, ierr)
    call MPI_File_sync(file, ierr)
    call MPI_File_seek(file, 3_offset * rank, MPI_SEEK_SET, ierr)
    call MPI_File_seek_shared(file, 0_offset, MPI_SEEK_SET, ierr)
  end subroutine

  subroutine accesses()
    integer, asynchronous :: sent(3), got(3)
    HANDLE(MPI_Request) :: request
    STATUS_TYPE :: status
    integer(offset) :: at
    integer :: way, count
    call MPI_File_set_view(file, 0_offset, one, one, 'native', MPI_INFO_NULL, ierr)
    at = 3 * rank
    do way = 1, 14
      ! The last two ways have no order among the ranks, so both write the same.
      sent = from(100 * way + merge(10 * rank, 0, way <= 12), 3)
      got = 0
      request = MPI_REQUEST_NULL
      call rewind_file()
      select case (way)
      case (1); call MPI_File_write(file, sent, 3, one, MPI_STATUS_IGNORE, ierr)
      case (2); call MPI_File_write_all(file, sent, 3, one, MPI_STATUS_IGNORE, ierr)
      case (3); call MPI_File_write_at(file, at, sent, 3, one, MPI_STATUS_IGNORE, ierr)
      case (4); call MPI_File_write_at_all(file, at, sent, 3, one, MPI_STATUS_IGNORE, ierr)
      case (5); call MPI_File_iwrite(file, sent, 3, one, request, ierr)
      case (6); call MPI_File_iwrite_all(file, sent, 3, one, request, ierr)
      case (7); call MPI_File_iwrite_at(file, at, sent, 3, one, request, ierr)
      case (8); call MPI_File_iwrite_at_all(file, at, sent, 3, one, request, ierr)
      case (9)
        call MPI_File_write_all_begin(file, sent, 3, one, ierr)
        call MPI_File_write_all_end(file, sent, MPI_STATUS_IGNORE, ierr)
      case (10)
        call MPI_File_write_at_all_begin(file, at, sent, 3, one, ierr)
        call MPI_File_write_at_all_end(file, sent, MPI_STATUS_IGNORE, ierr)
      case (11)
        call MPI_File_write_ordered_begin(file, sent, 3, one, ierr)
        call MPI_File_write_ordered_end(file, sent, MPI_STATUS_IGNORE, ierr)
      case (12); call MPI_File_write_ordered(file, sent, 3, one, MPI_STATUS_IGNORE, ierr)
      case (13); call MPI_File_write_shared(file, sent, 3, one, MPI_STATUS_IGNORE, ierr)
      case (14); call MPI_File_iwrite_shared(file, sent, 3, one, request, ierr)
      end select
      call MPI_Wait(request, status, ierr)
      call rewind_file()
      select case (way)
      case (1); call MPI_File_read(file, got, 3, one, status, ierr)
      case (2); call MPI_File_read_all(file, got, 3, one, status, ierr)
      case (3); call MPI_File_read_at(file, at, got, 3, one, status, ierr)
      case (4); call MPI_File_read_at_all(file, at, got, 3, one, status, ierr)
      case (5); call MPI_File_iread(file, got, 3, one, request, ierr)
      case (6); call MPI_File_iread_all(file, got, 3, one, request, ierr)
      case (7); call MPI_File_iread_at(file, at, got, 3, one, request, ierr)
      case (8); call MPI_File_iread_at_all(file, at, got, 3, one, request, ierr)
      case (9)
        call MPI_File_read_all_begin(file, got, 3, one, ierr)
        call MPI_File_read_all_end(file, got, status, ierr)
      case (10)
        call MPI_File_read_at_all_begin(file, at, got, 3, one, ierr)
        call MPI_File_read_at_all_end(file, got, status, ierr)
      case (11)
        call MPI_File_read_ordered_begin(file, got, 3, one, ierr)
        call MPI_File_read_ordered_end(file, got, status, ierr)
      case (12); call MPI_File_read_ordered(file, got, 3, one, status, ierr)
      case (13); call MPI_File_read_shared(file, got, 3, one, status, ierr)
      case (14); call MPI_File_iread_shared(file, got, 3, one, request, ierr)
      end select
      if (request /= MPI_REQUEST_NULL) call MPI_Wait(request, status, ierr)
      call MPI_Get_count(status, one, count, ierr)
      EXPECT([way, count, got], [way, 3, sent])
    end do
  end subroutine
end program
