! Opens the subroutine NAMED as an MPI_User_function in any binding, for a datatype of WIDTH integers.
! The lines that follow it see the operands as `a` and `b`.
#ifdef USE_MPI_F08
  subroutine NAMED(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: a(:), b(:)
    call c_f_pointer(invec, a, [WIDTH * len])
    call c_f_pointer(inoutvec, b, [WIDTH * len])
#else
  subroutine NAMED(a, b, len, datatype)
    integer :: len, datatype, a(WIDTH * len), b(WIDTH * len)
#endif
#undef NAMED
#undef WIDTH
