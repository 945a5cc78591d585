! Each mode of sending, probes, attached buffers and partitions, with buffers of any type and rank.
! ranks: 2
! not: f08_openmpi5, whose MPI_Psend_init lacks an argument
#include "check.h"
program point_to_point
  use checks
  implicit none
  integer, asynchronous :: sent(4), got(4)
  HANDLE(MPI_Request) :: send, receive
  STATUS_TYPE :: status
  logical :: flag

  call begin()
  call modes()
  call exchanges()
  call probes()
  call any_buffer()
  call partitions()
  call finish()

contains

  subroutine modes()
    integer, target, save :: pool(1000)
    integer :: mode, bytes
    call MPI_Buffer_attach(pool, 4000, ierr)
    do mode = 1, 12
      sent = from(100 * mode + rank, 4)
      got = 0
      call MPI_Irecv(got, 4, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, world, receive, ierr)
      call MPI_Barrier(world, ierr)
      send = MPI_REQUEST_NULL
      select case (mode)
      case (1); call MPI_Send(sent, 3, MPI_INTEGER, right, mode, world, ierr)
      case (2); call MPI_Ssend(sent, 3, MPI_INTEGER, right, mode, world, ierr)
      case (3); call MPI_Rsend(sent, 3, MPI_INTEGER, right, mode, world, ierr)
      case (4); call MPI_Bsend(sent, 3, MPI_INTEGER, right, mode, world, ierr)
      case (5); call MPI_Isend(sent, 3, MPI_INTEGER, right, mode, world, send, ierr)
      case (6); call MPI_Issend(sent, 3, MPI_INTEGER, right, mode, world, send, ierr)
      case (7); call MPI_Irsend(sent, 3, MPI_INTEGER, right, mode, world, send, ierr)
      case (8); call MPI_Ibsend(sent, 3, MPI_INTEGER, right, mode, world, send, ierr)
      case (9); call MPI_Send_init(sent, 3, MPI_INTEGER, right, mode, world, send, ierr)
      case (10); call MPI_Ssend_init(sent, 3, MPI_INTEGER, right, mode, world, send, ierr)
      case (11); call MPI_Rsend_init(sent, 3, MPI_INTEGER, right, mode, world, send, ierr)
      case (12); call MPI_Bsend_init(sent, 3, MPI_INTEGER, right, mode, world, send, ierr)
      end select
      if (mode > 8) call run_once(send)
      call MPI_Wait(send, MPI_STATUS_IGNORE, ierr)
      call MPI_Wait(receive, status, ierr)
      EXPECT(send == MPI_REQUEST_NULL .and. receive == MPI_REQUEST_NULL)
      EXPECT(envelope(status), [left, mode, 3])
      EXPECT(got, [from(100 * mode + left, 3), 0])
    end do

    block
#ifdef USE_MPI_F08
      type(c_ptr) :: address
      call MPI_Buffer_detach(address, bytes, ierr)
      EXPECT(c_associated(address, c_loc(pool)))
#else
      ! The argument is unused, and may be too small for an address.
      got = 7
      call MPI_Buffer_detach(got(2), bytes, ierr)
#ifndef PEER
      ! MPICH writes one there.
      EXPECT(got, [7, 7, 7, 7])
#endif
#endif
    end block
    EXPECT(bytes, 4000)
  end subroutine

  subroutine exchanges()
    sent = from(10 * rank, 4)
    call MPI_Sendrecv(sent, 2, MPI_INTEGER, right, 1, got, 4, MPI_INTEGER, left, 1, world, status, ierr)
    EXPECT([envelope(status), got(:2)], [left, 1, 2, from(10 * left, 2)])
    call MPI_Sendrecv_replace(sent, 4, MPI_INTEGER, right, 2, left, 2, world, status, ierr)
    EXPECT([envelope(status), sent], [left, 2, 4, from(10 * left, 4)])
    call MPI_Isendrecv(sent, 4, MPI_INTEGER, left, 3, got, 4, MPI_INTEGER, right, 3, world, receive, ierr)
    call MPI_Wait(receive, MPI_STATUS_IGNORE, ierr)
    EXPECT(got, from(10 * rank, 4))
    call MPI_Isendrecv_replace(got, 4, MPI_INTEGER, right, 4, left, 4, world, receive, ierr)
    call MPI_Wait(receive, MPI_STATUS_IGNORE, ierr)
    EXPECT(got, from(10 * left, 4))
    call MPI_Recv(got, 4, MPI_INTEGER, MPI_PROC_NULL, 0, world, status, ierr)
    EXPECT(envelope(status), [MPI_PROC_NULL, MPI_ANY_TAG, 0])
  end subroutine

  subroutine probes()
    HANDLE(MPI_Message) :: message
    integer :: count
    flag = .true.
    call MPI_Iprobe(left, 99, world, flag, status, ierr)
    EXPECT(.not. flag)
    sent = from(20 * rank, 4)
    call MPI_Isend(sent, 3, MPI_INTEGER, right, 5, world, send, ierr)
    call MPI_Probe(left, 5, world, status, ierr)
    EXPECT(envelope(status), [left, 5, 3])
    call MPI_Get_count(status, MPI_DOUBLE_PRECISION, count, ierr)
    EXPECT(count, MPI_UNDEFINED)
    call MPI_Iprobe(left, 5, world, flag, MPI_STATUS_IGNORE, ierr)
    EXPECT(flag)
    call MPI_Mprobe(left, 5, world, message, status, ierr)
    call MPI_Mrecv(got, 4, MPI_INTEGER, message, status, ierr)
    EXPECT([envelope(status), got(:3)], [left, 5, 3, from(20 * left, 3)])
    EXPECT(message == MPI_MESSAGE_NULL)
    call MPI_Wait(send, MPI_STATUS_IGNORE, ierr)

    call MPI_Isend(sent(2), 3, MPI_INTEGER, right, 6, world, send, ierr)
    flag = .false.
    do while (.not. flag)
      call MPI_Improbe(left, 6, world, flag, message, status, ierr)
    end do
    call MPI_Imrecv(got, 4, MPI_INTEGER, message, receive, ierr)
    call MPI_Wait(receive, MPI_STATUS_IGNORE, ierr)
    EXPECT([envelope(status), got(:3)], [left, 6, 3, from(20 * left + 1, 3)])
    EXPECT(message == MPI_MESSAGE_NULL)
    call MPI_Wait(send, MPI_STATUS_IGNORE, ierr)
    call MPI_Mprobe(MPI_PROC_NULL, 0, world, message, MPI_STATUS_IGNORE, ierr)
    EXPECT(message == MPI_MESSAGE_NO_PROC)
  end subroutine

  subroutine any_buffer()
    character(5) :: words(2)
    double precision :: cube(2, 2, 2)
    integer :: row(6)
    logical :: truth
    words = merge(['hello', 'world'], ['     ', '     '], rank == 0)
    cube = rank
    truth = rank == 0
    row = from(10 * rank, 6)
    if (rank == 0) then
      call MPI_Send(words, 10, MPI_CHARACTER, 1, 0, world, ierr)
      call MPI_Send('a literal', 3, MPI_CHARACTER, 1, 0, world, ierr)
      call MPI_Send(cube + 5, 8, MPI_DOUBLE_PRECISION, 1, 0, world, ierr)
      call MPI_Send(truth, 1, MPI_LOGICAL, 1, 0, world, ierr)
      call MPI_Send(row(1:6:2), 3, MPI_INTEGER, 1, 0, world, ierr)
    else
      call MPI_Recv(words, 10, MPI_CHARACTER, 0, 0, world, MPI_STATUS_IGNORE, ierr)
      call MPI_Recv(words(2)(2:4), 3, MPI_CHARACTER, 0, 0, world, MPI_STATUS_IGNORE, ierr)
      call MPI_Recv(cube, 8, MPI_DOUBLE_PRECISION, 0, 0, world, MPI_STATUS_IGNORE, ierr)
      call MPI_Recv(truth, 1, MPI_LOGICAL, 0, 0, world, MPI_STATUS_IGNORE, ierr)
      call MPI_Recv(row(2:6:2), 3, MPI_INTEGER, 0, 0, world, MPI_STATUS_IGNORE, ierr)
      EXPECT(words(1) // words(2), 'hellowa ld')
      EXPECT(all(cube == 5) .and. truth)
      EXPECT(row, [10, 0, 12, 2, 14, 4])
    end if
  end subroutine

  ! Partitions count from 0.
  subroutine partitions()
    sent = from(30 * rank, 4)
    call MPI_Psend_init(sent, 4, 1_large, MPI_INTEGER, right, 7, world, MPI_INFO_NULL, send, ierr)
    call MPI_Precv_init(got, 2, 2_large, MPI_INTEGER, left, 7, world, MPI_INFO_NULL, receive, ierr)
    call MPI_Start(receive, ierr)
    call MPI_Start(send, ierr)
    flag = .true.
    call MPI_Parrived(receive, 0, flag, ierr)
    EXPECT(.not. flag)
    call MPI_Barrier(world, ierr)
    call MPI_Pready(0, send, ierr)
    call MPI_Pready_range(1, 2, send, ierr)
    call MPI_Pready_list(1, [3], send, ierr)
    do while (.not. flag)
      call MPI_Parrived(receive, 1, flag, ierr)
    end do
    call MPI_Wait(send, MPI_STATUS_IGNORE, ierr)
    call MPI_Wait(receive, MPI_STATUS_IGNORE, ierr)
    EXPECT(got, from(30 * left, 4))
    call MPI_Request_free(send, ierr)
    call MPI_Request_free(receive, ierr)
  end subroutine
end program
