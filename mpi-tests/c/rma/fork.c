// A forked child gets a copy of the memory from MPI_Alloc_mem and MPI_Win_allocate, as it does of malloc's.
// ranks: 2
// only: shm tcp abi
// cflags: -pthread
#include "rma.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { BYTES = 1 << 20 };

static char *handlers_memory;

static void prepare(void) {
    if (handlers_memory) handlers_memory[0] = 'p';
}

static void in_child(void) {
    if (handlers_memory) handlers_memory[1] = 'c';
}

static int status_of(pid_t child) {
    int status;
    EXPECT(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static void child_has_a_snapshot(enum kind kind) {
    static char data[BYTES];
    struct window w = open_window(kind, BYTES);
    char *memory = w.base, byte;
    int gate[2];
    fill(data, BYTES, 1);
    MPI_Win_fence(0, w.win);
    MPI_Put(data, BYTES, MPI_BYTE, NEXT, w.start[NEXT], BYTES, MPI_BYTE, w.win);
    MPI_Win_fence(0, w.win);
    EXPECT(pipe(gate), 0);
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        int is_whole = read(gate[0], &byte, 1) == 0 && memcmp(memory, data, BYTES) == 0;
        memset(memory, 0, BYTES);
        if (kind == CREATED_ON_ALLOC_MEM) MPI_Free_mem(memory);
        _exit(is_whole);
    }
    fill(memory, BYTES, 2);
    close(gate[1]), close(gate[0]);
    EXPECT(status_of(child), kind != SHARED);
    if (kind == SHARED) EXPECT(memory[BYTES - 1], 0);
    else EXPECT_FILLED(memory, BYTES, 2);
    // The neighbour still reaches it.
    fill(memory, BYTES, 3);
    MPI_Win_fence(0, w.win);
    MPI_Get(data, BYTES, MPI_BYTE, NEXT, w.start[NEXT], BYTES, MPI_BYTE, w.win);
    MPI_Win_fence(0, w.win);
    EXPECT_FILLED(data, BYTES, 3);
    close_window(&w);
}

static void programs_handlers_see_private_memory(void) {
    MPI_Alloc_mem(2, MPI_INFO_NULL, &handlers_memory);
    memset(handlers_memory, 0, 2);
    pid_t child = fork();
    if (child == 0) _exit(memcmp(handlers_memory, "pc", 2) == 0);
    EXPECT(status_of(child), 1);
    EXPECT(handlers_memory[1], 0);
    MPI_Free_mem(handlers_memory);
    handlers_memory = NULL;
}

static void pages_keep_their_state(void) {
    long page = sysconf(_SC_PAGESIZE), bytes = 64 << 20;
    volatile char *pages;
    char *block;
    unsigned char is_resident;
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block);
    pages = block + -(uintptr_t)block % page;
    pages[0] = 5, pages[page] = 6;
    mprotect((char *)pages, page, PROT_NONE);
    mprotect((char *)pages + page, page, PROT_READ);
    for (int step = 0; step < 3; step++) {
        pid_t child = fork();
        if (child == 0) {
            signal(SIGSEGV, _exit);
            if (step == 0) _exit(pages[0]);
            if (step == 1) pages[page] = 0;
            mprotect((char *)pages, page, PROT_READ);
            _exit(10 * pages[0] + pages[page] + pages[bytes / 2]);
        }
        EXPECT(status_of(child), step < 2 ? SIGSEGV : 56);
    }
    EXPECT(mincore((char *)pages + bytes / 2, page, &is_resident), 0);
    EXPECT(is_resident & 1, 0);
    // As with free, a large block may go back protected.
    MPI_Free_mem(block);
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block);
    memset(block, 1, 3 * page);
    MPI_Free_mem(block);
}

static void *stay_in_mpi(void *unused) {
    for (int is_over = 0; !is_over;) {
        void *block;
        MPI_Alloc_mem(100, MPI_INFO_NULL, &block);
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &is_over, MPI_STATUS_IGNORE);
        MPI_Free_mem(block);
    }
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return unused;
}

// The children free enough to give pages back.
static void children_free_beside_a_thread(void) {
    pthread_t thread;
    char *blocks[2];
    MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &blocks[0]);
    MPI_Alloc_mem(80 * BYTES, MPI_INFO_NULL, &blocks[1]);
    for (int i = 0; i < 2; i++) fill(blocks[i], BYTES, i);
    pthread_create(&thread, NULL, stay_in_mpi, NULL);
    for (int round = 0; round < 20; round++) {
        pid_t child = fork();
        if (child == 0) exit(MPI_Free_mem(blocks[0]) || MPI_Free_mem(blocks[1]));
        EXPECT(status_of(child), 0);
    }
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    pthread_join(thread, NULL);
    for (int i = 0; i < 2; i++) EXPECT_FILLED(blocks[i], BYTES, i), MPI_Free_mem(blocks[i]);
}

int main(void) {
    pthread_atfork(prepare, NULL, in_child);
    begin_threads();
    EACH_KIND(kind) child_has_a_snapshot(kind);
    programs_handlers_see_private_memory();
    pages_keep_their_state();
    children_free_beside_a_thread();
    return end();
}
