! Random sections, counts, datatypes and calls, against the same transfer between plain arrays.
! A failure prints its seed. SECTION_SEEDS="FIRST LAST" replays it, or runs more.
! ranks: 2
! bindings: f08
! halyard: MPICH mistakes most counts that differ from a section's size
! not: openmpi, whose modules take no array sections
#include "check.h"
program random
  use checks
  implicit none
  integer, parameter :: extents(3) = [7, 6, 5], total = product(extents)
  ! Each element of `places` holds its own position in the array.
  integer, asynchronous, target :: places(7, 6, 5), sent(7, 6, 5), got(7, 6, 5)
  integer(int64) :: state
  integer :: seed, seeds(2) = [1, 2000]
  character(40) :: text

  call begin()
  call get_environment_variable('SECTION_SEEDS', text)
  if (text /= '') read (text, *) seeds
  places = reshape(from(1, total), extents)
  sent = places + 1000 * (rank + 1)
  do seed = seeds(1), seeds(2)
    state = modulo(seed * 2654435761_int64, 2147483646_int64) + 1
    call transfer_once()
  end do
  call finish()

contains

  ! The same on every rank.
  integer function below(limit)
    integer, intent(in) :: limit
    state = mod(48271 * state, 2147483647_int64)
    below = int(mod(state / 16, int(limit, int64)))
  end function

  ! Returns a section of `array`, and the position in the array of each of its elements.
  subroutine choose_section(array, section, positions)
    integer, asynchronous, target :: array(7, 6, 5)
    integer, pointer, intent(out) :: section(:, :, :)
    integer, allocatable, intent(out) :: positions(:)
    integer :: a(3), b(3), step(3), i
    do i = 1, 3
      a(i) = 1 + below(extents(i))
      b(i) = 1 + below(extents(i))
      step(i) = sign(1 + below(3), b(i) - a(i))
      if (below(40) == 0) step(i) = -step(i)
      if (below(3) > 0) cycle
      a(i) = 1
      b(i) = extents(i)
      step(i) = 1
    end do
    section => array(a(1):b(1):step(1), a(2):b(2):step(2), a(3):b(3):step(3))
    positions = [places(a(1):b(1):step(1), a(2):b(2):step(2), a(3):b(3):step(3))]
  end subroutine

  ! Returns a datatype of `width` integers, and keeps those of `positions` that whole items of it select.
  subroutine choose_datatype(width, datatype, positions)
    integer, intent(in) :: width
    type(MPI_Datatype), intent(out) :: datatype
    integer, allocatable, intent(inout) :: positions(:)
    type(MPI_Datatype) :: vector
    integer :: stride, extent, item, i
    stride = 1 + below(3)
    extent = (width - 1) * stride + 1 + below(2)
    datatype = MPI_INTEGER
    if (extent > 1) then
      call MPI_Type_vector(width, 1, stride, MPI_INTEGER, vector)
      call MPI_Type_create_resized(vector, 0_aint, 4_aint * extent, datatype)
      call MPI_Type_free(vector)
      call MPI_Type_commit(datatype)
    end if
    positions = positions([((item * extent + i * stride + 1, i = 0, width - 1), item = 0, size(positions) / extent - 1)])
  end subroutine

  subroutine transfer_once()
    integer, pointer, asynchronous :: source(:, :, :), destination(:, :, :)
    integer, allocatable :: reads(:), writes(:)
    type(MPI_Datatype) :: send_type, type
    type(MPI_Request) :: requests(2)
    integer :: want(total), way, width, count, n
    call choose_section(sent, source, reads)
    call choose_section(got, destination, writes)
    way = below(6)
    width = 1
    send_type = MPI_INTEGER
    type = MPI_INTEGER
    ! The predefined operations take no derived datatype.
    if (way < 4) then
      width = 1 + below(3)
      call choose_datatype(width, send_type, reads)
      call choose_datatype(width, type, writes)
    end if
    count = min(size(reads), size(writes)) / width / merge(2, 1, way == 3)
    if (below(2) == 0) count = below(count + 1)
    n = count * width

    got = -1
    want = -1
    requests = MPI_REQUEST_NULL
    select case (way)
    case (0)
      call MPI_Sendrecv(source, count, send_type, right, 0, destination, count, type, left, 0, world, MPI_STATUS_IGNORE)
    case (1)
      call MPI_Irecv(destination, size(writes) / width, type, left, 0, world, requests(1))
      call MPI_Isend(source, count, send_type, right, 0, world, requests(2))
    case (2)
      call MPI_Recv_init(destination, count, type, left, 0, world, requests(1))
      call MPI_Send_init(source, count, send_type, right, 0, world, requests(2))
      call MPI_Startall(2, requests)
    case (3)
      call MPI_Iallgather(source, count, send_type, destination, count, type, world, requests(1))
    case (4)
      call MPI_Allreduce(source, destination, count, type, MPI_SUM, world)
    case (5)
      call MPI_Iscan(source, destination, count, type, MPI_MAX, world, requests(1))
    end select
    if (send_type /= MPI_INTEGER) call MPI_Type_free(send_type)
    if (type /= MPI_INTEGER) call MPI_Type_free(type)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)

    select case (way)
    case (0:2); want(writes(:n)) = reads(:n) + 1000 * (left + 1)
    case (3); want(writes(:2 * n)) = [reads(:n) + 1000, reads(:n) + 2000]
    case (4); want(writes(:n)) = 2 * reads(:n) + 3000
    case (5); want(writes(:n)) = reads(:n) + 1000 * (rank + 1)
    end select
    if (any([got] /= want)) print '(a, i0, a, i0)', 'seed ', seed, ', way ', way
    EXPECT(pack([got], [got] /= want), pack(want, [got] /= want))
    if (way == 2) call MPI_Request_free(requests(1))
    if (way == 2) call MPI_Request_free(requests(2))
  end subroutine
end program
