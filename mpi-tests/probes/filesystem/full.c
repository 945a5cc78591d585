// In a folder with room for less than BYTES, each way to write says that the disk is full, at the latest in the sync or
// the close that follows.
#include "files.h"

enum { BYTES = 6 << 20, RUN = 2000 };
enum way { WHOLE, GAPS, COLLECTIVE, NONBLOCKING, PREALLOCATE, WAYS };

static char out[BYTES];

static int overfill(MPI_File file, enum way way) {
    int share = BYTES / size;
    MPI_Request request;
    if (way == PREALLOCATE) return MPI_File_preallocate(file, BYTES);
    if (way == WHOLE) return MPI_File_write_at(file, rank * share, out, share, MPI_BYTE, MPI_STATUS_IGNORE);
    // A hole takes no room, and a mapping of it faults when there is none.
    OK(MPI_File_set_size(file, BYTES));
    view_runs(file, rank * RUN, RUN, size * RUN);
    if (way == GAPS) return MPI_File_write(file, out, share, MPI_BYTE, MPI_STATUS_IGNORE);
    if (way == COLLECTIVE) return MPI_File_write_all(file, out, share, MPI_BYTE, MPI_STATUS_IGNORE);
    OK(MPI_File_iwrite_all(file, out, share, MPI_BYTE, &request));
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// Returns how many ranks have an error, which must be that of a full disk.
static int count_refusals(int code) {
    int refused = code != MPI_SUCCESS, count;
    if (refused) EXPECT_REFUSED(code, MPI_ERR_NO_SPACE, "overfull");
    MPI_Allreduce(&refused, &count, 1, MPI_INT, MPI_SUM, WORLD);
    return count;
}

int main(void) {
    MPI_File file;
    begin();
    return_errors();
    memset(out, 1 + rank, BYTES / size);
    for (enum way way = 0; way < WAYS; way++)
        for (int syncs = 0; syncs <= (way == WHOLE); syncs++) {
            if (rank == 0) printf("way %d, syncs %d\n", way, syncs), fflush(stdout);
            OK(MPI_File_open(WORLD, "overfull", CREATE, MPI_INFO_NULL, &file));
            int writing = count_refusals(overfill(file, way));
            int syncing = syncs ? count_refusals(MPI_File_sync(file)) : 0;
            int closing = count_refusals(MPI_File_close(&file));
            EXPECT_TRUE(writing + (syncs ? syncing : closing) > 0);
            EXPECT(syncing % size, 0);
            EXPECT(closing % size, 0);
            if (way != WHOLE && way != GAPS) EXPECT(writing % size, 0);
            if (rank == 0) OK(MPI_File_delete("overfull", MPI_INFO_NULL));
            MPI_Barrier(WORLD);
        }
    return end();
}
