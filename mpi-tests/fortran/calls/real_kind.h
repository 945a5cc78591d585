! Checks each of REALS and COMPLEXES on numbers of the kind PRECISION, on three ranks.
  block
    integer, parameter :: k = PRECISION
    HANDLE(MPI_Datatype), allocatable :: reals(:), complexes(:)
    real(k) :: x(2, 0:2), got(2)
    complex(k) :: z(2, 0:2), got_z(2)
    integer(int8) :: packed(32)
    integer(aint) :: position
    integer :: i, bytes
    allocate (reals, source=REALS)
    allocate (complexes, source=COMPLEXES)
    ! Every result is exact in this kind, and those of the first row are in no narrower one.
    x(1, :) = [1 + 4 * epsilon(x), 1.0_k, -0.5_k]
    x(2, :) = [2.0_k, -1.5_k, 4.0_k]
    z(1, :) = cmplx(x(1, :), 0, k)
    z(2, :) = cmplx(x(2, :), [1, 2, -3], k)
    bytes = storage_size(got) / 8
#ifndef MPIF_H
    call MPI_Sizeof(got, i, ierr)
    EXPECT(i, bytes)
    call MPI_Sizeof(z(1, 1), i, ierr)
    EXPECT(i, 2 * bytes)
#endif
    do i = 1, size(reals)
      call MPI_Allreduce(x(:, rank), got, 2, reals(i), MPI_SUM, world, ierr)
      EXPECT(all(got == sum(x, 2)))
      call MPI_Allreduce(x(:, rank), got, 2, reals(i), MPI_PROD, world, ierr)
      EXPECT(all(got == product(x, 2)))
      call MPI_Allreduce(x(:, rank), got, 2, reals(i), MPI_MAX, world, ierr)
      EXPECT(all(got == [x(1, 0), x(2, 2)]))
      call MPI_Allreduce(x(:, rank), got, 2, reals(i), MPI_MIN, world, ierr)
      EXPECT(all(got == [x(1, 2), x(2, 1)]))

#ifdef PEER
      ! MPICH packs nothing of an F90 type, which comes last.
      if (i == size(reals)) cycle
#endif
      position = 0
      call MPI_Pack_external('external32', x(2, 1), 1, reals(i), packed, 32_aint, position, ierr)
      EXPECT(unsigned(packed(:position)), minus_three_halves(bytes))
      position = 0
      call MPI_Pack_external('external32', x, 2, reals(i), packed, 32_aint, position, ierr)
      position = 0
      call MPI_Unpack_external('external32', packed, 32_aint, position, got, 2, reals(i), ierr)
      EXPECT(all(got == x(:, 0)))
    end do
    do i = 1, size(complexes)
      call MPI_Allreduce(z(:, rank), got_z, 2, complexes(i), MPI_SUM, world, ierr)
      EXPECT(all(got_z == sum(z, 2)))
      call MPI_Allreduce(z(:, rank), got_z, 2, complexes(i), MPI_PROD, world, ierr)
      EXPECT(all(got_z == product(z, 2)))

#ifdef PEER
      if (i == size(complexes)) cycle
#endif
      position = 0
      call MPI_Pack_external('external32', cmplx(-1.5, 0, k), 1, complexes(i), packed, 32_aint, position, ierr)
      EXPECT(unsigned(packed(:position)), [minus_three_halves(bytes), spread(0, 1, bytes)])
      position = 0
      call MPI_Unpack_external('external32', packed, 32_aint, position, got_z, 1, complexes(i), ierr)
      EXPECT(got_z(1) == -1.5)
    end do
  end block
#undef PRECISION
#undef REALS
#undef COMPLEXES
