! Two ranks exchange a row of an array, which is every second double.
subroutine fortran_halo(out, in, bytes, rank) bind(C)
    use, intrinsic :: iso_c_binding, only: c_double, c_int
    use mpi_f08
    implicit none
    integer(c_int), value :: bytes, rank
    real(c_double), asynchronous :: out(2, bytes / 8), in(2, bytes / 8)
    real(c_double), allocatable, asynchronous, save :: packed(:), received(:)
    type(MPI_Request) :: requests(2)
    if (MPI_SUBARRAYS_SUPPORTED) then
        call MPI_Irecv(in(1, :), bytes / 8, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
        call MPI_Isend(out(1, :), bytes / 8, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, requests(2))
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    else
        ! What a program must do on such an MPI.
        packed = out(1, :)
        if (.not. allocated(received)) received = packed
        if (size(received) /= size(packed)) received = packed
        call MPI_Irecv(received, bytes / 8, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
        call MPI_Isend(packed, bytes / 8, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, requests(2))
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
        in(1, :) = received
    end if
end subroutine
