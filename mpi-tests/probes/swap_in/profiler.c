// A profiler with SIZE bytes of static thread-local storage.
#include <stdio.h>

static __thread volatile char room[SIZE] __attribute__((tls_model("initial-exec")));

int PMPI_Get_library_version(char *, int *);

int MPI_Get_library_version(char *text, int *length) {
    room[SIZE - 1] = puts("Profiler");
    return PMPI_Get_library_version(text, length);
}
