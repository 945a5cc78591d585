// ranks: 2
// A library can clean up in a delete callback at MPI_Finalize, even from an exit handler and with its key freed.
#include "../comm/comms.h"

static MPI_Comm private;
static char order[4];

static int clean_up(MPI_Comm comm, int key, void *name, void *extra) {
    int finalized;
    MPI_Comm fresh;
    (void)key, (void)extra;
    strcat(order, name);
    MPI_Finalized(&finalized);
    EXPECT_TRUE(!finalized && comm == MPI_COMM_SELF);
    MPI_Comm_split(private, 0, -rank, &fresh);
    EXPECT_REACHES(fresh, size, size - 1, -1);
    return *(char *)name == 'a' ? MPI_Comm_free(&private) : MPI_SUCCESS;
}

static void finalize(void) {
    MPI_Finalize();
    EXPECT_TEXT(order, "cba");
    EXPECT_TRUE(private == MPI_COMM_NULL);
    if (rank == 0) puts("ok");
}

int main(void) {
    static char names[][2] = {"a", "b", "c"};
    int keys[3];
    begin();
    atexit(finalize);
    MPI_Comm_dup(WORLD, &private);
    // The order of setting counts, and not that of the keys.
    for (int i = 2; i >= 0; i--) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &keys[i], NULL);
    for (int i = 0; i < 3; i++) MPI_Comm_set_attr(MPI_COMM_SELF, keys[i], names[i]);
    MPI_Comm_free_keyval(&keys[1]);
    return 0;
}
