// Windows of every kind behind one interface, so that a test can run on each.
#ifndef RMA_H
#define RMA_H

#include "../check.h"

enum kind { CREATED, CREATED_ON_ALLOC_MEM, ALLOCATED, SHARED, DYNAMIC, KINDS };

struct window {
    MPI_Win win;
    enum kind kind;
    void *base;
    // The displacement of each rank's first byte. Displacements count bytes.
    MPI_Aint *start;
};

#define EACH_KIND(kind) for (enum kind kind = 0; kind < KINDS; kind++)
#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)

// A window of zeroed bytes on every rank.
static inline struct window open_window(enum kind kind, MPI_Aint bytes) {
    struct window w = {.kind = kind, .start = calloc(size, sizeof(MPI_Aint))};
    if (kind == CREATED || kind == DYNAMIC) w.base = malloc(bytes);
    if (kind == CREATED_ON_ALLOC_MEM) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &w.base);
    if (kind == ALLOCATED) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &w.base, &w.win);
    } else if (kind == SHARED) {
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, WORLD, &w.base, &w.win);
    } else if (kind == DYNAMIC) {
        MPI_Aint address;
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &w.win);
        MPI_Win_attach(w.win, w.base, bytes);
        MPI_Get_address(w.base, &address);
        MPI_Allgather(&address, 1, MPI_AINT, w.start, 1, MPI_AINT, WORLD);
    } else {
        MPI_Win_create(w.base, bytes, 1, MPI_INFO_NULL, WORLD, &w.win);
    }
    memset(w.base, 0, bytes);
    MPI_Barrier(WORLD);
    return w;
}

static inline void free_window_memory(struct window *w) {
    if (w->kind == CREATED || w->kind == DYNAMIC) free(w->base);
    if (w->kind == CREATED_ON_ALLOC_MEM) MPI_Free_mem(w->base);
    free(w->start);
}

static inline void close_window(struct window *w) {
    EXPECT(MPI_Win_free(&w->win), MPI_SUCCESS);
    EXPECT_TRUE(w->win == MPI_WIN_NULL);
    free_window_memory(w);
}

// Waits for the others, and lets this rank's loads see what they did under locks.
static inline void meet(struct window *w) {
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, w->win);
    MPI_Win_unlock(rank, w->win);
}

static inline MPI_Group group_of(int member) {
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &member, &group);
    MPI_Group_free(&world);
    return group;
}

static inline MPI_Datatype strided(int count, int block, int stride, MPI_Datatype inner) {
    MPI_Datatype type;
    MPI_Type_vector(count, block, stride, inner, &type);
    MPI_Type_commit(&type);
    return type;
}

#endif
