! A program that never calls MPI_Init has working sentinels, and gets the names of process sets.
! ranks: 2
! not: openmpi4, which has no sessions
#include "check.h"
program sessions
  use checks
  implicit none
  HANDLE(MPI_Session) :: session
  HANDLE(MPI_Group) :: group, mine, other
  HANDLE(MPI_Comm) :: comm, inter
  HANDLE(MPI_Info) :: info
  character(MPI_MAX_PSET_NAME_LEN) :: name
  integer :: count, length, needed, n, found, total
  logical :: flag

  call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session, ierr)
#ifndef PEER
  ! MPICH counts from 1, though the standard's example says not to.
  call MPI_Session_get_num_psets(session, MPI_INFO_NULL, count, ierr)
  found = 0
  do n = 0, count - 1
    name = repeat('x', len(name))
    needed = 0
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, needed, name, ierr)
    EXPECT(name, repeat('x', len(name)))
    length = len(name)
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, length, name, ierr)
    EXPECT(len_trim(name) == needed .and. length == needed .and. index(name, c_null_char) == 0)
    if (name == 'mpi://WORLD' .or. name == 'mpi://SELF') found = found + 1
  end do
  EXPECT(found, 2)
#endif

  name = 'mpi://WORLD'
  call MPI_Group_from_session_pset(session, name, group, ierr)
  call MPI_Comm_create_from_group(group, 'org.example.test   ', MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, comm, ierr)
  call MPI_Comm_rank(comm, rank, ierr)
  total = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, comm, ierr)
  EXPECT(total, 3)

  call MPI_Session_get_pset_info(session, name, info, ierr)
  call MPI_Info_get(info, 'mpi_size', len(name), name, flag, ierr)
  EXPECT(name, '2')
  call MPI_Info_free(info, ierr)
  call MPI_Session_get_info(session, info, ierr)
  call MPI_Info_get(info, 'thread_level', len(name), name, flag, ierr)
  EXPECT(name(:11), 'MPI_THREAD_')
  call MPI_Info_free(info, ierr)

  ! The tags are equal but for their padding.
  name = 'org.example.pair'
  call MPI_Group_incl(group, 1, [rank], mine, ierr)
  call MPI_Group_incl(group, 1, [1 - rank], other, ierr)
  call MPI_Intercomm_create_from_groups(mine, 0, other, 0, name(:20 + rank), MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &
                                        inter, ierr)
  call MPI_Sendrecv(rank, 1, MPI_INTEGER, 0, 0, total, 1, MPI_INTEGER, 0, 0, inter, MPI_STATUS_IGNORE, ierr)
  EXPECT(total, 1 - rank)

  call MPI_Group_free(mine, ierr)
  call MPI_Group_free(other, ierr)
  call MPI_Group_free(group, ierr)
  call MPI_Comm_free(inter, ierr)
  call MPI_Comm_free(comm, ierr)
  call MPI_Session_finalize(session, ierr)
  EXPECT(INTEGER_OF(session), INTEGER_OF(MPI_SESSION_NULL))
  if (rank == 0) print '(a)', 'ok'
end program
