// Writes that run out of room, for whatever reason.
#include "forms.h"

// Each rank writes `bytes` in blocks of `block` that alternate with the other ranks', and there is no room for all.
// Some rank must fail, with this class and cause. What a status counts must be in the file. Returns that count.
static inline long overfill(MPI_File file, enum form form, int block, int bytes, int class, const char *cause) {
    char *out = malloc(bytes);
    MPI_Status status;
    fill(out, bytes, form * size + rank);
    view_in_turn(file, 0, block, MPI_BYTE);
    MPI_Status_set_elements(&status, MPI_BYTE, bytes + 1);
    int code = transfer((struct access){file, form, WRITE, 0, 0, out, bytes, MPI_BYTE}, &status);
    int failures = code != MPI_SUCCESS;
    long count = count_of(&status, MPI_BYTE);
    if (failures) EXPECT_REFUSED(code, class, cause), EXPECT_REFUSED(code, class, NAME);
    if (failures && !is_collective(form)) EXPECT_TRUE(count < bytes);
    EXPECT_TRUE(failures ? count <= bytes : count == bytes);
    MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, WORLD);
    EXPECT_TRUE(failures > 0);
    if (is_collective(form) && block < 100) EXPECT(failures, size);

    FILE *stream = fopen(NAME, "r");
    char *whole = calloc(size, bytes + block);
    long length = fread(whole, 1, (size_t)size * (bytes + block), stream);
    for (long i = 0; i < count; i++) {
        long place = place_in_turn(i, block);
        EXPECT_TRUE(place < length && whole[place] == out[i]);
    }
    fclose(stream), free(whole), free(out);
    MPI_Barrier(WORLD);
    return count;
}

// How many of this rank's bytes lie before byte `limit` of the file.
static inline long bytes_before(long limit, int block, int bytes) {
    long count = 0;
    while (count < bytes && place_in_turn(count, block) < limit) count++;
    return count;
}
