// ranks: 2
// A message of more than 2 GiB arrives to its last element, and its status gives exact counts or
// MPI_UNDEFINED where an int is too small.
#include "check.h"
#include <sys/mman.h>

// The sender touches only the marked words, so the job needs about 2.1 GiB.
static void run(void) {
    const int n = (1 << 28) + 4099, gap = 1000003;
    const size_t bytes = n * sizeof(int64_t);
    int64_t *data = mmap(NULL, bytes + 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(data != MAP_FAILED, 1);
#ifdef MADV_HUGEPAGE
    madvise(data, bytes, MADV_HUGEPAGE);
#endif
    if (rank == 0) {
        for (int i = n - 1; i >= 0; i -= gap) data[i] = i + 1;
        MPI_Send(data, n, MPI_INT64_T, 1, 0, WORLD);
    } else {
        MPI_Status status;
        MPI_Count elements;
        int count;
        for (int i = n; i >= 0; i -= gap) data[i] = -1;
        MPI_Probe(0, 0, WORLD, &status);
        MPI_Get_count(&status, MPI_INT64_T, &count);
        EXPECT(count, n);
        MPI_Recv(data, n, MPI_INT64_T, 0, 0, WORLD, &status);
        MPI_Get_count(&status, MPI_INT64_T, &count);
        EXPECT(count, n);
        MPI_Get_elements_x(&status, MPI_INT64_T, &elements);
        EXPECT(elements, n);
        MPI_Get_count(&status, MPI_BYTE, &count);
        EXPECT(count, MPI_UNDEFINED);
        for (int i = n - 1; i >= 0; i -= gap) {
            EXPECT(data[i], i + 1);
            EXPECT(data[i + 1], i == n - 1 ? -1 : 0);
        }
    }
    munmap(data, bytes + 8);
}

int main(void) {
    begin();
    EXPECT(size, 2);
    run();
    return end();
}
