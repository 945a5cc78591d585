// Put and get move every size in every kind of epoch and window.
// ranks: 1 3
// also: nocma
#include "rma.h"

enum epoch { FENCE, POST, POST_AND_TEST, EXCLUSIVE, LOCK_ALL, UNCHECKED, EPOCHS };
enum { LARGEST = 300001, OFFSET = 3 };

static void enter(enum epoch epoch, MPI_Win win) {
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    } else if (epoch <= POST_AND_TEST) {
        MPI_Group origin = group_of(PREVIOUS), target = group_of(NEXT);
        MPI_Win_post(origin, 0, win);
        MPI_Win_start(target, 0, win);
        MPI_Group_free(&origin);
        MPI_Group_free(&target);
    } else {
        MPI_Barrier(WORLD);
        if (epoch == LOCK_ALL) MPI_Win_lock_all(0, win);
        else MPI_Win_lock(MPI_LOCK_EXCLUSIVE, NEXT, epoch == UNCHECKED ? MPI_MODE_NOCHECK : 0, win);
    }
}

static void leave(enum epoch epoch, struct window *w) {
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
    } else if (epoch <= POST_AND_TEST) {
        MPI_Win_complete(w->win);
        if (epoch == POST) MPI_Win_wait(w->win);
        for (int ended = epoch == POST; !ended;) MPI_Win_test(w->win, &ended);
    } else {
        if (epoch == LOCK_ALL) MPI_Win_unlock_all(w->win);
        else MPI_Win_unlock(NEXT, w->win);
        meet(w);
    }
}

int main(void) {
    begin();
    static const int sizes[] = {0, 1, 4, 8, 1025, 40000, LARGEST};
    static char sent[LARGEST], got[LARGEST + 1];
    unsigned seed = 0;
    EACH_KIND(kind) {
        struct window w = open_window(kind, OFFSET + LARGEST + 1);
        char *mine = (char *)w.base + OFFSET;
        for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
            for (int i = 0; i < LENGTH(sizes); i++, seed += size) {
                int bytes = sizes[i];
                char after = mine[bytes];
                fill(sent, bytes, seed + rank);
                enter(epoch, w.win);
                MPI_Put(sent, bytes, MPI_BYTE, NEXT, w.start[NEXT] + OFFSET, bytes, MPI_BYTE, w.win);
                MPI_Put(sent, bytes, MPI_BYTE, MPI_PROC_NULL, 0, bytes, MPI_BYTE, w.win);
                leave(epoch, &w);
                EXPECT_FILLED(mine, bytes, seed + PREVIOUS);
                EXPECT(mine[-1], 0);
                EXPECT(mine[bytes], after);

                got[bytes] = 77;
                enter(epoch, w.win);
                MPI_Get(got, bytes, MPI_BYTE, NEXT, w.start[NEXT] + OFFSET, bytes, MPI_BYTE, w.win);
                leave(epoch, &w);
                EXPECT_FILLED(got, bytes, seed + rank);
                EXPECT(got[bytes], 77);
            }
        }
        close_window(&w);
    }
    return end();
}
