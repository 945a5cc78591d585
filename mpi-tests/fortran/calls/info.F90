! Keys and values lose their blanks on the way in, and are padded or cut on the way out.
! ranks: 1
#include "check.h"
program infos
  use checks
  implicit none
  HANDLE(MPI_Info) :: info, copy
  character(12) :: value
  character(MPI_MAX_INFO_KEY) :: key, keys(2)
  character(MPI_MAX_INFO_VAL) :: longest
  character(3000) :: roomy
  integer :: length, count
  logical :: flag

  call begin()
  call MPI_Info_create(info, ierr)
  call MPI_Info_set(info, '  colour  ', '  deep  red  ', ierr)
  call MPI_Info_get_valuelen(info, 'colour', length, flag, ierr)
  EXPECT(flag .and. length == 9)
  call MPI_Info_get_valuelen(info, 'color', length, flag, ierr)
  EXPECT(.not. flag)

  call get(' colour ', 12, .true., 'deep  red')
  call get('colour', 9, .true., 'deep  red')
#ifndef PEER
  ! MPICH raises an error.
  call get('colour', 3, .true., 'dee')
#endif
  call get('color', 12, .false., 'xxxxxxxxxxxx')

  ! Unlike in C, the length counts no null character.
  call get_string(' colour ', 12, 'deep  red')
  call get_string('colour', 9, 'deep  red')
  call get_string('colour', 8, 'deep  re')
  call get_string('colour', 0, 'xxxxxxxxxxxx')
  length = 12
  call MPI_Info_get_string(info, 'color', length, value, flag, ierr)
  EXPECT(.not. flag .and. value == 'xxxxxxxxxxxx')

  ! A string ends with its length, whatever follows it in memory.
  roomy = 'shaperoundness'
  call MPI_Info_set(info, roomy(1:5), roomy(6:10), ierr)
  value = 'xxxxxxxxxxxx'
  call MPI_Info_get(info, 'shape', 5, value(2:6), flag, ierr)
  EXPECT(value, 'xroundxxxxxx')

  call MPI_Info_dup(info, copy, ierr)
  call MPI_Info_get_nkeys(copy, count, ierr)
  EXPECT(count, 2)
  keys = repeat('x', len(keys))
  call MPI_Info_get_nthkey(copy, 0, keys(1), ierr)
  call MPI_Info_get_nthkey(copy, 1, keys(2), ierr)
  EXPECT(any(keys == 'colour') .and. any(keys == 'shape'))
  call MPI_Info_delete(copy, ' colour ', ierr)
  call MPI_Info_get_nthkey(copy, 0, key, ierr)
  EXPECT(key, 'shape')
  call MPI_Info_free(copy, ierr)
  EXPECT(copy == MPI_INFO_NULL)

  ! A variable may be longer than the limit, if the text in it is not.
  roomy = 'wide'
  call MPI_Info_set(info, roomy, roomy, ierr)
  roomy = repeat('x', len(roomy))
  call MPI_Info_get(info, 'wide', len(roomy), roomy, flag, ierr)
  EXPECT(roomy, 'wide')

  call MPI_Info_create(copy, ierr)
  call MPI_Info_set(copy, repeat('k', len(key)), repeat('v', len(longest)), ierr)
  call MPI_Info_get_nthkey(copy, 0, key, ierr)
  EXPECT(key, repeat('k', len(key)))
  call MPI_Info_get(copy, key, len(longest), longest, flag, ierr)
  EXPECT(longest, repeat('v', len(longest)))
  call MPI_Info_free(copy, ierr)

  call MPI_Info_get_valuelen(MPI_INFO_ENV, 'no such key', length, flag, ierr)
  EXPECT(.not. flag)
  call MPI_Info_free(info, ierr)
  call finish()

contains

  subroutine get(name, room, found, want)
    character(*), intent(in) :: name, want
    integer, intent(in) :: room
    logical, intent(in) :: found
    value = 'xxxxxxxxxxxx'
    call MPI_Info_get(info, name, room, value(:room), flag, ierr)
    EXPECT(flag .eqv. found)
    EXPECT(value(:room), want)
    EXPECT(value(room + 1:), repeat('x', 12 - room))
  end subroutine

  subroutine get_string(name, room, want)
    character(*), intent(in) :: name, want
    integer, intent(in) :: room
    value = 'xxxxxxxxxxxx'
    length = room
    call MPI_Info_get_string(info, name, length, value, flag, ierr)
    EXPECT(flag)
    EXPECT(length, 9)
    EXPECT(value, want)
  end subroutine
end program
