// ranks: 2
// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, newest first, while MPI_Finalized is false and
// communication still works.
#include "check.h"

static int order;

static int on_delete(MPI_Comm comm, int key, void *value, void *extra) {
    int finalized, label = *(int *)value, sum = label;
    (void)key;
    (void)extra;
    EXPECT(comm == MPI_COMM_SELF, 1);
    MPI_Finalized(&finalized);
    EXPECT(finalized, 0);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    EXPECT(sum, size * label);
    order = 10 * order + label;
    return MPI_SUCCESS;
}

int main(void) {
    static int labels[] = {1, 2, 3, 4};
    static const int key_for[] = {2, 0, 3, 1};
    int keys[4], finalized;
    begin();
    for (int i = 0; i < 4; i++) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &keys[i], NULL);
    for (int i = 0; i < 4; i++) MPI_Comm_set_attr(MPI_COMM_SELF, keys[key_for[i]], &labels[i]);
    for (int i = 0; i < 4; i++) MPI_Comm_free_keyval(&keys[i]);
    EXPECT(order, 0);
    MPI_Finalize();
    MPI_Finalized(&finalized);
    if (order != 4321 || !finalized) {
        printf("rank %d: deletion order %d, want 4321; finalized %d, want true\n", rank, order, finalized);
        return 1;
    }
    if (rank == 0) puts("ok");
    return 0;
}
