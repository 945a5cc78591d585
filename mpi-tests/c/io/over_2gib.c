// ranks: 2
// halyard: MPICH refuses a count past INT_MAX
// not: openmpi, which has no large-count calls
// One call moves more than 2 GiB, which is more than Linux moves at once. To be quick, the disk keeps only samples.
#include "disk.h"
#include "forms.h"

#include <sys/mman.h>

enum { STEP = 1 << 25, SAMPLES = 70 };
#define BYTES ((MPI_Count)STEP * SAMPLES)

static void round_trip(char *data, enum form form, MPI_Count count, MPI_Datatype type) {
    MPI_Status status;
    MPI_Count counted;
    MPI_File file = scratch();
    struct access a = {file, form, WRITE, count > INT32_MAX, rank * BYTES, data, count, type};
    disk.sampling = STEP;
    for (long i = 0; i < SAMPLES; i++) data[i * STEP] = 1 + rank * SAMPLES + i;
    OK(transfer(a, &status));
    MPI_Get_count_c(&status, type, &counted);
    EXPECT(counted, count);
    if (uses_own_pointer(form)) EXPECT(position_of(file), (rank + 1) * BYTES);
    settle(file);

    for (long i = 0; i < SAMPLES; i++) data[i * STEP] = 0;
    a.direction = READ;
    if (uses_shared_pointer(form)) OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    OK(transfer(a, &status));
    MPI_Get_count_c(&status, type, &counted);
    EXPECT(counted, count);
    for (long i = 0; i < SAMPLES; i++) EXPECT(data[i * STEP], (char)(1 + rank * SAMPLES + i));
    mend_disk();

    FILE *stream = fopen(NAME, "r");
    for (long i = 0; i < size * SAMPLES; i++) fseeko(stream, i * STEP, SEEK_SET), EXPECT(fgetc(stream), 1 + i);
    fclose(stream);
    close_file(&file);
}

int main(void) {
    begin_io();
    char *data = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    EXPECT_TRUE(data != MAP_FAILED);
    madvise(data, BYTES, MADV_NOHUGEPAGE);
    MPI_Datatype step = padded(STEP, MPI_BYTE, STEP);
    round_trip(data, AT, SAMPLES, step);
    enum form forms[] = {OWN, I_AT, AT_ALL, I_OWN_ALL, ORDERED};
    for (int i = 0; i < LENGTH(forms); i++) round_trip(data, forms[i], BYTES, MPI_BYTE);
    MPI_Type_free(&step);
    return end_io();
}
