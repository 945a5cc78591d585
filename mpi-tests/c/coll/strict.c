// ranks: 2 5
// halyard: the other libraries hang or give wrong data
// env: HALYARD_STRICT=1
// In strict mode every rank hears how two calls differ, and correct collectives work as ever.
#include "movement.h"
#include "reduction.h"

static void expect_difference(int code, const char *one, const char *other) {
    char text[MPI_MAX_ERROR_STRING];
    int len;
    EXPECT_CLASS(code, MPI_ERR_NOT_SAME);
    MPI_Error_string(code, text, &len);
    EXPECT_TRUE(strstr(text, one) && strstr(text, other));
}

int main(void) {
    begin();
    const int sizes[] = {1, 0, 40};
    use(WORLD);
    in_every_form(every_movement, sizes, LENGTH(sizes));
    in_every_form(every_reduction, sizes, LENGTH(sizes));

    return_errors();
    int in[2] = {0}, out[2], odd = rank == size - 1;
    expect_difference(MPI_Bcast(in, 1, MPI_INT, odd, WORLD), "root 0", "root 1");
    expect_difference(MPI_Allreduce(in, out, 1, MPI_INT, odd ? MPI_MAX : MPI_SUM, WORLD), "MPI_MAX", "MPI_SUM");
    expect_difference(MPI_Reduce(in, out, 1 + odd, MPI_INT, MPI_SUM, 0, WORLD), "4 bytes", "8 bytes");
    expect_difference(odd ? MPI_Barrier(WORLD) : MPI_Bcast(in, 1, MPI_INT, 0, WORLD), "MPI_Barrier", "MPI_Bcast");
    // Only strict mode minds a receive with room to spare.
    int all[2 * MAX_RANKS];
    expect_difference(MPI_Scatter(all, 1, MPI_INT, out, 2, MPI_INT, 0, WORLD), "4 bytes", "8 bytes");
    EXPECT_TRUE(MPI_Allgather(in, 1, MPI_INT, all, 2, MPI_INT, WORLD) != MPI_SUCCESS);
    return end();
}
