// The atomic operations give the right values, in the order of their calls.
// ranks: 1 2
// also: nocma
#include "rma.h"

#define CHECK_TYPE(type, datatype)                                                  \
    do {                                                                            \
        type five = 5, three = 3, nine = 9, old[4];                                 \
        MPI_Accumulate(&five, 1, datatype, NEXT, at, 1, datatype, MPI_REPLACE, win); \
        MPI_Fetch_and_op(&three, &old[0], datatype, NEXT, at, MPI_PROD, win);       \
        MPI_Fetch_and_op(&three, &old[1], datatype, NEXT, at, MPI_SUM, win);        \
        MPI_Fetch_and_op(&nine, &old[2], datatype, NEXT, at, MPI_MIN, win);         \
        MPI_Fetch_and_op(NULL, &old[3], datatype, NEXT, at, MPI_NO_OP, win);        \
        MPI_Win_flush(NEXT, win);                                                   \
        EXPECT_TRUE(old[0] == 5 && old[1] == 15 && old[2] == 18 && old[3] == 9);    \
    } while (0)

#define CHECK_INTEGER(type, datatype)                                               \
    do {                                                                            \
        CHECK_TYPE(type, datatype);                                                 \
        type eight = 8, nine = 9, low = -2, old[3];                                 \
        MPI_Compare_and_swap(&low, &eight, &old[0], datatype, NEXT, at, win);       \
        MPI_Compare_and_swap(&low, &nine, &old[1], datatype, NEXT, at, win);        \
        MPI_Fetch_and_op(&nine, &old[2], datatype, NEXT, at, MPI_REPLACE, win);     \
        MPI_Win_flush_local(NEXT, win);                                             \
        EXPECT_TRUE(old[0] == 9 && old[1] == 9 && old[2] == low);                   \
    } while (0)

static void single_values(MPI_Win win, MPI_Aint at) {
    CHECK_INTEGER(signed char, MPI_SIGNED_CHAR);
    CHECK_INTEGER(short, MPI_SHORT);
    CHECK_INTEGER(unsigned, MPI_UNSIGNED);
    CHECK_INTEGER(long long, MPI_LONG_LONG);
    CHECK_TYPE(float, MPI_FLOAT);
    CHECK_TYPE(double, MPI_DOUBLE);
    CHECK_TYPE(long double, MPI_LONG_DOUBLE);
}

static void arrays(MPI_Win win, MPI_Aint at, int count) {
    long *values = malloc(count * sizeof(long)), *old = malloc(count * sizeof(long));
    MPI_Request requests[3];
    for (int i = 0; i < count; i++) values[i] = i + 1;
    MPI_Raccumulate(values, count, MPI_LONG, NEXT, at, count, MPI_LONG, MPI_REPLACE, win, &requests[0]);
    MPI_Raccumulate(values, count, MPI_LONG, NEXT, at, count, MPI_LONG, MPI_SUM, win, &requests[1]);
    MPI_Rget_accumulate(values, count, MPI_LONG, old, count, MPI_LONG, NEXT, at, count, MPI_LONG, MPI_REPLACE, win,
                        &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++) EXPECT(old[i], 2 * (i + 1));
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, old, count, MPI_LONG, NEXT, at, count, MPI_LONG, MPI_NO_OP, win);
    MPI_Win_flush_local_all(win);
    for (int i = 0; i < count; i++) EXPECT(old[i], i + 1);
    free(values);
    free(old);
}

static void requests(MPI_Win win, MPI_Aint at, int bytes) {
    char *data = malloc(bytes);
    MPI_Request request;
    fill(data, bytes, bytes);
    MPI_Rput(data, bytes, MPI_BYTE, NEXT, at, bytes, MPI_BYTE, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    memset(data, 0, bytes);
    MPI_Win_flush_all(win);
    MPI_Rget(data, bytes, MPI_BYTE, NEXT, at, bytes, MPI_BYTE, win, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    EXPECT_FILLED(data, bytes, bytes);
    MPI_Rget(data, bytes, MPI_BYTE, MPI_PROC_NULL, 0, bytes, MPI_BYTE, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(data);
}

int main(void) {
    begin();
    static const int counts[] = {1, 5, 3000, 150000};
    EACH_KIND(kind) {
        struct window w = open_window(kind, 150000 * sizeof(long));
        MPI_Win_lock(MPI_LOCK_SHARED, NEXT, 0, w.win);
        single_values(w.win, w.start[NEXT] + 32);
        for (int i = 0; i < LENGTH(counts); i++) {
            arrays(w.win, w.start[NEXT], counts[i]);
            MPI_Win_flush(NEXT, w.win);
            requests(w.win, w.start[NEXT], counts[i] * sizeof(long));
        }
        MPI_Win_unlock(NEXT, w.win);
        close_window(&w);
    }
    return end();
}
