! Shows C the sentinels for statuses, and calls no MPI procedure. The standard ABI has no names for them in C.
subroutine show_sentinels()
  use checks
  implicit none
#if defined(STANDARD_ABI)
#elif defined(USE_MPI_F08)
  call expect_f08_sentinels(MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)
#else
  call expect_sentinels(MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)
#endif
end subroutine
