// ranks: 1,2
// also: nocma
// Each send mode delivers in its blocking, nonblocking and persistent form, with int and large counts, to a
// peer and to the sender itself.
#include "p2p.h"

enum { STANDARD, BUFFERED, SYNCHRONOUS, READY, MODES };
enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

static int (*const blocking[])(const void *, int, MPI_Datatype, int, int, MPI_Comm) = {
    MPI_Send, MPI_Bsend, MPI_Ssend, MPI_Rsend};
static int (*const blocking_c[])(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm) = {
    MPI_Send_c, MPI_Bsend_c, MPI_Ssend_c, MPI_Rsend_c};
static int (*const requesting[][MODES])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {
    [NONBLOCKING] = {MPI_Isend, MPI_Ibsend, MPI_Issend, MPI_Irsend},
    [PERSISTENT] = {MPI_Send_init, MPI_Bsend_init, MPI_Ssend_init, MPI_Rsend_init}};
static int (*const requesting_c[][MODES])(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm,
                                          MPI_Request *) = {
    [NONBLOCKING] = {MPI_Isend_c, MPI_Ibsend_c, MPI_Issend_c, MPI_Irsend_c},
    [PERSISTENT] = {MPI_Send_init_c, MPI_Bsend_init_c, MPI_Ssend_init_c, MPI_Rsend_init_c}};

static void finish(int form, MPI_Request *request, MPI_Status *status) {
    MPI_Wait(request, status);
    EXPECT(*request != MPI_REQUEST_NULL, form == PERSISTENT);
    if (form == PERSISTENT) MPI_Request_free(request);
}

static void send(int mode, int form, int wide, void *data, int bytes, int peer, int tag) {
    MPI_Request request;
    if (form == BLOCKING) {
        if (wide) blocking_c[mode](data, bytes, MPI_BYTE, peer, tag, WORLD);
        else blocking[mode](data, bytes, MPI_BYTE, peer, tag, WORLD);
        return;
    }
    if (wide) requesting_c[form][mode](data, bytes, MPI_BYTE, peer, tag, WORLD, &request);
    else requesting[form][mode](data, bytes, MPI_BYTE, peer, tag, WORLD, &request);
    if (form == PERSISTENT) MPI_Start(&request);
    finish(form, &request, MPI_STATUS_IGNORE);
}

static void exchange(int mode, int form, int wide, int bytes, int tag) {
    static unsigned char out[LARGE], in[LARGE], space[LARGE + MPI_BSEND_OVERHEAD];
    int peer = size - 1 - rank, space_size;
    void *detached;
    MPI_Request request;
    MPI_Status status;
    if (form == PERSISTENT) {
        if (wide) MPI_Recv_init_c(in, LARGE, MPI_BYTE, peer, tag, WORLD, &request);
        else MPI_Recv_init(in, LARGE, MPI_BYTE, peer, tag, WORLD, &request);
        MPI_Start(&request);
    } else if (wide) MPI_Irecv_c(in, LARGE, MPI_BYTE, peer, tag, WORLD, &request);
    else MPI_Irecv(in, LARGE, MPI_BYTE, peer, tag, WORLD, &request);
    MPI_Barrier(WORLD);

    MPI_Buffer_attach(space, sizeof space);
    fill(out, bytes, 2 * tag + rank);
    send(mode, form, wide, out, bytes, peer, tag);
    memset(out, 0, bytes);
    send(mode, form, wide, out, bytes, MPI_PROC_NULL, tag);
    finish(form, &request, &status);
    EXPECT_STATUS(status, peer, tag, bytes, MPI_BYTE);
    EXPECT_FILLED(in, bytes, 2 * tag + peer);
    MPI_Buffer_detach(&detached, &space_size);
}

int main(void) {
    begin();
    int tag = 0;
    for (int mode = 0; mode < MODES; mode++)
        for (int form = 0; form < FORMS; form++)
            for (int wide = 0; wide < 2; wide++)
                for (int s = wide; s < LENGTH(SIZES); s += 1 + wide) exchange(mode, form, wide, SIZES[s], tag++);
    return end();
}
