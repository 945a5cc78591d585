subroutine fortran_mpif(out, in, bytes, rank) bind(C)
    use, intrinsic :: iso_c_binding, only: c_int, c_int8_t
    implicit none
    include 'mpif.h'
    include 'round_trip.inc'
end subroutine
