// An access outside the window or an epoch, or with a bad argument, raises its error and touches nothing.
// ranks: 2
// halyard: other libraries miss some of these
#include "rma.h"

enum { INTS = 16 };
static int data[2 * INTS] = {1, 2, 3, 4}, result[2 * INTS];

static void expect_all(MPI_Win win, int target, MPI_Aint at, int class) {
    MPI_Request request;
    EXPECT_CLASS(MPI_Put(data, 1, MPI_INT, target, at, 1, MPI_INT, win), class);
    EXPECT_CLASS(MPI_Get(result, 1, MPI_INT, target, at, 1, MPI_INT, win), class);
    EXPECT_CLASS(MPI_Rput(data, 1, MPI_INT, target, at, 1, MPI_INT, win, &request), class);
    EXPECT_CLASS(MPI_Accumulate(data, 1, MPI_INT, target, at, 1, MPI_INT, MPI_SUM, win), class);
    EXPECT_CLASS(MPI_Get_accumulate(data, 1, MPI_INT, result, 1, MPI_INT, target, at, 1, MPI_INT, MPI_SUM, win), class);
    EXPECT_CLASS(MPI_Fetch_and_op(data, result, MPI_INT, target, at, MPI_SUM, win), class);
    EXPECT_CLASS(MPI_Compare_and_swap(data, result, result + 1, MPI_INT, target, at, win), class);
}

static void add_nothing(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count, (void)type;
    fail();
}

static void arguments(MPI_Win win, MPI_Aint at) {
    MPI_Datatype too_wide = strided(2, 1, INTS, MPI_INT), backwards = strided(2, 1, -1, MPI_INT), fresh;
    MPI_Op own;
    MPI_Type_contiguous(2, MPI_INT, &fresh);
    MPI_Op_create(add_nothing, 1, &own);
    MPI_Win_lock_all(0, win);
    expect_all(win, NEXT, at + INTS * sizeof(int) - 3, MPI_ERR_RMA_RANGE);
    expect_all(win, NEXT, INT64_MAX - 1, MPI_ERR_RMA_RANGE);
    expect_all(win, NEXT, -1, MPI_ERR_DISP);
    expect_all(win, size, at, MPI_ERR_RANK);
    expect_all(win, -77, at, MPI_ERR_RANK);
    EXPECT_CLASS(MPI_Put(data, INTS + 1, MPI_INT, NEXT, at, INTS + 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(MPI_Put(data, 2, MPI_INT, NEXT, at, 1, too_wide, win), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(MPI_Put(data, 2, MPI_INT, NEXT, at, 1, backwards, win), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(MPI_Put(data, 2, MPI_INT, NEXT, at, INT32_MAX, too_wide, win), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(MPI_Put(data, 2, MPI_INT, NEXT, at, 1, MPI_INT, win), MPI_ERR_TYPE);
    EXPECT_CLASS(MPI_Get(result, 1, MPI_INT, NEXT, at, 2, MPI_INT, win), MPI_ERR_TYPE);
    EXPECT_CLASS(MPI_Put(data, 2, MPI_INT, NEXT, at, 1, fresh, win), MPI_ERR_TYPE);
    EXPECT_CLASS(MPI_Put(data, -1, MPI_INT, NEXT, at, 1, MPI_INT, win), MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Put(NULL, 1, MPI_INT, NEXT, at, 1, MPI_INT, win), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Fetch_and_op(NULL, result, MPI_INT, NEXT, at, MPI_SUM, win), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Fetch_and_op(data, NULL, MPI_INT, NEXT, at, MPI_SUM, win), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Fetch_and_op(data, result, backwards, NEXT, at, MPI_SUM, win), MPI_ERR_TYPE);
    EXPECT_CLASS(MPI_Compare_and_swap(data, data, result, MPI_FLOAT, NEXT, at, win), MPI_ERR_TYPE);
    EXPECT_CLASS(MPI_Accumulate(data, 1, MPI_INT, NEXT, at, 1, MPI_INT, own, win), MPI_ERR_OP);
    EXPECT_CLASS(MPI_Accumulate(data, 1, MPI_INT, NEXT, at, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP);
    EXPECT_CLASS(MPI_Accumulate(data, 1, MPI_FLOAT, NEXT, at, 1, MPI_FLOAT, MPI_BXOR, win), MPI_ERR_OP);
    EXPECT_CLASS(MPI_Accumulate(data, 2, MPI_INT, NEXT, at, 1, MPI_DOUBLE, MPI_SUM, win), MPI_ERR_TYPE);
    MPI_Win_unlock_all(win);
    EXPECT_CLASS(MPI_Win_lock(-5, NEXT, 0, win), MPI_ERR_LOCKTYPE);
    EXPECT_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK);
    EXPECT_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, NEXT, MPI_MODE_NOPUT, win), MPI_ERR_ASSERT);
    EXPECT_CLASS(MPI_Win_fence(-1, win), MPI_ERR_ASSERT);
    MPI_Type_free(&too_wide);
    MPI_Type_free(&backwards);
    MPI_Type_free(&fresh);
    MPI_Op_free(&own);
}

#define EXPECT_SYNC(call) EXPECT_CLASS(call, MPI_ERR_RMA_SYNC)

static void epochs(struct window *w) {
    MPI_Win win = w->win;
    MPI_Group myself = group_of(rank);
    MPI_Aint at = w->start[NEXT];
    int flag, zero;
    expect_all(win, NEXT, at, MPI_ERR_RMA_SYNC);
    EXPECT_SYNC(MPI_Win_unlock(NEXT, win));
    EXPECT_SYNC(MPI_Win_unlock_all(win));
    EXPECT_SYNC(MPI_Win_flush(NEXT, win));
    EXPECT_SYNC(MPI_Win_flush_local(NEXT, win));
    EXPECT_SYNC(MPI_Win_flush_all(win));
    EXPECT_SYNC(MPI_Win_flush_local_all(win));
    EXPECT_SYNC(MPI_Win_complete(win));
    EXPECT_SYNC(MPI_Win_wait(win));
    EXPECT_SYNC(MPI_Win_test(win, &flag));

    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    expect_all(win, NEXT, at, MPI_ERR_RMA_SYNC);
    EXPECT_SYNC(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
    EXPECT_SYNC(MPI_Win_lock_all(0, win));
    EXPECT_SYNC(MPI_Win_start(myself, 0, win));
    EXPECT_SYNC(MPI_Win_fence(0, win));
    EXPECT_SYNC(MPI_Win_free(&win));
    MPI_Win_unlock(rank, win);

    MPI_Win_lock_all(0, win);
    EXPECT_SYNC(MPI_Win_unlock(NEXT, win));
    EXPECT_SYNC(MPI_Win_lock(MPI_LOCK_SHARED, NEXT, 0, win));
    MPI_Win_unlock_all(win);

    MPI_Win_post(myself, 0, win);
    MPI_Win_start(myself, 0, win);
    expect_all(win, NEXT, at, MPI_ERR_RMA_SYNC);
    EXPECT_SYNC(MPI_Win_post(myself, 0, win));
    EXPECT_SYNC(MPI_Win_start(myself, 0, win));
    EXPECT_SYNC(MPI_Win_lock(MPI_LOCK_SHARED, NEXT, 0, win));
    MPI_Win_complete(win);
    EXPECT_SYNC(MPI_Win_free(&win));
    MPI_Win_wait(win);

    MPI_Win_fence(0, win);
    MPI_Get(&zero, 1, MPI_INT, NEXT, at, 1, MPI_INT, win);
    EXPECT_SYNC(MPI_Win_lock(MPI_LOCK_SHARED, NEXT, 0, win));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    expect_all(win, NEXT, at, MPI_ERR_RMA_SYNC);
    MPI_Group_free(&myself);
}

static void creation(void) {
    MPI_Win win;
    void *base;
    EXPECT_CLASS(MPI_Win_create(data, -1, 1, MPI_INFO_NULL, WORLD, &win), MPI_ERR_SIZE);
    EXPECT_CLASS(MPI_Win_create(data, 4, 0, MPI_INFO_NULL, WORLD, &win), MPI_ERR_DISP);
    EXPECT_CLASS(MPI_Win_create(NULL, 4, 1, MPI_INFO_NULL, WORLD, &win), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Win_allocate(rank == 1 ? INT64_MAX : 8, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_ERR_NO_MEM);
    EXPECT_CLASS(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);
    EXPECT_CLASS(MPI_Alloc_mem((MPI_Aint)1 << 46, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
    EXPECT_CLASS(MPI_Free_mem(data), MPI_ERR_BASE);
}

int main(void) {
    begin();
    return_errors();
    creation();
    EACH_KIND(kind) {
        struct window w = open_window(kind, INTS * sizeof(int));
        MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
        arguments(w.win, w.start[NEXT]);
        epochs(&w);
        if (kind != DYNAMIC) EXPECT_CLASS(MPI_Win_attach(w.win, data, 4), MPI_ERR_RMA_FLAVOR);
        meet(&w);
        for (int i = 0; i < INTS; i++) EXPECT(((int *)w.base)[i] | result[i], 0);
        close_window(&w);
    }
    return end();
}
