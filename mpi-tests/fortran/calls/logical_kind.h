! Checks DATATYPE on the logicals that TRUTH declares, on three ranks.
  block
    TRUTH :: mine(4), got(4), want(4)
    integer(int8) :: packed(64)
    integer(aint) :: position
    mine = rank < [0, 1, 2, 3]
    call MPI_Allreduce(mine, got, 4, DATATYPE, MPI_LAND, world, ierr)
    want = [.false., .false., .false., .true.]
    EXPECT(all(transfer(got, packed) == transfer(want, packed)))
    call MPI_Allreduce(mine, got, 4, DATATYPE, MPI_LOR, world, ierr)
    want = [.false., .true., .true., .true.]
    EXPECT(all(transfer(got, packed) == transfer(want, packed)))
    call MPI_Allreduce(mine, got, 4, DATATYPE, MPI_LXOR, world, ierr)
    want = [.false., .true., .false., .true.]
    EXPECT(all(transfer(got, packed) == transfer(want, packed)))

    position = 0
    call MPI_Pack_external('external32', want, 4, DATATYPE, packed, 64_aint, position, ierr)
    EXPECT(int(position), storage_size(want) / 2)
    EXPECT(all(packed(:position / 4) == 0) .and. any(packed(:position / 2) /= 0))
    got = .true.
    position = 0
    call MPI_Unpack_external('external32', packed, 64_aint, position, got, 4, DATATYPE, ierr)
    EXPECT(all(transfer(got, packed) == transfer(want, packed)))
  end block
#undef TRUTH
#undef DATATYPE
