! Runs the statements in the file that BODY names with blocking, nonblocking and persistent collectives. They read
!   call FORM(MPI_Bcast, MPI_Ibcast, MPI_Bcast_init)(data, 1, MPI_INTEGER, 0, world, LAST)
!   COMPLETE
! The includer declares `request`.

#define FORM(blocking, nonblocking, persistent) blocking
#define LAST ierr
#define COMPLETE continue
#include BODY
#undef FORM
#undef LAST
#undef COMPLETE

#define FORM(blocking, nonblocking, persistent) nonblocking
#define LAST request, ierr
#define COMPLETE call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
#include BODY
#undef FORM
#undef LAST
#undef COMPLETE

#define FORM(blocking, nonblocking, persistent) persistent
#define LAST MPI_INFO_NULL, request, ierr
#define COMPLETE call run_once(request)
#include BODY
#undef FORM
#undef LAST
#undef COMPLETE
#undef BODY
