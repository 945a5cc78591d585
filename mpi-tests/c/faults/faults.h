// What the tests of failed ranks share.
#include "check.h"

#include <signal.h>

enum { LARGE = 1 << 20 };

// Kills a rank once it has heard from all others, so that they are past whatever came before.
static inline void lose(int victim) {
    if (rank != victim) {
        MPI_Send(NULL, 0, MPI_INT, victim, 99, WORLD);
        return;
    }
    for (int other = 0; other < size; other++)
        if (other != victim) MPI_Recv(NULL, 0, MPI_INT, other, 99, WORLD, MPI_STATUS_IGNORE);
    raise(SIGKILL);
}

// Ends the job unless a group holds just this rank of MPI_COMM_WORLD. Frees the group.
static inline void expect_only(MPI_Group group, int want) {
    MPI_Group everyone;
    int count, first = 0, got;
    MPI_Group_size(group, &count);
    EXPECT(count, 1);
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_translate_ranks(group, 1, &first, everyone, &got);
    EXPECT(got, want);
    MPI_Group_free(&everyone);
    MPI_Group_free(&group);
}

// Shrinks MPI_COMM_WORLD, checks that so many ranks are left and can talk, and finishes MPI.
static inline int end_among(int count) {
    MPI_Comm survivors;
    int sum = 1, place;
    EXPECT(MPIX_Comm_shrink(WORLD, &survivors), MPI_SUCCESS);
    EXPECT(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, survivors), MPI_SUCCESS);
    EXPECT(sum, count);
    MPI_Comm_rank(survivors, &place);
    MPI_Comm_free(&survivors);
    MPI_Finalize();
    if (place == 0) puts("ok");
    return 0;
}
