! An allreduce from and into a row of an array, which is every second double.
subroutine fortran_sum(out, in, bytes, rank) bind(C)
    use, intrinsic :: iso_c_binding, only: c_double, c_int
    use mpi_f08
    implicit none
    integer(c_int), value :: bytes, rank
    real(c_double) :: out(2, bytes / 8), in(2, bytes / 8)
    ! Or the result would never change, and need no writing back.
    in(1, :) = 0
    call MPI_Allreduce(out(1, :), in(1, :), bytes / 8, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
end subroutine
