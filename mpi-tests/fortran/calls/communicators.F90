! Groups, communicators and their names. Ranks count from 0, as in C.
! ranks: 4
#include "check.h"
program communicators
  use checks
  implicit none
  HANDLE(MPI_Group) :: everyone

  call begin()
  call MPI_Comm_group(world, everyone, ierr)
  call groups()
  call constructors()
  call intercommunicators()
  call names()
  call MPI_Group_free(everyone, ierr)
  EXPECT(everyone == MPI_GROUP_NULL)
  call finish()

contains

  ! Frees a group, and returns the ranks that its members have in the world.
  function members(group)
    HANDLE(MPI_Group) :: group
    integer, allocatable :: members(:)
    integer :: count
    call MPI_Group_size(group, count, ierr)
    allocate (members(count))
    call MPI_Group_translate_ranks(group, count, from(0, count), everyone, members, ierr)
    call MPI_Group_free(group, ierr)
  end function

  ! Frees a communicator, and returns the same.
  function members_of(comm)
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Group) :: group
    integer, allocatable :: members_of(:)
    call MPI_Comm_group(comm, group, ierr)
    members_of = members(group)
    call MPI_Comm_free(comm, ierr)
    EXPECT(comm == MPI_COMM_NULL)
  end function

  subroutine groups()
    HANDLE(MPI_Group) :: a, b, made
    integer :: ranges(3, 2), result, places(3)
    call MPI_Group_incl(everyone, 2, [3, 1], a, ierr)
    call MPI_Group_excl(everyone, 2, [0, 3], b, ierr)
    call MPI_Group_rank(a, result, ierr)
    EXPECT(result, merge((3 - rank) / 2, MPI_UNDEFINED, mod(rank, 2) == 1))
    call MPI_Group_translate_ranks(everyone, 3, [1, 2, MPI_PROC_NULL], a, places, ierr)
    EXPECT(places, [1, MPI_UNDEFINED, MPI_PROC_NULL])
    call MPI_Group_compare(a, b, result, ierr)
    EXPECT(result, MPI_UNEQUAL)
    call MPI_Group_union(a, b, made, ierr)
    EXPECT(members(made), [3, 1, 2])
    call MPI_Group_intersection(a, b, made, ierr)
    EXPECT(members(made), [1])
    call MPI_Group_difference(a, b, made, ierr)
    EXPECT(members(made), [3])
    call MPI_Group_difference(a, a, made, ierr)
    EXPECT(made == MPI_GROUP_EMPTY)
    ranges(:, 1) = [3, 0, -2]
    ranges(:, 2) = [0, 0, 1]
    call MPI_Group_range_incl(everyone, 2, ranges, made, ierr)
    EXPECT(members(made), [3, 1, 0])
    call MPI_Group_range_excl(everyone, 2, ranges, made, ierr)
    EXPECT(members(made), [2])
    EXPECT(members(a), [3, 1])
    EXPECT(members(b), [1, 2])
  end subroutine

  subroutine constructors()
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Comm), asynchronous :: later
    HANDLE(MPI_Group) :: pair
    HANDLE(MPI_Info) :: info
    HANDLE(MPI_Request) :: request
    integer :: result
    call MPI_Comm_dup(world, comm, ierr)
    call MPI_Comm_compare(world, comm, result, ierr)
    EXPECT(result, MPI_CONGRUENT)
    call MPI_Comm_get_info(comm, info, ierr)
    call MPI_Comm_set_info(comm, info, ierr)
    EXPECT(members_of(comm), from(0, 4))
    call MPI_Comm_dup_with_info(world, info, comm, ierr)
    EXPECT(members_of(comm), from(0, 4))
    call MPI_Comm_idup(world, later, request, ierr)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
    EXPECT(members_of(later), from(0, 4))
    call MPI_Comm_idup_with_info(world, info, later, request, ierr)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
    EXPECT(members_of(later), from(0, 4))
    call MPI_Info_free(info, ierr)
    call MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, comm, ierr)
    EXPECT(members_of(comm), [3, 2, 1, 0])
    call MPI_Comm_split(world, merge(MPI_UNDEFINED, 7, rank == 2), 0, comm, ierr)
    EXPECT(comm == MPI_COMM_NULL .eqv. rank == 2)
    if (rank /= 2) EXPECT(members_of(comm), [0, 1, 3])
    call MPI_Group_incl(everyone, 2, [1, 0], pair, ierr)
    call MPI_Comm_create(world, pair, comm, ierr)
    if (rank < 2) then
      EXPECT(members_of(comm), [1, 0])
      call MPI_Comm_create_group(world, pair, 5, comm, ierr)
      EXPECT(members_of(comm), [1, 0])
    end if
    EXPECT(comm == MPI_COMM_NULL)
    call MPI_Group_free(pair, ierr)
  end subroutine

  subroutine intercommunicators()
    HANDLE(MPI_Comm) :: half, inter, merged
    HANDLE(MPI_Group) :: remote
    integer :: count
    logical :: flag
    call MPI_Comm_split(world, min(rank, 1), 0, half, ierr)
    call MPI_Intercomm_create(half, 0, world, 1 - min(rank, 1), 9, inter, ierr)
    call MPI_Comm_test_inter(inter, flag, ierr)
    EXPECT(flag)
    call MPI_Comm_test_inter(half, flag, ierr)
    EXPECT(.not. flag)
    call MPI_Comm_remote_size(inter, count, ierr)
    EXPECT(count, merge(3, 1, rank == 0))
    call MPI_Comm_remote_group(inter, remote, ierr)
    EXPECT(members(remote), from(1 - min(rank, 1), count))
    call MPI_Intercomm_merge(inter, rank == 0, merged, ierr)
    EXPECT(members_of(merged), [1, 2, 3, 0])
    call MPI_Intercomm_merge(inter, rank /= 0, merged, ierr)
    EXPECT(members_of(merged), [0, 1, 2, 3])
    call MPI_Comm_free(inter, ierr)
    call MPI_Comm_free(half, ierr)
  end subroutine

  ! Leading blanks are part of a name, and trailing ones are not.
  subroutine names()
    character(MPI_MAX_OBJECT_NAME) :: name
    integer :: length
    name = repeat('x', len(name))
    call MPI_Comm_get_name(world, name, length, ierr)
    EXPECT(name, 'MPI_COMM_WORLD')
    EXPECT(length, 14)
    call MPI_Comm_set_name(world, repeat('n', len(name)), ierr)
    call MPI_Comm_get_name(world, name, length, ierr)
    EXPECT(name, repeat('n', len(name)))
    EXPECT(length, len(name))
    call MPI_Comm_set_name(world, 'all of  us   ', ierr)
    call MPI_Comm_get_name(world, name, length, ierr)
    EXPECT(name, 'all of  us')
    EXPECT(length, 10)
    call MPI_Comm_set_name(world, '', ierr)
    call MPI_Comm_get_name(world, name, length, ierr)
    EXPECT(name == '' .and. length == 0)
#ifndef PEER
    ! MPICH strips leading blanks too.
    call MPI_Comm_set_name(world, '  indented ', ierr)
    call MPI_Comm_get_name(world, name, length, ierr)
    EXPECT(name, '  indented')
#endif
  end subroutine
end program
