! Commands and arguments lose their blanks. A list of arguments ends at a blank one, and that of commands by count.
! MPICH's default network opens no ports.
! env: MPIR_CVAR_CH4_NETMOD=ofi
! ranks: 2
#include "check.h"
program processes
  use checks
  implicit none
  HANDLE(MPI_Comm) :: inter
  character(500) :: self

  call begin()
  call MPI_Comm_get_parent(inter, ierr)
  if (inter /= MPI_COMM_NULL) then
    call report()
  else
    call get_command_argument(0, self)
    call spawn()
    call spawn_multiple()
    call ports()
    call finish()
  end if

contains

  ! A child sends its number among the commands, its arguments, and whether it runs in the root directory.
  subroutine report()
    character(80) :: text, argument
    integer(aint) :: number
    logical :: flag
    integer :: i, length
    call MPI_Comm_get_attr(world, MPI_APPNUM, number, flag, ierr)
    write (text, '(i0, a)') number, ':'
    do i = 1, command_argument_count()
      call get_command_argument(i, argument, length)
#if defined(PEER) && defined(USE_MPI_F08)
      ! MPICH's mpi_f08 keeps leading blanks.
      argument = adjustl(argument)
      length = len_trim(argument)
#endif
      text = trim(text) // '<' // argument(:length) // '>'
    end do
    inquire (file='proc/self/status', exist=flag)
    if (flag) text = trim(text) // ' in /'
    call MPI_Send(text, 80, MPI_CHARACTER, 0, 0, inter, ierr)
    call MPI_Comm_disconnect(inter, ierr)
    call MPI_Finalize(ierr)
  end subroutine

  subroutine expect_children(reports)
    character(*), intent(in) :: reports(:)
    character(80) :: text
    integer :: i
    call MPI_Comm_remote_size(inter, i, ierr)
    EXPECT(i, size(reports))
    do i = 1, merge(size(reports), 0, rank == 0)
      call MPI_Recv(text, 80, MPI_CHARACTER, i - 1, 0, inter, MPI_STATUS_IGNORE, ierr)
      EXPECT(text, reports(i))
    end do
    call MPI_Comm_disconnect(inter, ierr)
    EXPECT(inter == MPI_COMM_NULL)
  end subroutine

  subroutine spawn()
    character(12) :: arguments(4) = [character(12) :: '  two  words', 'x', ' ', 'unseen']
    integer :: codes(3)
    codes = -1
    call MPI_Comm_spawn('  ' // self, arguments, 2, MPI_INFO_NULL, 0, world, inter, codes, ierr)
    EXPECT(codes, [MPI_SUCCESS, MPI_SUCCESS, -1])
    call expect_children(['0:<two  words><x>', '0:<two  words><x>'])
    call MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 1, world, inter, MPI_ERRCODES_IGNORE, ierr)
    call expect_children(['0:'])
  end subroutine

  subroutine spawn_multiple()
    character(500) :: commands(3)
    character(4) :: arguments(2, 3)
    HANDLE(MPI_Info) :: infos(2)
    integer :: codes(4)
    commands = [character(500) :: self, self, 'no such program']
    arguments(1, :) = [' a  ', 'bcde', '    ']
    arguments(2, :) = ['f   ', '    ', 'not ']
    infos(1) = MPI_INFO_NULL
    call MPI_Info_create(infos(2), ierr)
    call MPI_Info_set(infos(2), 'wdir', '/', ierr)
    codes = -1
    call MPI_Comm_spawn_multiple(2, commands, arguments, [1, 2], infos, 0, world, inter, codes, ierr)
    EXPECT(codes, [MPI_SUCCESS, MPI_SUCCESS, MPI_SUCCESS, -1])
    call expect_children([character(12) :: '0:<a><bcde>', '1:<f> in /', '1:<f> in /'])
    call MPI_Comm_spawn_multiple(2, commands, MPI_ARGVS_NULL, [1, 1], infos, 0, world, inter, MPI_ERRCODES_IGNORE, ierr)
    call expect_children(['0:     ', '1: in /'])
    call MPI_Info_free(infos(2), ierr)
  end subroutine

  subroutine ports()
    character(MPI_MAX_PORT_NAME) :: port, found
    integer :: number
    port = repeat('x', len(port))
    found = port
    if (rank == 0) then
      call MPI_Open_port(MPI_INFO_NULL, port, ierr)
      call MPI_Publish_name('ocean    ', MPI_INFO_NULL, port, ierr)
    end if
    call MPI_Bcast(port, len(port), MPI_CHARACTER, 0, world, ierr)
    call MPI_Lookup_name('ocean', MPI_INFO_NULL, found, ierr)
    EXPECT(found, port)
    if (rank == 0) call MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, inter, ierr)
    if (rank == 1) call MPI_Comm_connect(found, MPI_INFO_NULL, 0, MPI_COMM_SELF, inter, ierr)
    call MPI_Allreduce(rank, number, 1, MPI_INTEGER, MPI_SUM, inter, ierr)
    EXPECT(number, 1 - rank)
    call MPI_Comm_disconnect(inter, ierr)
    if (rank == 0) then
      call MPI_Unpublish_name('ocean ', MPI_INFO_NULL, port, ierr)
      call MPI_Close_port(port, ierr)
    end if
  end subroutine
end program
