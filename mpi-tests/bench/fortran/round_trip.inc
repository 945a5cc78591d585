! The ping-pong of ../patterns.c, in words that all three bindings take.
integer(c_int), value :: bytes, rank
integer(c_int8_t) :: out(bytes), in(bytes)
integer :: error
if (rank == 0) call MPI_Send(out, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, error)
call MPI_Recv(in, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
if (rank == 1) call MPI_Send(out, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, error)
