! The calls of MPI 5 that describe the ABI, and MPICH's question about GPUs.
! ranks: 1
! only: shm abi
! halyard: they are not part of MPI 4.1
! not: openmpi, which lacks MPICH's extensions
#include "check.h"
program extensions
  use checks
  implicit none
  HANDLE(MPI_Info) :: info
  character(8) :: text
  integer :: version(2)
  logical :: flag, yes, no

  call begin()
  call MPI_Abi_get_version(version(1), version(2), ierr)
#ifdef STANDARD_ABI
  EXPECT(version, [1, 0])
  call MPI_Abi_get_info(info, ierr)
  call MPI_Info_get(info, 'mpi_aint_size', len(text), text, flag, ierr)
  EXPECT(text, '8')
  call MPI_Info_free(info, ierr)
#else
  EXPECT(version, [-1, -1])
  flag = .true.
  call MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, flag, ierr)
  EXPECT(.not. flag)
#endif

  call MPI_Abi_set_fortran_booleans(4, .true., .false., ierr)
  yes = .false.
  no = .true.
  call MPI_Abi_get_fortran_booleans(4, yes, no, flag, ierr)
  EXPECT(flag .and. yes .and. .not. no)
  call finish()
end program
