! What every Fortran test shares: the binding, start-up and expectations. Include it first, and `use checks`.
! The harness defines MPIF_H, USE_MPI or USE_MPI_F08. It defines STANDARD_ABI or OPEN_MPI_ABI for those, and PEER when
! another MPI builds the test, to leave out what that MPI gets wrong. docs/testing.md lists the directives.

#ifdef USE_MPI_F08
#define HANDLE(name) type(name)
#define STATUS_TYPE type(MPI_Status)
#define STATUSES_TYPE(count) type(MPI_Status), dimension(count)
#define NTH(statuses, i) statuses(i)
#define FIELD(status, name) status%name
#define INTEGER_OF(handle) handle%MPI_VAL
#else
#define HANDLE(name) integer
#define STATUS_TYPE integer, dimension(MPI_STATUS_SIZE)
#define STATUSES_TYPE(count) integer, dimension(MPI_STATUS_SIZE, count)
#define NTH(statuses, i) statuses(:, i)
#define FIELD(status, name) status(name)
#define INTEGER_OF(handle) handle
#endif

! flang 19 passes no variable with these attributes to an implicit interface.
#if defined(MPIF_H) && defined(__flang__)
#define asynchronous save
#define volatile save
#endif

! EXPECT(condition) and EXPECT(got, want) end the job unless they hold. The macro has no parameters, since a
! preprocessor would split them at the commas of [1, 2] and cannot follow them over several lines.
#define EXPECT call lines(__LINE__)%expect

module checks
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, output_unit
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif

  integer, parameter :: aint = MPI_ADDRESS_KIND, offset = MPI_OFFSET_KIND, large = MPI_COUNT_KIND
  HANDLE(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  ! This process in MPI_COMM_WORLD, and its neighbours on a ring.
  integer :: rank = -1, ranks, left, right
  integer :: ierr

  type line
    integer :: number
  contains
    procedure :: holds, same_integer, same_integers, same_long, same_longs, same_text
    generic :: expect => holds, same_integer, same_integers, same_long, same_longs, same_text
  end type
  integer, private :: n
  type(line) :: lines(500) = [(line(n), n = 1, 500)]

contains

  subroutine holds(at, condition)
    class(line), intent(in) :: at
    logical, intent(in) :: condition
    if (.not. condition) call fail(at, 'false', 'true')
  end subroutine

  subroutine same_integer(at, got, want)
    class(line), intent(in) :: at
    integer, intent(in) :: got, want
    call same_integers(at, [got], [want])
  end subroutine

  subroutine same_integers(at, got, want)
    class(line), intent(in) :: at
    integer, intent(in) :: got(:), want(:)
    call same_longs(at, int(got, int64), int(want, int64))
  end subroutine

  subroutine same_long(at, got, want)
    class(line), intent(in) :: at
    integer(int64), intent(in) :: got, want
    call same_longs(at, [got], [want])
  end subroutine

  subroutine same_longs(at, got, want)
    class(line), intent(in) :: at
    integer(int64), intent(in) :: got(:), want(:)
    character(1400) :: texts(2)
    if (size(got) == size(want)) then
      if (all(got == want)) return
    end if
    write (texts(1), '(*(i0, :, 1x))') got(:min(64, size(got)))
    write (texts(2), '(*(i0, :, 1x))') want(:min(64, size(want)))
    call fail(at, texts(1), texts(2))
  end subroutine

  ! All of `got` counts, so this also checks that it is padded with blanks.
  subroutine same_text(at, got, want)
    class(line), intent(in) :: at
    character(*), intent(in) :: got, want
    if (got /= want) call fail(at, got, want)
  end subroutine

  subroutine fail(at, got, want)
    class(line), intent(in) :: at
    character(*), intent(in) :: got, want
    print '(2(a, i0), 5a)', 'rank ', rank, ' line ', at%number, ': got "', trim(got), '", want "', trim(want), '"'
    flush (output_unit)
    error stop 1
  end subroutine

  ! The source, the tag and the count of integers.
  function envelope(status)
    STATUS_TYPE :: status
    integer :: envelope(3), code
    envelope(1) = FIELD(status, MPI_SOURCE)
    envelope(2) = FIELD(status, MPI_TAG)
    call MPI_Get_count(status, MPI_INTEGER, envelope(3), code)
  end function

  integer function class_of(code)
    integer, intent(in) :: code
    integer :: ignored
    call MPI_Error_class(code, class_of, ignored)
  end function

  ! `count` integers from `first` on.
  pure function from(first, count)
    integer, intent(in) :: first, count
    integer :: from(count), i
    from = [(first + i, i = 0, count - 1)]
  end function

  ! Starts, completes and frees a persistent request.
  subroutine run_once(request)
    HANDLE(MPI_Request) :: request
    call MPI_Start(request, ierr)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
    call MPI_Request_free(request, ierr)
  end subroutine

  ! Errors that belong to no communicator go to MPI_COMM_SELF since MPI 4, and to MPI_COMM_WORLD before.
  subroutine return_errors()
    call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN, ierr)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, ierr)
  end subroutine

  subroutine find_place()
    call MPI_Comm_rank(world, rank, ierr)
    call MPI_Comm_size(world, ranks, ierr)
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)
  end subroutine

  subroutine begin()
    call MPI_Init(ierr)
    call find_place()
  end subroutine

  ! Finishes MPI and prints "ok" once every rank has come this far.
  subroutine finish()
    call MPI_Barrier(world, ierr)
    call MPI_Finalize(ierr)
    if (rank == 0) print '(a)', 'ok'
  end subroutine
end module
