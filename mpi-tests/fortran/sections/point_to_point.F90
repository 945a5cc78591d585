! A section is a buffer: its elements in array order, whatever lies between them. Nonblocking calls use it in place.
! ranks: 2
! bindings: f08
! not: openmpi, whose modules take no array sections
#include "check.h"
program point_to_point
  use checks
  implicit none
  type(MPI_Datatype), parameter :: one = MPI_INTEGER
  integer, asynchronous, target :: mine(6, 4), theirs(6, 4), got(6, 4), want(6, 4)
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status

  call begin()
  mine = reshape(from(100 * rank, 24), [6, 4])
  theirs = reshape(from(100 * left, 24), [6, 4])
  got = -1
  want = -1
  call shapes()
  call calls()
  call persistent()
#ifndef PEER
  ! MPICH mistakes a count that is not the section's size.
  call short_messages()
  call derived_datatypes()
  call other_elements()
  call partitions()
#endif
  call finish()

contains

  subroutine exchange(sent, received)
    integer, asynchronous :: sent(:, :), received(:, :)
    call MPI_Irecv(received, size(received), one, left, 0, world, requests(1))
    call MPI_Isend(sent, size(sent), one, right, 0, world, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  end subroutine

  ! Compares all of the array, and clears it for the next call.
  subroutine compare(at)
    integer, intent(in) :: at
    call lines(at)%expect([got], [want])
    got = -1
    want = -1
  end subroutine

  subroutine shapes()
    call exchange(mine(1:6:2, 1:1), got(2:2, 2:4))
    want(2, 2:4) = theirs(1:6:2, 1)
    call compare(__LINE__)
#ifndef PEER
    ! MPICH gets this stride wrong.
    call exchange(mine(1:6:2, 2:3), got(2:3, 1:3))
    want(2:3, 1:3) = reshape(theirs(1:6:2, 2:3), [2, 3])
    call compare(__LINE__)
#endif
    call exchange(mine(:, 2:3), got(:, 1:4:3))
    want(:, 1:4:3) = theirs(:, 2:3)
    call compare(__LINE__)
    call exchange(mine(6:1:-1, 1:1), got(1:6:2, 4:1:-3))
    want(1:6:2, 4:1:-3) = reshape(theirs(6:1:-1, 1), [3, 2])
    call compare(__LINE__)
    call exchange(mine(3:2, :), got(1:6:2, 3:2))
    call compare(__LINE__)
  end subroutine

  subroutine calls()
    type(MPI_Message) :: message
    call MPI_Sendrecv(mine(1, :), 4, one, right, 0, got(3, :), 4, one, left, 0, world, status)
    EXPECT(envelope(status), [left, 0, 4])
    want(3, :) = theirs(1, :)
    call compare(__LINE__)

    got(2, :) = mine(2, :)
    call MPI_Sendrecv_replace(got(2, :), 4, one, right, 0, left, 0, world, status)
    want(2, :) = theirs(2, :)
    call compare(__LINE__)

    if (rank == 0) call MPI_Ssend(mine(4, :), 4, one, 1, 0, world)
    call MPI_Issend(mine(5, :), 4, one, right, 1, world, requests(1))
    if (rank == 1) call MPI_Recv(got(1, :), 4, one, 0, 0, world, status)
    call MPI_Mprobe(left, 1, world, message, status)
    call MPI_Imrecv(got(6, :), 4, one, message, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    if (rank == 1) want(1, :) = theirs(4, :)
    want(6, :) = theirs(5, :)
    call compare(__LINE__)

    ! The receive goes on without its request.
    call MPI_Irecv(got(5, :), 4, one, left, 2, world, requests(1))
    call MPI_Request_free(requests(1))
    call MPI_Ssend(mine(3, :), 4, one, right, 2, world)
    call MPI_Barrier(world)
    want(5, :) = theirs(3, :)
    call compare(__LINE__)
  end subroutine

  ! Each start sends what the section holds by then.
  subroutine persistent()
    integer :: round
    call MPI_Recv_init(got(4, :), 4, one, left, 0, world, requests(1))
    call MPI_Send_init(mine(2, :), 4, one, right, 0, world, requests(2))
    do round = 1, 3
      mine = mine + 1000
      theirs = theirs + 1000
      call MPI_Startall(2, requests)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      want(4, :) = theirs(2, :)
      call compare(__LINE__)
    end do
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  ! The count ends inside a column, and the message before the count.
  subroutine short_messages()
    call MPI_Irecv(got(1:6:2, :), 8, one, left, 0, world, requests(1))
    call MPI_Send(mine(2:3, :), 5, one, right, 0, world)
    call MPI_Wait(requests(1), status)
    EXPECT(envelope(status), [left, 0, 5])
    want(1:6:2, 1) = [theirs(2:3, 1), theirs(2, 2)]
    want(1:3:2, 2) = [theirs(3, 2), theirs(2, 3)]
    call compare(__LINE__)
    call MPI_Sendrecv(mine(1, :), 0, one, right, 0, got(1, :), 0, one, left, 0, world, status)
    call compare(__LINE__)
  end subroutine

  ! A datatype applies to the section as if its elements were adjacent.
  subroutine derived_datatypes()
    type(MPI_Datatype) :: pair, alternate
    call MPI_Type_contiguous(2, one, pair)
    call MPI_Type_vector(2, 1, 2, one, alternate)
    call MPI_Type_commit(pair)
    call MPI_Type_commit(alternate)
    call MPI_Irecv(got(1:6:2, :), 2, pair, left, 0, world, requests(1))
    call MPI_Isend(mine(2:6:2, :), 2, alternate, right, 0, world, requests(2))
    call MPI_Type_free(pair)
    call MPI_Type_free(alternate)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    want(1:6:2, 1) = [theirs(2:6:4, 1), theirs(2, 2)]
    want(1, 2) = theirs(6, 2)
    call compare(__LINE__)
  end subroutine

  subroutine other_elements()
    type, bind(c) :: particle
      real(c_double) :: mass
      integer(c_int) :: number
    end type
    type(particle), asynchronous :: cloud(5)
    character(3), asynchronous :: words(4)
    complex, asynchronous :: waves(3)
    type(MPI_Datatype) :: fields
    integer :: i
    call MPI_Type_create_struct(2, [1, 1], [0_aint, 8_aint], [MPI_DOUBLE, MPI_INT], fields)
    call MPI_Type_commit(fields)
    cloud = [(particle(rank + i, 10 * rank + i), i = 1, 5)]
    call MPI_Irecv(cloud(2:4:2), 2, fields, left, 0, world, requests(1))
    call MPI_Send(cloud(5:1:-4), 2, fields, right, 0, world)
    call MPI_Wait(requests(1), status)
    EXPECT(cloud%number, [10 * rank + 1, 10 * left + 5, 10 * rank + 3, 10 * left + 1, 10 * rank + 5])
    EXPECT(int(cloud%mass), [rank + 1, left + 5, rank + 3, left + 1, rank + 5])
    call MPI_Type_free(fields)

    ! The call blocks, since gfortran passes a temporary copy of a component.
    call MPI_Sendrecv(dble(from(20, 5)), 5, MPI_DOUBLE, right, 0, cloud%mass, 5, MPI_DOUBLE, left, 0, world, status)
    EXPECT([int(cloud%mass), cloud(3)%number], [from(20, 5), 10 * rank + 3])

    ! An element is several items, and the message ends inside one.
    words = ['abc', 'def', 'ghi', 'jkl']
    call MPI_Irecv(words(2:4:2), 6, MPI_CHARACTER, left, 0, world, requests(1))
    call MPI_Send(words(3:1:-2), 5, MPI_CHARACTER, right, 0, world)
    call MPI_Wait(requests(1), status)
    EXPECT(words(1) // words(2) // words(3) // words(4), 'abcghighiabl')
    waves = 0
    call MPI_Irecv(waves(1:3:2), 4, MPI_REAL, left, 0, world, requests(1))
    call MPI_Send([1., 2., 3., 4.], 4, MPI_REAL, right, 0, world)
    call MPI_Wait(requests(1), status)
    EXPECT(all(waves == [(1, 2), (0, 0), (3, 4)]))
  end subroutine

  subroutine partitions()
    integer :: i
    call MPI_Precv_init(got(2:6:2, :), 2, 6_large, one, left, 0, world, MPI_INFO_NULL, requests(1))
    call MPI_Psend_init(mine(1:6:2, :), 6, 2_large, one, right, 0, world, MPI_INFO_NULL, requests(2))
    call MPI_Startall(2, requests)
    mine = mine + 1000
    theirs = theirs + 1000
    do i = 5, 0, -1
      call MPI_Pready(i, requests(2))
    end do
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    want(2:6:2, :) = theirs(1:6:2, :)
    call compare(__LINE__)
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine
end program
