// ranks: 1,3
// also: nocma
// Every form of send-receive shifts data round a ring, or along a line with open ends, without deadlock.
#include "p2p.h"

enum { BLOCKING, BLOCKING_C, IMMEDIATE, IMMEDIATE_C, FORMS };
static unsigned char out[LARGE], in[LARGE];

static void separate(int form, int bytes, int to, int from, MPI_Status *status) {
    MPI_Request request;
    int any = MPI_ANY_TAG;
    if (form == BLOCKING) MPI_Sendrecv(out, bytes, MPI_BYTE, to, rank, in, LARGE, MPI_BYTE, from, any, WORLD, status);
    if (form == BLOCKING_C) MPI_Sendrecv_c(out, bytes, MPI_BYTE, to, rank, in, LARGE, MPI_BYTE, from, any, WORLD, status);
    if (form == IMMEDIATE) MPI_Isendrecv(out, bytes, MPI_BYTE, to, rank, in, LARGE, MPI_BYTE, from, any, WORLD, &request);
    if (form == IMMEDIATE_C)
        MPI_Isendrecv_c(out, bytes, MPI_BYTE, to, rank, in, LARGE, MPI_BYTE, from, any, WORLD, &request);
    if (form >= IMMEDIATE) MPI_Wait(&request, status);
}

static void replacing(int form, int count, MPI_Datatype type, int to, int from, MPI_Status *status) {
    MPI_Request request;
    int any = MPI_ANY_TAG;
    if (form == BLOCKING) MPI_Sendrecv_replace(in, count, type, to, rank, from, any, WORLD, status);
    if (form == BLOCKING_C) MPI_Sendrecv_replace_c(in, count, type, to, rank, from, any, WORLD, status);
    if (form == IMMEDIATE) MPI_Isendrecv_replace(in, count, type, to, rank, from, any, WORLD, &request);
    if (form == IMMEDIATE_C) MPI_Isendrecv_replace_c(in, count, type, to, rank, from, any, WORLD, &request);
    if (form >= IMMEDIATE) MPI_Wait(&request, status);
}

static void shift(int form, int replace, int bytes, int to, int from) {
    MPI_Status status;
    memset(&status, 0x11, sizeof status);
    fill(out, bytes, rank + form);
    fill(in, bytes, rank + form);
    if (replace) replacing(form, bytes, MPI_BYTE, to, from, &status);
    else separate(form, bytes, to, from, &status);
    if (from == MPI_PROC_NULL) EXPECT_STATUS(status, from, MPI_ANY_TAG, 0, MPI_BYTE);
    else EXPECT_STATUS(status, from, from, bytes, MPI_BYTE);
    EXPECT_FILLED(in, bytes, (from == MPI_PROC_NULL ? rank : from) + form);
}

static void replacing_leaves_the_gaps_of_a_type(int form, int to, int from) {
    enum { ITEMS = 40000 };
    MPI_Datatype evens;
    MPI_Type_vector(ITEMS, 1, 2, MPI_BYTE, &evens);
    MPI_Type_commit(&evens);
    fill(in, 2 * ITEMS, rank);
    replacing(form, 1, evens, to, from, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * ITEMS; i++) EXPECT(in[i], filler(i, i % 2 ? rank : from));
    MPI_Type_free(&evens);
}

int main(void) {
    begin();
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int form = 0; form < FORMS; form++) {
        replacing_leaves_the_gaps_of_a_type(form, next, previous);
        for (int replace = 0; replace < 2; replace++)
            for (int s = 0; s < LENGTH(SIZES); s++) {
                shift(form, replace, SIZES[s], next, previous);
                if (s % 2) shift(form, replace, SIZES[s], next ? next : MPI_PROC_NULL, rank ? previous : MPI_PROC_NULL);
            }
    }
    return end();
}
