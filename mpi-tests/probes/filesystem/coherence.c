// usage: coherence [coarse | CASE]
// Ranks see each other's writes when the MPI standard says that they must, whatever their hosts have cached.
// So each case first reads, or looks for, what another rank then changes. Rank 0 names each case as it begins.
// With `coarse` the server's timestamps count whole seconds, which leaves out the cases that need a folder's.
#include "files.h"

enum { BYTES = 3 * 4096 + 100, MOST = 4 * BYTES };
enum way { INDEPENDENT, COLLECTIVE, NONBLOCKING };

static unsigned char in[MOST], out[MOST];
// The name of the case, and of its file.
static const char *name;
static MPI_Info hints;

static MPI_File open_file(MPI_Comm comm, int mode) {
    MPI_File file;
    OK(MPI_File_open(comm, name, mode, hints, &file));
    return file;
}

static void close_file(MPI_File file) { OK(MPI_File_close(&file)); }

static void write_filled(MPI_File file, int bytes, unsigned seed) {
    fill(out, bytes, seed);
    OK(MPI_File_write_at(file, 0, out, bytes, MPI_BYTE, MPI_STATUS_IGNORE));
}

// Reads a whole file of this size into `in`. It reads before it asks for the size, which could refresh a cache.
#define READ_WHOLE(file, bytes) read_whole(file, bytes, __LINE__)
static void read_whole(MPI_File file, int bytes, int line) {
    MPI_Status status;
    MPI_Offset length;
    OK(MPI_File_read_at(file, 0, in, MOST, MPI_BYTE, &status));
    expect(bytes_of(&status), bytes, "the count read", line);
    OK(MPI_File_get_size(file, &length));
    expect(length, bytes, "the file's size", line);
}
#define EXPECT_HOLDS(file, bytes, seed) (READ_WHOLE(file, bytes), EXPECT_FILLED(in, bytes, seed))

static void make_file(int maker, int bytes, unsigned seed) {
    MPI_Barrier(WORLD);
    if (rank == maker) {
        MPI_File file = open_file(SELF, CREATE);
        write_filled(file, bytes, seed);
        close_file(file);
    }
    MPI_Barrier(WORLD);
}

static void delete_file(int deleter) {
    MPI_Barrier(WORLD);
    if (rank == deleter) OK(MPI_File_delete(name, MPI_INFO_NULL));
    MPI_Barrier(WORLD);
}

#define EXPECT_ON_OPENING(comm, bytes, seed) expect_on_opening(comm, bytes, seed, __LINE__)
static void expect_on_opening(MPI_Comm comm, int bytes, unsigned seed, int line) {
    MPI_File file = open_file(comm, MPI_MODE_RDONLY);
    read_whole(file, bytes, line);
    expect_filled(in, bytes, seed, line);
    close_file(file);
}

static void expect_absent(MPI_Comm comm) {
    MPI_File file;
    EXPECT_CLASS(MPI_File_open(comm, name, MPI_MODE_RDONLY, hints, &file), MPI_ERR_NO_SUCH_FILE);
    MPI_Barrier(WORLD);
}

// Runs of `run` bytes are dealt to `lanes` lanes in turn. Each rank writes the lane that has its number.
static void write_lane(MPI_File file, enum way way, int run, int lanes, unsigned seed) {
    MPI_Request request;
    MPI_Status status;
    int count = 0;
    for (int i = 0; i < BYTES; i++)
        if (i / run % lanes == rank) out[count++] = filler(i, seed);
    view_runs(file, rank * run, run, lanes * run);
    if (way == INDEPENDENT) OK(MPI_File_write(file, out, count, MPI_BYTE, &status));
    if (way == COLLECTIVE) OK(MPI_File_write_all(file, out, count, MPI_BYTE, &status));
    if (way == NONBLOCKING) {
        OK(MPI_File_iwrite_all(file, out, count, MPI_BYTE, &request));
        OK(MPI_Wait(&request, &status));
    }
    EXPECT(bytes_of(&status), count);
    view_all(file);
}

static void interleave(enum way way) {
    // The last gives each rank one run, which ends within a page.
    int runs[] = {250, BYTES / size + 1};
    for (int i = 0; i < LENGTH(runs); i++)
        for (int lanes = size; lanes <= size + 1; lanes++) {
            MPI_File file = open_file(WORLD, SCRATCH);
            if (rank == 0) write_filled(file, BYTES, 1);
            settle(file);
            EXPECT_HOLDS(file, BYTES, 1);
            // No sync here, which would empty the caches. Nobody may write until all have read.
            MPI_Barrier(WORLD);
            write_lane(file, way, runs[i], lanes, 2);
            settle(file);
            READ_WHOLE(file, BYTES);
            for (int at = 0; at < BYTES; at++) EXPECT(in[at], filler(at, at / runs[i] % lanes < size ? 2 : 1));

            int count = 0;
            view_runs(file, rank * runs[i], runs[i], size * runs[i]);
            for (int at = 0; at < BYTES; at++)
                if (at / runs[i] % size == rank) out[count++] = in[at];
            memset(in, 0, count);
            OK((way == INDEPENDENT ? MPI_File_read : MPI_File_read_all)(file, in, count, MPI_BYTE, MPI_STATUS_IGNORE));
            EXPECT(memcmp(in, out, count), 0);
            close_file(file);
        }
}
static void independent(void) { interleave(INDEPENDENT); }
static void collective(void) { interleave(COLLECTIVE); }
static void nonblocking(void) { interleave(NONBLOCKING); }

static void separate_opens(void) {
    make_file(0, BYTES, 1);
    MPI_File file = open_file(SELF, MPI_MODE_RDWR);
    EXPECT_HOLDS(file, BYTES, 1);
    MPI_Barrier(WORLD);
    write_lane(file, INDEPENDENT, 250, size, 2);
    settle(file);
    EXPECT_HOLDS(file, BYTES, 2);
    MPI_Barrier(WORLD);
    write_lane(file, INDEPENDENT, 500, size, 3);
    close_file(file);
    MPI_Barrier(WORLD);
    EXPECT_ON_OPENING(WORLD, BYTES, 3);
    delete_file(0);
}

// Each rank in turn rewrites the file: once at the same length, and once longer.
static void see_after_sync(MPI_File writer, MPI_File reader) {
    for (int turn = 0; turn < 2 * size; turn++) {
        int bytes = BYTES + turn / 2 * 1000;
        MPI_Offset end;
        if (rank == turn % size) write_filled(writer, bytes, turn);
        OK(MPI_File_sync(writer));
        MPI_Barrier(WORLD);
        OK(MPI_File_sync(reader));
        EXPECT_HOLDS(reader, bytes, turn);
        OK(MPI_File_seek(reader, 0, MPI_SEEK_END));
        OK(MPI_File_get_position(reader, &end));
        EXPECT(end, bytes);
        MPI_Barrier(WORLD);
    }
}

static void sync_one_handle(void) {
    MPI_File file = open_file(WORLD, SCRATCH);
    see_after_sync(file, file);
    close_file(file);
}

static void sync_two_handles(void) {
    MPI_File writer = open_file(WORLD, SCRATCH), reader = open_file(WORLD, MPI_MODE_RDONLY);
    see_after_sync(writer, reader);
    close_file(reader);
    close_file(writer);
}

static void close_and_open(void) {
    for (int turn = 0; turn < 2 * size; turn++) {
        int bytes = BYTES + turn / 2 * 1000;
        MPI_Offset end;
        make_file(turn % size, bytes, turn);
        EXPECT_ON_OPENING(turn < size ? WORLD : SELF, bytes, turn);
        MPI_File file = open_file(WORLD, MPI_MODE_RDONLY | MPI_MODE_APPEND);
        OK(MPI_File_get_position(file, &end));
        EXPECT(end, bytes);
        close_file(file);
    }
    delete_file(0);
}

// A client that has a file open for writing takes any change to it for its own.
static void open_beside_a_writer(void) {
    MPI_File idle = open_file(WORLD, SCRATCH);
    for (int maker = 0; maker < size; maker++) {
        make_file(maker, BYTES, maker);
        EXPECT_ON_OPENING(SELF, BYTES, maker);
    }
    close_file(idle);
}

static void short_read(void) {
    for (int bytes = 4097; bytes <= 4100; bytes++) {
        MPI_File file = open_file(WORLD, SCRATCH);
        if (rank == 0) write_filled(file, bytes, 1);
        settle(file);
        memset(in, 0xee, MOST);
        EXPECT_HOLDS(file, bytes, 1);
        for (int at = bytes; at < MOST; at++) EXPECT(in[at], 0xee);
        close_file(file);
    }
}

// Where the server cannot preallocate, the C library writes zeros, which must land on no data.
static void resize(void) {
    MPI_File file = open_file(WORLD, SCRATCH);
    READ_WHOLE(file, 0);
    for (int writer = 0; writer < size; writer++) {
        MPI_Barrier(WORLD);
        if (rank == writer) write_filled(file, BYTES, writer);
        settle(file);
        OK(MPI_File_preallocate(file, 2 * BYTES));
        settle(file);
        READ_WHOLE(file, 2 * BYTES);
        EXPECT_FILLED(in, BYTES, writer);
        MPI_Barrier(WORLD);
        OK(MPI_File_set_size(file, 0));
        // The standard asks for no sync between a change of size and the question.
        MPI_Offset length;
        OK(MPI_File_get_size(file, &length));
        EXPECT(length, 0);
        settle(file);
    }
    close_file(file);
}

static void preallocate_write_only(void) {
    make_file(size - 1, BYTES, 1);
    MPI_File file = open_file(WORLD, MPI_MODE_WRONLY);
    OK(MPI_File_preallocate(file, 2 * BYTES));
    close_file(file);
    MPI_Barrier(WORLD);
    file = open_file(WORLD, MPI_MODE_RDONLY);
    READ_WHOLE(file, 2 * BYTES);
    EXPECT_FILLED(in, BYTES, 1);
    close_file(file);
    delete_file(0);
}

static void create_together(void) {
    for (int turn = 0; turn < 4; turn++) {
        expect_absent(SELF);
        MPI_File file = open_file(WORLD, CREATE | (turn % 2 ? MPI_MODE_EXCL : 0));
        if (rank == size - 1) write_filled(file, BYTES, turn);
        settle(file);
        EXPECT_HOLDS(file, BYTES, turn);
        close_file(file);
        delete_file(size - 1);
    }
}

static void create_alone(void) {
    for (int turn = 0; turn < 2 * size; turn++) {
        let_the_clock_tick();
        expect_absent(SELF);
        make_file(turn % size, 100, turn);
        EXPECT_ON_OPENING(turn < size ? WORLD : SELF, 100, turn);
        delete_file(turn % size);
    }
}

static void delete_anothers(void) {
    for (int maker = 0; maker < size; maker++) {
        let_the_clock_tick();
        expect_absent(SELF);
        make_file(maker, 100, 1);
        delete_file((maker + 1) % size);
    }
    expect_absent(WORLD);
}

// As a program that keeps its last checkpoint does. The name must not lead any host to the old file.
static void replace(void) {
    make_file(0, 100, size);
    EXPECT_ON_OPENING(SELF, 100, size);
    for (int mover = 0; mover < size; mover++) {
        let_the_clock_tick();
        if (rank == mover) EXPECT(rename(name, "previous"), 0);
        MPI_Barrier(WORLD);
        MPI_File file = open_file(WORLD, CREATE | (mover % 2 ? MPI_MODE_EXCL : 0));
        READ_WHOLE(file, 0);
        MPI_Barrier(WORLD);
        write_lane(file, INDEPENDENT, 500, size, mover);
        close_file(file);
        MPI_Barrier(WORLD);
        EXPECT_ON_OPENING(SELF, BYTES, mover);
        MPI_Barrier(WORLD);
        if (rank == mover) EXPECT(unlink("previous"), 0);
    }
    delete_file(0);
}

static void delete_on_close(void) {
    for (int late = 0; late < size; late++) {
        MPI_File file = open_file(WORLD, SCRATCH | MPI_MODE_EXCL);
        // The file must outlive the others' calls to close.
        if (rank == late) {
            usleep(50000);
            write_filled(file, BYTES, late);
            EXPECT_HOLDS(file, BYTES, late);
        }
        close_file(file);
        MPI_Barrier(WORLD);
        expect_absent(SELF);
    }
}

static void shared_pointer(void) {
    enum { RECORD = 37, EACH = 20 };
    int records = EACH * size, seen[size];
    MPI_Offset position;
    MPI_File file = open_file(WORLD, SCRATCH);
    if (rank == 0) write_filled(file, records * RECORD, 1);
    settle(file);
    EXPECT_HOLDS(file, records * RECORD, 1);
    MPI_Barrier(WORLD);
    for (int i = 0; i < EACH; i++) {
        out[0] = rank;
        fill(out + 1, RECORD - 1, rank * EACH + i);
        OK(MPI_File_write_shared(file, out, RECORD, MPI_BYTE, MPI_STATUS_IGNORE));
    }
    MPI_Barrier(WORLD);
    fill(out, RECORD + rank, rank);
    OK(MPI_File_write_ordered(file, out, RECORD + rank, MPI_BYTE, MPI_STATUS_IGNORE));
    settle(file);

    int bytes = (records + size) * RECORD + size * (size - 1) / 2;
    OK(MPI_File_get_position_shared(file, &position));
    EXPECT(position, bytes);
    READ_WHOLE(file, bytes);
    memset(seen, 0, sizeof seen);
    unsigned char *next = in;
    for (int i = 0; i < records; i++, next += RECORD) {
        int writer = *next;
        EXPECT_TRUE(writer < size && seen[writer] < EACH);
        EXPECT_FILLED(next + 1, RECORD - 1, writer * EACH + seen[writer]++);
    }
    for (int writer = 0; writer < size; next += RECORD + writer++) EXPECT_FILLED(next, RECORD + writer, writer);
    close_file(file);
}

static void atomic(void) {
    enum { RUN = 700, RUNS = 8 };
    MPI_File file = open_file(WORLD, SCRATCH);
    OK(MPI_File_set_atomicity(file, 1));
    // A barrier is enough in this mode.
    for (int writer = 0; writer < size; writer++) {
        if (rank == writer) write_filled(file, BYTES + writer, writer);
        MPI_Barrier(WORLD);
        EXPECT_HOLDS(file, BYTES + writer, writer);
        MPI_Barrier(WORLD);
    }
    // A client skips a truncation to the size that it has cached.
    for (int writer = 0; writer < size; writer++) {
        OK(MPI_File_set_size(file, 0));
        MPI_Barrier(WORLD);
        READ_WHOLE(file, 0);
        MPI_Barrier(WORLD);
        if (rank == writer) write_filled(file, BYTES, writer);
        MPI_Barrier(WORLD);
    }
    OK(MPI_File_preallocate(file, 2 * BYTES));
    MPI_Barrier(WORLD);
    READ_WHOLE(file, 2 * BYTES);
    EXPECT_FILLED(in, BYTES, size - 1);
    MPI_Barrier(WORLD);
    // All write the same runs at once, and a read finds one write whole.
    view_runs(file, 3, RUN, 2 * RUN);
    for (int round = 0; round < 10; round++) {
        memset(out, round * size + rank, RUN * RUNS);
        OK(MPI_File_write_at(file, 0, out, RUN * RUNS, MPI_BYTE, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at(file, 0, in, RUN * RUNS, MPI_BYTE, MPI_STATUS_IGNORE));
        for (int at = 1; at < RUN * RUNS; at++) EXPECT(in[at], in[0]);
    }
    close_file(file);
}

#define CASE(function, ...) {#function, function, __VA_ARGS__}
static const struct {
    const char *name;
    void (*run)(void);
    int needs_folder_timestamps;
} cases[] = {
    CASE(independent), CASE(collective), CASE(nonblocking), CASE(separate_opens), CASE(sync_one_handle),
    CASE(sync_two_handles), CASE(close_and_open), CASE(open_beside_a_writer), CASE(short_read), CASE(resize),
    CASE(preallocate_write_only), CASE(create_together), CASE(delete_on_close), CASE(shared_pointer), CASE(atomic),
    CASE(create_alone, 1), CASE(delete_anothers, 1), CASE(replace, 1),
};

int main(int argc, char **argv) {
    int ran = 0, is_coarse = argc > 1 && strcmp(argv[1], "coarse") == 0;
    begin();
    // Several aggregators, even for a file of a few pages.
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "cb_nodes", "3");
    MPI_Info_set(hints, "cb_buffer_size", "3000");
    MPI_Info_set(hints, "striping_unit", "3000");
    for (int i = 0; i < LENGTH(cases); i++) {
        name = cases[i].name;
        if (is_coarse ? cases[i].needs_folder_timestamps : argc > 1 && strcmp(argv[1], name) != 0) continue;
        if (rank == 0) puts(name), fflush(stdout);
        cases[i].run();
        MPI_Barrier(WORLD);
        ran++;
    }
    EXPECT_TRUE(ran > 0);
    MPI_Info_free(&hints);
    return end();
}
