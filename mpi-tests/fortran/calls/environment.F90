! Start-up, the logicals and strings that describe it, timers, memory, and the attributes of MPI_COMM_WORLD.
! ranks: 2
#include "check.h"
program environment
  use checks
  implicit none
  logical :: flag
  integer :: provided, level, version, subversion

  flag = .true.
  call MPI_Initialized(flag, ierr)
  EXPECT(.not. flag)
  call MPI_Get_version(version, subversion, ierr)
#ifdef PEER
  ! The library may be another MPI's than the constants.
  EXPECT(version >= 4 .and. subversion >= 0)
#else
  EXPECT([version, subversion], [MPI_VERSION, MPI_SUBVERSION])
#endif
  ierr = -1
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, ierr)
  EXPECT(ierr, MPI_SUCCESS)
  call find_place()
  call MPI_Query_thread(level, ierr)
  EXPECT(provided >= MPI_THREAD_FUNNELED .and. level == provided)
  call MPI_Initialized(flag, ierr)
  ! Any other bits might pass for true in one expression and for false in another.
  EXPECT(transfer(flag, 0), transfer(.true., 0))
  call MPI_Finalized(flag, ierr)
  EXPECT(.not. flag)
  call MPI_Is_thread_main(flag, ierr)
  EXPECT(flag)
  call MPI_Pcontrol(1)

  call names()
  call timers()
  call memory()
  call predefined_attributes()
  call finish()
  flag = .false.
  call MPI_Finalized(flag, ierr)
  EXPECT(flag)

contains

  subroutine names()
    character(MPI_MAX_PROCESSOR_NAME) :: host
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
    integer :: length
    host = repeat('x', len(host))
    call MPI_Get_processor_name(host, length, ierr)
    EXPECT(length > 0 .and. length == len_trim(host) .and. index(host, c_null_char) == 0)
    library = repeat('x', len(library))
    call MPI_Get_library_version(library, length, ierr)
    EXPECT(length > 0 .and. library(length + 1:) == '' .and. index(library, c_null_char) == 0)
  end subroutine

  subroutine timers()
    double precision :: before
    before = MPI_Wtime()
    EXPECT(MPI_Wtick() > 0 .and. MPI_Wtick() < 1 .and. PMPI_Wtick() == MPI_Wtick())
    ! It never ends if the compiler takes the function for pure.
    do while (MPI_Wtime() == before)
    end do
    EXPECT(PMPI_Wtime() > before)
  end subroutine

  subroutine memory()
    type(c_ptr) :: base
    integer, pointer :: numbers(:)
    call MPI_Alloc_mem(4000_aint, MPI_INFO_NULL, base, ierr)
    call c_f_pointer(base, numbers, [1000])
    numbers = from(rank, 1000)
    call MPI_Bcast(numbers, 1000, MPI_INTEGER, 1, world, ierr)
    EXPECT(numbers, from(1, 1000))
    call MPI_Free_mem(numbers, ierr)
#ifndef USE_MPI_F08
    block
      integer(aint) :: address, found
      call MPI_Alloc_mem(8_aint, MPI_INFO_NULL, address, ierr)
      call c_f_pointer(transfer(address, base), numbers, [2])
      numbers = 1
      call MPI_Get_address(numbers, found, ierr)
      EXPECT(found, address)
      call MPI_Free_mem(numbers, ierr)
    end block
#endif
  end subroutine

  ! C gets the address of each value, and Fortran the value.
  subroutine predefined_attributes()
    integer(aint) :: value
    call MPI_Comm_get_attr(world, MPI_TAG_UB, value, flag, ierr)
    EXPECT(flag .and. value >= 32767 .and. value <= huge(0))
    call MPI_Sendrecv_replace(level, 1, MPI_INTEGER, right, int(value), left, int(value), world, MPI_STATUS_IGNORE, ierr)
    call MPI_Comm_get_attr(world, MPI_HOST, value, flag, ierr)
    EXPECT(flag .and. (value == MPI_PROC_NULL .or. value >= 0 .and. value < ranks))
    call MPI_Comm_get_attr(world, MPI_IO, value, flag, ierr)
    EXPECT(flag .and. (value == MPI_ANY_SOURCE .or. value >= 0 .and. value < ranks))
    call MPI_Comm_get_attr(world, MPI_WTIME_IS_GLOBAL, value, flag, ierr)
    if (flag) EXPECT(value == 0 .or. value == 1)
    call MPI_Comm_get_attr(world, MPI_APPNUM, value, flag, ierr)
    EXPECT(flag .and. value == 0)
    call MPI_Comm_get_attr(world, MPI_UNIVERSE_SIZE, value, flag, ierr)
    if (flag) EXPECT(value > 0 .and. value < 1000000)
    call MPI_Add_error_class(level, ierr)
    call MPI_Comm_get_attr(world, MPI_LASTUSEDCODE, value, flag, ierr)
    EXPECT(flag .and. value >= level .and. value <= huge(0))
  end subroutine
end program
