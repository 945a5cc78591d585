! Counts the ranks with a reduction, and says which library served it.
program everyone
  use mpi_f08
  implicit none
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  integer :: rank, ranks, length
  type(MPI_Comm) :: copy

  call MPI_Init()
  call MPI_Comm_dup(MPI_COMM_WORLD, copy)
  ! The comparison is a procedure of the modules, so it shows that their code is linked.
  if (copy == MPI_COMM_NULL) error stop 'the copy is null'
  call MPI_Comm_rank(copy, rank)
  ranks = 1
  call MPI_Allreduce(MPI_IN_PLACE, ranks, 1, MPI_INTEGER, MPI_SUM, copy)
  call MPI_Get_library_version(library, length)
  if (rank == 0) print '(i0, 2a)', ranks, ' ranks with ', library(:length)
  call MPI_Comm_free(copy)
  call MPI_Finalize()
end program
