! The calls that a count of MPI_COUNT_KIND selects, and the two that have names of their own.
! ranks: 2
! bindings: f08
! not: openmpi, which has no large counts
#include "check.h"
module functions
  use checks
  implicit none
contains
  subroutine add(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer(large) :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: a(:), b(:)
    EXPECT(datatype == MPI_INTEGER .and. len <= 4)
    call c_f_pointer(invec, a, [len])
    call c_f_pointer(inoutvec, b, [len])
    b = a + b
  end subroutine

  subroutine extent_in_file(datatype, extent, extra_state, ierror)
    type(MPI_Datatype) :: datatype
    integer(aint) :: extent, extra_state
    integer :: ierror
    EXPECT(datatype == MPI_INTEGER .and. extra_state == 0)
    extent = 4
    ierror = MPI_SUCCESS
  end subroutine

  subroutine negate(userbuf, datatype, count, filebuf, position, extra_state, ierror)
    type(c_ptr), value :: userbuf, filebuf
    type(MPI_Datatype) :: datatype
    integer(large) :: count
    integer(offset) :: position
    integer(aint) :: extra_state
    integer :: ierror
    integer, pointer :: user(:), stored(:)
    EXPECT(datatype == MPI_INTEGER .and. count <= 4)
    call c_f_pointer(userbuf, user, [position + count])
    call c_f_pointer(filebuf, stored, [count])
    stored = -user(position + 1:)
    ierror = MPI_SUCCESS
  end subroutine
end module

program large_counts
  use functions
  implicit none
  integer(large), parameter :: vast = 2_large**32 + 3
  integer, asynchronous :: sent(4), got(4)
  type(MPI_Status) :: status
  integer(large) :: count

  call begin()
  sent = from(10 * rank, 4)
  call messages()
  call datatypes()
  call collectives()
  call windows()
#ifndef PEER
  call files()
#endif
  call finish()

contains

  subroutine messages()
    type(MPI_Datatype) :: empty
    type(MPI_Request) :: request
    integer, target, save :: pool(100)
    type(c_ptr) :: address
    call MPI_Buffer_attach(pool, 400_large)
    call MPI_Irecv(got, 4_large, MPI_INTEGER, left, 0, world, request)
    call MPI_Bsend(sent, 3_large, MPI_INTEGER, right, 0, world)
    call MPI_Wait(request, status)
    call MPI_Get_count(status, MPI_INTEGER, count)
    EXPECT([int(count), got(:3)], [3, from(10 * left, 3)])
    call MPI_Buffer_detach(address, count)
    EXPECT(count, 400_large)
    ! Cut to 32 bits, this count would be negative.
    call MPI_Type_contiguous(0, MPI_INTEGER, empty)
    call MPI_Type_commit(empty)
    call MPI_Sendrecv(sent, 3 * 2_large**30, empty, right, 0, got, 3 * 2_large**30, empty, left, 0, world, status)
    call MPI_Type_free(empty)
    call MPI_Status_set_elements_x(status, MPI_BYTE, vast)
    call MPI_Get_elements(status, MPI_BYTE, count)
    EXPECT(count, vast)
    call MPI_Pack_size(vast, MPI_BYTE, world, count)
    EXPECT(count >= vast)
  end subroutine

  subroutine datatypes()
    type(MPI_Datatype) :: made, parts(2)
    integer(large) :: numbers(4), counts(5)
    integer(aint) :: addresses(1)
    integer :: combiner, integers(1)
    call MPI_Type_create_struct(2_large, [vast, 1_large], [0_large, 2 * vast], [MPI_BYTE, MPI_CHARACTER], made)
    call MPI_Type_size(made, count)
    EXPECT(count, vast + 1)
    call MPI_Type_get_envelope(made, numbers(1), numbers(2), numbers(3), numbers(4), combiner)
    EXPECT([int(numbers), combiner], [0, 0, 5, 2, MPI_COMBINER_STRUCT])
    call MPI_Type_get_contents(made, 0_large, 0_large, 5_large, 2_large, integers, addresses, counts, parts)
    EXPECT(counts, [2_large, vast, 1_large, 0_large, 2 * vast])
    EXPECT(parts(1) == MPI_BYTE .and. parts(2) == MPI_CHARACTER)
    call MPI_Type_free(made)
    call MPI_Type_vector(2_large, 1_large, vast, MPI_BYTE, made)
    call MPI_Type_get_extent(made, numbers(1), numbers(2))
    EXPECT(numbers(2), vast + 1)
    call MPI_Type_free(made)
  end subroutine

  subroutine collectives()
    type(MPI_Op) :: op
    integer(large), parameter :: twos(2) = 2
    call MPI_Allgatherv(sent, 2_large, MPI_INTEGER, got, twos, [2_aint, 0_aint], MPI_INTEGER, world)
    EXPECT(got, [10, 11, 0, 1])
    call MPI_Alltoallw(sent, twos, [0_aint, 8_aint], [MPI_INTEGER, MPI_INTEGER], &
                       got, twos, [8_aint, 0_aint], [MPI_INTEGER, MPI_INTEGER], world)
    EXPECT(got, 2 * rank + [10, 11, 0, 1])
    call MPI_Op_create_c(add, .true., op)
    got = sent
    call MPI_Allreduce(MPI_IN_PLACE, got, 4_large, MPI_INTEGER, op, world)
    EXPECT(got, [10, 12, 14, 16])
    call MPI_Op_free(op)
  end subroutine

  subroutine windows()
    type(MPI_Win) :: win
    type(c_ptr) :: base
    integer(aint) :: bytes, unit
    integer, pointer, asynchronous :: mine(:)
    call MPI_Win_allocate_shared(16_aint, 4_aint, MPI_INFO_NULL, world, base, win)
    unit = -1
    call MPI_Win_shared_query(win, rank, bytes, unit, base)
    EXPECT([bytes, unit], [16_aint, 4_aint])
    call c_f_pointer(base, mine, [4])
    call MPI_Win_fence(0, win)
    call MPI_Put(sent, 4_large, MPI_INTEGER, right, 0_aint, 4_large, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    EXPECT(mine, from(10 * left, 4))
    call MPI_Win_free(win)
  end subroutine

#ifndef PEER
  ! MPICH's write nothing.
  subroutine files()
    type(MPI_File) :: file
    call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL)
    call MPI_File_open(world, 'data', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
    call MPI_File_write_at(file, 16_offset * rank, sent, 4_large, MPI_INTEGER, status)
    call MPI_File_read_at(file, 16_offset * rank, got, 4_large, MPI_INTEGER, status)
    EXPECT(got, sent)
    call MPI_Register_datarep_c('negated', MPI_CONVERSION_FN_NULL_C, negate, extent_in_file, 0_aint)
    call MPI_File_set_view(file, 16_offset * rank, MPI_INTEGER, MPI_INTEGER, 'negated', MPI_INFO_NULL)
    call MPI_File_write(file, sent, 4_large, MPI_INTEGER, status)
    call MPI_File_read_at(file, 0_offset, got, 4_large, MPI_INTEGER, status)
    EXPECT(got, -sent)
    call MPI_File_close(file)
  end subroutine
#endif
end program
