// ranks: 2
// Every bit of a tag up to MPI_TAG_UB counts in matching, at every size.
#include "p2p.h"

int main(void) {
    int *bound, found, tags[33], count = 0;
    MPI_Request requests[33];
    begin();
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &bound, &found);
    EXPECT_TRUE(found && *bound >= 32767);
    tags[count++] = 0;
    for (long long bit = 1; bit < *bound; bit *= 2) tags[count++] = (int)bit;
    tags[count++] = *bound;
    unsigned char *data = filled(150000 + count, 0);
    for (int base = 0; base <= 150000; base += 150000) {
        for (int i = 0; i < count; i++) MPI_Isend(data, base + i, MPI_BYTE, 1 - rank, tags[i], WORLD, &requests[i]);
        for (int i = count - 1; i >= 0; i--) EXPECT_MESSAGE(1 - rank, tags[i], base + i, 0);
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    }
    free(data);
    return end();
}
