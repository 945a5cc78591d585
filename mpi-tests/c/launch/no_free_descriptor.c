// A program that has used up its descriptors still reaches its neighbours, and its children get their own memory.
// ranks: 3
// only: shm
#include "workout.h"

#include <sys/resource.h>
#include <sys/wait.h>

enum { BYTES = 32 << 20 };

static void child_has_a_snapshot(void) {
    volatile char *memory;
    int status;
    MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &memory);
    memset((char *)memory, 1, BYTES);
    pid_t child = fork();
    if (child == 0) _exit(memory[BYTES - 1]);
    memory[BYTES - 1] = 2;
    EXPECT(waitpid(child, &status, 0), child);
    EXPECT(WEXITSTATUS(status), 1);
    MPI_Free_mem((char *)memory);
}

int main(void) {
    begin();
    EXPECT(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}), 0);
    while (dup(STDERR_FILENO) >= 0) {}
    EXPECT(work_out(), size);
    child_has_a_snapshot();
    return end();
}
