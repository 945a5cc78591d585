// The point-to-point calls of calls.c. A step is a round trip within each pair, or one shift round the ring.

enum { BURST = 32 };

#define ROUND_TRIP(send, receive) \
    if (rank % 2 == 0) send;      \
    receive;                      \
    if (rank % 2 == 1) send
#define SEND(mode) mode(out, bytes, MPI_BYTE, peer, 0, WORLD)
#define RECEIVE(source, tag) MPI_Recv(in, bytes, MPI_BYTE, source, tag, WORLD, MPI_STATUS_IGNORE)

static void standard(long step) { ROUND_TRIP(SEND(MPI_Send), RECEIVE(peer, 0)); }
static void ssend(long step) { ROUND_TRIP(SEND(MPI_Ssend), RECEIVE(peer, 0)); }
static void bsend(long step) { ROUND_TRIP(SEND(MPI_Bsend), RECEIVE(peer, 0)); }
static void any_source(long step) { ROUND_TRIP(SEND(MPI_Send), RECEIVE(MPI_ANY_SOURCE, MPI_ANY_TAG)); }

static void attach(void) {
    int room = 4 * (bytes + MPI_BSEND_OVERHEAD);
    MPI_Buffer_attach(malloc(room), room);
}

static void detach(void) {
    void *buffer;
    int room;
    MPI_Buffer_detach(&buffer, &room);
    free(buffer);
}

static void receive_probed(void) {
    MPI_Status status;
    int count;
    MPI_Probe(peer, MPI_ANY_TAG, WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    MPI_Recv(in, count, MPI_BYTE, peer, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void receive_matched(void) {
    MPI_Message message;
    MPI_Mprobe(peer, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE);
}

static void receive_testing(void) {
    MPI_Request request;
    MPI_Irecv(in, bytes, MPI_BYTE, peer, 0, WORLD, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void probe(long step) { ROUND_TRIP(SEND(MPI_Send), receive_probed()); }
static void mprobe(long step) { ROUND_TRIP(SEND(MPI_Send), receive_matched()); }
static void test(long step) { ROUND_TRIP(SEND(MPI_Send), receive_testing()); }

static void iprobe(long step) {
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &found, MPI_STATUS_IGNORE);
}

static void shift(int count, MPI_Datatype of) {
    MPI_Sendrecv(out, count, of, right, 0, in, count, of, left, 0, WORLD, MPI_STATUS_IGNORE);
}

static void sendrecv(long step) { shift(bytes, MPI_BYTE); }
static void typed(long step) { shift(1, type); }
static void replace(long step) { MPI_Sendrecv_replace(in, bytes, MPI_BYTE, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE); }
static void self(long step) { MPI_Sendrecv(out, bytes, MPI_BYTE, rank, 0, in, bytes, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE); }

static void halo(long step) {
    MPI_Request requests[4];
    MPI_Irecv(in, bytes, MPI_BYTE, left, 0, WORLD, &requests[0]);
    MPI_Irecv(in + bytes, bytes, MPI_BYTE, right, 1, WORLD, &requests[1]);
    MPI_Isend(out, bytes, MPI_BYTE, right, 0, WORLD, &requests[2]);
    MPI_Isend(out + bytes, bytes, MPI_BYTE, left, 1, WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

// The messages come in the opposite order of their receives.
static void waitany(long step) {
    MPI_Request requests[2 * BURST];
    int part = bytes / BURST, index;
    for (int i = 0; i < BURST; i++) MPI_Irecv(in + i * part, part, MPI_BYTE, left, i, WORLD, &requests[i]);
    for (int i = BURST - 1; i >= 0; i--) MPI_Isend(out + i * part, part, MPI_BYTE, right, i, WORLD, &requests[BURST + i]);
    for (int i = 0; i < 2 * BURST; i++) MPI_Waitany(2 * BURST, requests, &index, MPI_STATUS_IGNORE);
}

static void send_init(void) {
    MPI_Recv_init(in, bytes, MPI_BYTE, left, 0, WORLD, &persistent[0]);
    MPI_Send_init(out, bytes, MPI_BYTE, right, 0, WORLD, &persistent[1]);
}

static void start_both(long step) { MPI_Startall(2, persistent), MPI_Waitall(2, persistent, MPI_STATUSES_IGNORE); }

// Runs of four doubles, with as many between them.
static void vector_type(void) {
    MPI_Type_vector(bytes / 32, 4, 8, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
}

// Runs of one to three doubles.
static void indexed_type(void) {
    int runs = bytes / 16, *lengths = malloc(runs * sizeof(int)), *starts = malloc(runs * sizeof(int));
    for (int i = 0; i < runs; i++) lengths[i] = 1 + i * i % 7 % 3, starts[i] = 4 * i;
    MPI_Type_indexed(runs, lengths, starts, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    free(lengths), free(starts);
}

// An array of { double[3]; int; } with its padding.
static void struct_type(void) {
    MPI_Datatype one;
    MPI_Type_create_struct(2, (int[]){3, 1}, (MPI_Aint[]){0, 24}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &one);
    MPI_Type_contiguous(bytes / 28, one, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&one);
}

static void pack(long step) {
    int written = 0, read = 0;
    MPI_Pack(out, 1, type, in, bytes, &written, WORLD);
    MPI_Unpack(in, bytes, &read, out, 1, type, WORLD);
}

static const Call MESSAGES[] = {
    {"send", standard},
    {"ssend", ssend},
    {"bsend", bsend, attach, detach},
    {"any-source", any_source},
    {"probe", probe},
    {"mprobe", mprobe},
    {"test", test},
    {"iprobe", iprobe},
    {"sendrecv", sendrecv},
    {"replace", replace},
    {"self", self},
    {"halo", halo},
    {"waitany", waitany},
    {"send-init", start_both, send_init},
    {"vector", typed, vector_type},
    {"indexed", typed, indexed_type},
    {"struct", typed, struct_type},
    {"pack", pack, vector_type},
    {NULL},
};
