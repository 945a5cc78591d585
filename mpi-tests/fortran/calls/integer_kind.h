! Checks each of DATATYPES on the integers that NUMBER declares, on three ranks.
  block
    HANDLE(MPI_Datatype), allocatable :: datatypes(:)
    NUMBER :: all_ranks(2, 0:2), got(2)
    integer(int8) :: packed(32)
    integer(aint) :: position
    integer :: i, bytes
    allocate (datatypes, source=DATATYPES)
    ! The first row reaches the highest bits, and the second is small enough to multiply.
    all_ranks(1, :) = huge(got) / [3, -7, 5]
    all_ranks(2, :) = [2, -3, 5]
    bytes = storage_size(got) / 8
#ifndef MPIF_H
    call MPI_Sizeof(got, i, ierr)
    EXPECT(i, bytes)
#endif
    do i = 1, size(datatypes)
      call MPI_Allreduce(all_ranks(:, rank), got, 2, datatypes(i), MPI_SUM, world, ierr)
      EXPECT(all(got == sum(all_ranks, 2)))
      call MPI_Allreduce(all_ranks(2, rank), got, 1, datatypes(i), MPI_PROD, world, ierr)
      EXPECT(got(1) == -30)
      call MPI_Allreduce(all_ranks(:, rank), got, 2, datatypes(i), MPI_MAX, world, ierr)
      EXPECT(all(got == maxval(all_ranks, 2)))
      call MPI_Allreduce(all_ranks(:, rank), got, 2, datatypes(i), MPI_MIN, world, ierr)
      EXPECT(all(got == minval(all_ranks, 2)))
      call MPI_Allreduce(all_ranks(:, rank), got, 2, datatypes(i), MPI_BAND, world, ierr)
      EXPECT(all(got == iall(all_ranks, 2)))
      call MPI_Allreduce(all_ranks(:, rank), got, 2, datatypes(i), MPI_BOR, world, ierr)
      EXPECT(all(got == iany(all_ranks, 2)))
      call MPI_Allreduce(all_ranks(:, rank), got, 2, datatypes(i), MPI_BXOR, world, ierr)
      EXPECT(all(got == iparity(all_ranks, 2)))

#ifdef PEER
      ! MPICH packs nothing of an F90 type, which comes last.
      if (i == size(datatypes)) cycle
#endif
      position = 0
      call MPI_Pack_external('external32', all_ranks(2, 1), 1, datatypes(i), packed, 32_aint, position, ierr)
      EXPECT(unsigned(packed(:position)), [spread(255, 1, bytes - 1), 253])
      position = 0
      call MPI_Unpack_external('external32', packed, 32_aint, position, got, 1, datatypes(i), ierr)
      EXPECT(got(1) == -3)
    end do
  end block
#undef NUMBER
#undef DATATYPES
