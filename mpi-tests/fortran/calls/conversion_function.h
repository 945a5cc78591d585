! Opens the subroutine NAMED as an MPI_Datarep_conversion_function in any binding, and checks its arguments.
! The lines that follow it see the buffers as `user` and `stored`.
#ifdef USE_MPI_F08
  subroutine NAMED(userbuf, datatype, count, filebuf, position, extra_state, ierror)
    type(c_ptr), value :: userbuf, filebuf
    integer, pointer :: user(:)
    integer(int64), pointer :: stored(:)
#else
  subroutine NAMED(user, datatype, count, stored, position, extra_state, ierror)
    integer :: user(*)
    integer(int64) :: stored(*)
#endif
    HANDLE(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(offset) :: position
    integer(aint) :: extra_state
#ifdef USE_MPI_F08
    call c_f_pointer(userbuf, user, [position + count])
    call c_f_pointer(filebuf, stored, [count])
#endif
    EXPECT(datatype == MPI_INTEGER .and. extra_state == state)
#undef NAMED
