! The constructors and what they return when asked, addresses and MPI_BOTTOM, and packing.
! ranks: 2
#include "check.h"
program datatypes
  use checks
  implicit none
  HANDLE(MPI_Datatype) :: made

  call begin()
  call constructors()
  call structures()
  call bottom()
  call packing()
  call names()
  call finish()

contains

  ! Frees `made`, and returns the places, from 0, of the integers that one item of it holds.
  function places()
    integer, allocatable :: places(:)
    integer :: bytes
    call MPI_Type_commit(made, ierr)
    call MPI_Type_size(made, bytes, ierr)
    allocate (places(bytes / 4))
    call MPI_Sendrecv(from(0, 24), 1, made, 0, 0, places, bytes / 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, &
                      MPI_STATUS_IGNORE, ierr)
    call MPI_Type_free(made, ierr)
    EXPECT(made == MPI_DATATYPE_NULL)
  end function

  ! Displacements and starts count from 0.
  subroutine constructors()
    HANDLE(MPI_Datatype) :: inner
    integer(aint) :: lower, extent
    integer(large) :: bytes, wide_lower, wide_extent
    call MPI_Type_contiguous(3, MPI_INTEGER, made, ierr)
    EXPECT(places(), [0, 1, 2])
    call MPI_Type_vector(2, 2, 3, MPI_INTEGER, made, ierr)
    EXPECT(places(), [0, 1, 3, 4])
    call MPI_Type_create_hvector(2, 1, 20_aint, MPI_INTEGER, made, ierr)
    EXPECT(places(), [0, 5])
    call MPI_Type_indexed(2, [2, 1], [4, 1], MPI_INTEGER, made, ierr)
    EXPECT(places(), [4, 5, 1])
    call MPI_Type_create_hindexed(2, [2, 1], [16_aint, 4_aint], MPI_INTEGER, made, ierr)
    EXPECT(places(), [4, 5, 1])
    call MPI_Type_create_indexed_block(2, 2, [6, 0], MPI_INTEGER, made, ierr)
    EXPECT(places(), [6, 7, 0, 1])
    call MPI_Type_create_hindexed_block(2, 1, [8_aint, 0_aint], MPI_INTEGER, made, ierr)
    EXPECT(places(), [2, 0])
    call MPI_Type_create_subarray(2, [4, 3], [2, 2], [1, 1], MPI_ORDER_FORTRAN, MPI_INTEGER, made, ierr)
    EXPECT(places(), [5, 6, 9, 10])
    call MPI_Type_create_darray(2, 1, 2, [4, 2], [MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE], &
                                [1, MPI_DISTRIBUTE_DFLT_DARG], [2, 1], MPI_ORDER_FORTRAN, MPI_INTEGER, made, ierr)
    EXPECT(places(), [1, 3, 5, 7])

    call MPI_Type_create_resized(MPI_INTEGER, -4_aint, 2_aint**33, inner, ierr)
    call MPI_Type_dup(inner, made, ierr)
    call MPI_Type_free(inner, ierr)
    call MPI_Type_get_extent(made, lower, extent, ierr)
    call MPI_Type_get_extent_x(made, wide_lower, wide_extent, ierr)
    EXPECT([lower, extent, wide_lower, wide_extent], [-4_aint, 2_aint**33, -4_aint, 2_aint**33])
    call MPI_Type_get_true_extent(made, lower, extent, ierr)
    call MPI_Type_get_true_extent_x(made, wide_lower, wide_extent, ierr)
    call MPI_Type_size_x(made, bytes, ierr)
    EXPECT(int([lower, extent, wide_lower, wide_extent, bytes]), [0, 4, 0, 4, 4])
    EXPECT(places(), [0])
  end subroutine

  subroutine structures()
    integer, parameter :: many = 100
    HANDLE(MPI_Datatype) :: pair, parts(many)
    integer :: integers(4), counts(3), combiner, i
    integer(aint) :: addresses(3)
    call MPI_Type_contiguous(2, MPI_INTEGER, pair, ierr)
    call MPI_Type_create_struct(2, [1, 2], [20_aint, 0_aint], [MPI_INTEGER, pair], made, ierr)
    call MPI_Type_get_envelope(made, counts(1), counts(2), counts(3), combiner, ierr)
    EXPECT([counts, combiner], [3, 2, 2, MPI_COMBINER_STRUCT])
    call MPI_Type_get_contents(made, 3, 2, 2, integers, addresses, parts, ierr)
    EXPECT([integers(:3), int(addresses(:2))], [2, 1, 2, 20, 0])
    EXPECT(parts(1) == MPI_INTEGER)
    EXPECT(places(), [5, 0, 1, 2, 3])
    made = parts(2)
    EXPECT(places(), [0, 1])
    call MPI_Type_free(pair, ierr)

    parts = MPI_INTEGER
    call MPI_Type_create_struct(many, [(i / many, i = 1, many)], [(8_aint, i = 1, many)], parts, made, ierr)
    EXPECT(places(), [2])
  end subroutine

  subroutine bottom()
    integer, volatile :: numbers(3)
    double precision, volatile :: scalar
    integer(aint) :: addresses(2), third
    STATUS_TYPE :: status
    integer :: count
    integer(large) :: wide_count
    call MPI_Get_address(MPI_BOTTOM, third, ierr)
    EXPECT(third, 0_aint)
    call MPI_Get_address(numbers, addresses(1), ierr)
    call MPI_Get_address(scalar, addresses(2), ierr)
    call MPI_Get_address(numbers(3), third, ierr)
    EXPECT([MPI_Aint_diff(third, addresses(1)), MPI_Aint_add(addresses(1), 8_aint)], [8_aint, third])
    call MPI_Type_create_struct(2, [3, 1], addresses, [MPI_INTEGER, MPI_DOUBLE_PRECISION], made, ierr)
    call MPI_Type_commit(made, ierr)

    numbers = from(10 * rank, 3)
    scalar = rank + 0.5d0
    call MPI_Sendrecv_replace(MPI_BOTTOM, 1, made, right, 0, left, 0, world, status, ierr)
    EXPECT(all(numbers == from(10 * left, 3)) .and. scalar == left + 0.5d0)
    call MPI_Get_elements(status, made, count, ierr)
    call MPI_Get_elements_x(status, made, wide_count, ierr)
    EXPECT(count == 4 .and. wide_count == 4)
    call MPI_Bcast(MPI_BOTTOM, 1, made, 0, world, ierr)
    EXPECT(all(numbers == from(10, 3)) .and. scalar == 1.5d0)
    call MPI_Type_free(made, ierr)

    call MPI_Status_set_elements_x(status, MPI_BYTE, 2_large**33, ierr)
    call MPI_Get_elements_x(status, MPI_BYTE, wide_count, ierr)
    EXPECT(wide_count, 2_large**33)
  end subroutine

  ! Positions count from 0.
  subroutine packing()
    character(64) :: packed
    character(5) :: word
    integer :: position, room, numbers(2), last
    integer(aint) :: wide_position, bytes
    position = 0
    call MPI_Pack([7, 8], 2, MPI_INTEGER, packed, 64, position, world, ierr)
    call MPI_Pack_size(2, MPI_INTEGER, world, room, ierr)
    EXPECT(position >= 8 .and. position <= room)
    call MPI_Pack('hello', 5, MPI_CHARACTER, packed, 64, position, world, ierr)
    last = position
    position = 0
    call MPI_Unpack(packed, last, position, numbers, 2, MPI_INTEGER, world, ierr)
    call MPI_Unpack(packed, last, position, word, 5, MPI_CHARACTER, world, ierr)
    EXPECT(all(numbers == [7, 8]) .and. word == 'hello' .and. position == last)

    ! The length of a string comes before that of a buffer of characters.
    call MPI_Pack_external_size('external32  ', 2, MPI_INTEGER, bytes, ierr)
    wide_position = 0
    call MPI_Pack_external('external32  ', [65, 66], 2, MPI_INTEGER, packed, 64_aint, wide_position, ierr)
    EXPECT(packed(:8), repeat(c_null_char, 3) // 'A' // repeat(c_null_char, 3) // 'B')
    EXPECT(int([bytes, wide_position]), [8, 8])
    wide_position = 4
    call MPI_Unpack_external('external32', packed, 8_aint, wide_position, numbers, 1, MPI_INTEGER, ierr)
    EXPECT([numbers, int(wide_position)], [66, 8, 8])
  end subroutine

  subroutine names()
    character(MPI_MAX_OBJECT_NAME) :: name
    integer :: length
    name = repeat('x', len(name))
    call MPI_Type_get_name(MPI_DOUBLE_PRECISION, name, length, ierr)
    EXPECT(name == 'MPI_DOUBLE_PRECISION' .and. length == 20)
    call MPI_Type_dup(MPI_REAL, made, ierr)
    call MPI_Type_set_name(made, 'a real  ', ierr)
    call MPI_Type_get_name(made, name, length, ierr)
    EXPECT(name == 'a real' .and. length == 6)
    call MPI_Type_free(made, ierr)
  end subroutine
end program
