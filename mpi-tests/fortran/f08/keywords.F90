! Arguments by the names that the standard gives them, no ierror, and handles and statuses as derived types.
! ranks: 2
! bindings: f08
! not: openmpi, which cannot compare sessions
#include "check.h"
program keywords
  use checks
  implicit none
  type(MPI_Comm) :: comm
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status, statuses(2)
  type(MPI_Info) :: info
  integer, asynchronous :: sent(2), got(2)
  character(8) :: text
  integer :: length
  logical :: found

  call MPI_Init()
  call find_place()
  call MPI_Comm_split(newcomm=comm, key=rank, color=0, comm=world)
  sent = from(10 * rank, 2)
  call MPI_Irecv(request=requests(1), comm=comm, tag=3, source=left, datatype=MPI_INTEGER, count=2, buf=got)
  ierr = -1
  call MPI_Isend(sent, 2, MPI_INTEGER, ierror=ierr, request=requests(2), comm=comm, tag=3, dest=right)
  EXPECT(ierr, MPI_SUCCESS)
  call MPI_Waitall(array_of_statuses=statuses, array_of_requests=requests, count=2)
  EXPECT([got, statuses(1)%MPI_SOURCE, statuses(1)%MPI_TAG], [from(10 * left, 2), left, 3])
  call MPI_Allreduce(op=MPI_SUM, recvbuf=got, sendbuf=sent, comm=comm, count=2, datatype=MPI_INTEGER)
  EXPECT(got, [10, 12])
  call PMPI_Bcast(root=1, buffer=sent, comm=comm, count=2, datatype=MPI_INTEGER)
  EXPECT(sent, [10, 11])

  ! The lengths of strings follow an ierror that is absent.
  call MPI_Info_create(info)
  call MPI_Info_set(value='blue', key='colour', info=info)
  length = len(text)
  call MPI_Info_get_string(flag=found, value=text, buflen=length, key='colour', info=info)
  EXPECT(found .and. text == 'blue')
  call MPI_Info_free(info)

  ! Without ierror, an error that is returned is lost, and the program goes on.
  call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
  call MPI_Send(sent, 1, MPI_INTEGER, 99, 0, comm)

  call comparisons()
  EXPECT(storage_size(status), MPI_STATUS_SIZE * storage_size(0))
  EXPECT(MPI_SUBARRAYS_SUPPORTED)
  call MPI_Comm_free(comm)
  call finish()

contains

#define COMPARE(a, b) EXPECT(a == a .and. a /= b)
  subroutine comparisons()
    EXPECT(.not. (comm .eq. world) .and. .not. (comm .ne. comm))
    COMPARE(comm, MPI_COMM_NULL)
    COMPARE(MPI_REAL, MPI_INTEGER)
    COMPARE(MPI_ERRORS_RETURN, MPI_ERRHANDLER_NULL)
    COMPARE(MPI_FILE_NULL, MPI_File(-5))
    COMPARE(MPI_GROUP_EMPTY, MPI_GROUP_NULL)
    COMPARE(MPI_INFO_ENV, MPI_INFO_NULL)
    COMPARE(MPI_MESSAGE_NO_PROC, MPI_MESSAGE_NULL)
    COMPARE(MPI_SUM, MPI_OP_NULL)
    COMPARE(MPI_REQUEST_NULL, MPI_Request(-5))
    COMPARE(MPI_SESSION_NULL, MPI_Session(-5))
    COMPARE(MPI_WIN_NULL, MPI_Win(-5))
  end subroutine
end program
