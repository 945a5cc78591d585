// The C part of sentinels.h.
#ifndef MPI_ABI_VERSION
void expect_sentinels_(MPI_Fint *one, MPI_Fint *many) {
    EXPECT_TRUE(one == MPI_F_STATUS_IGNORE && many == MPI_F_STATUSES_IGNORE);
}

void expect_f08_sentinels_(MPI_F08_status *one, MPI_F08_status *many) {
    EXPECT_TRUE(one == MPI_F08_STATUS_IGNORE && many == MPI_F08_STATUSES_IGNORE);
}
#endif
