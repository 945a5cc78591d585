// ranks: 1
// only: shm openmpi
// The calls and markers that MPI 3 removed, which old programs still import, work in MPICH's interface.
#include "../datatype/types.h"

static int handled;

static void count_error(MPI_Comm *comm, int *code, ...) {
    handled += *comm == WORLD && *code == MPI_ERR_OTHER;
}

int main(void) {
    MPI_Datatype type;
    MPI_Errhandler made, got;
    MPI_Aint value;
    begin();
    MPI_Address(&value, &value);
    EXPECT(value, (MPI_Aint)&value);
    MPI_Type_hvector(2, 1, 12, MPI_INT, &type);
    EXPECT_SELECTS(type, 1, 0, 3);
    MPI_Type_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){20, 4}, MPI_INT, &type);
    EXPECT_SELECTS(type, 1, 5, 1, 2);
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-4, 0, 8}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &type);
    EXPECT_SELECTS(type, 2, 0, 3);
    MPI_Type_lb(type, &value);
    EXPECT(value, -4);
    MPI_Type_ub(type, &value);
    EXPECT(value, 8);
    MPI_Type_extent(type, &value);
    EXPECT(value, 12);

    MPI_Errhandler_create(count_error, &made);
    MPI_Errhandler_set(WORLD, made);
    MPI_Errhandler_get(WORLD, &got);
    EXPECT_TRUE(got == made);
    MPI_Comm_call_errhandler(WORLD, MPI_ERR_OTHER);
    EXPECT(handled, 1);
    return end();
}
