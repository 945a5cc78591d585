subroutine fortran_f08(out, in, bytes, rank) bind(C)
    use, intrinsic :: iso_c_binding, only: c_int, c_int8_t
    use mpi_f08
    implicit none
    include 'round_trip.inc'
end subroutine
