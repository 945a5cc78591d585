// ranks: 2 6
// also: nocma
// halyard: MPICH and Open MPI change bytes outside a view, and miscount a read that meets the end
// Random groups write and read through random views, datatypes, calls and hints, and agree with a plain array of bytes.
// Every rank draws every rank's part from the same seed. IO_SEEDS=FIRST..END picks other seeds.
#include "forms.h"
#include "shapes.h"

enum { MOST_RANKS = 16, FILE_BYTES = 1 << 21, UNTOUCHED = 0xee };

// How the ranks' views relate.
enum layout { UNRELATED, APART, TILES_IN_TURN, DISTRIBUTED, IDENTICAL };

// One rank's part in a transfer. `items` counts etypes, and `copies` counts memory's datatype.
struct part {
    struct shape file, memory;
    long start, offset, copies, items;
};

static struct {
    unsigned seed;
    MPI_Comm comm;
    int ranks, unit;
    MPI_Datatype etype;
    // Views start a whole number of etypes after this byte, so the file never ends within one.
    long origin;
} trial;

static unsigned char model[FILE_BYTES];
static long model_length;

static long byte_of(const struct part *part, long item) {
    return part->start + place_of(&part->file, part->offset + item);
}

// Ranks that write the same byte agree on its value, which is never what it held before.
static unsigned char written_at(long byte) { return filler(byte, trial.seed) | 1; }

static struct shape any_shape(int for_memory) { return random_shape(trial.etype, between(0, 3), for_memory); }

static struct shape small_shape(void) {
    for (;;) {
        struct shape shape = random_shape(trial.etype, between(0, 1), 0);
        if (shape.extent <= 8000) return shape;
        free_shape(&shape);
    }
}

// Replaying `common` gives each rank the same draws.
static void draw_view(struct part *part, enum layout layout, int owner, uint64_t common) {
    uint64_t own = random_state;
    if (layout >= TILES_IN_TURN) random_state = common;
    part->start = trial.origin + trial.unit * between(0, 50);
    part->file = layout == DISTRIBUTED ? darray(small_shape(), owner, trial.ranks) : any_shape(0);
    part->offset = between(0, one_in(2) ? 0 : 100);
    if (layout == APART) part->start += owner * (FILE_BYTES / MOST_RANKS);
    if (layout == TILES_IN_TURN) {
        long tile = reach_of(&part->file, trial.unit);
        part->start += owner * tile;
        part->file = resized(part->file, trial.ranks * tile);
    }
    if (layout >= TILES_IN_TURN) random_state = own;
}

static void draw_parts(struct part *parts, enum form form) {
    enum layout layout = uses_shared_pointer(form) ? IDENTICAL : between(UNRELATED, IDENTICAL);
    long most = (one_in(4) ? 150000 : 3000) / trial.unit;
    uint64_t common = between(0, INT32_MAX);
    for (int owner = 0; owner < trial.ranks; owner++) {
        struct part *part = &parts[owner];
        draw_view(part, layout, owner, common);
        if (owner > 0 && uses_shared_pointer(form)) part->offset = part[-1].offset + part[-1].items;
        part->memory = one_in(3) ? single(trial.etype) : any_shape(1);
        part->copies = part->file.count == 0 || one_in(7) ? 0 : 1 + between(most / 2, most) / part->memory.count;
        while (part->copies * part->memory.extent > 4 * FILE_BYTES) part->copies /= 2;
        while (part->copies && byte_of(part, part->copies * part->memory.count) + trial.unit > FILE_BYTES)
            part->copies /= 2;
        part->items = part->copies * part->memory.count;
    }
}

static MPI_Info draw_hints(void) {
    const char *keys[] = {"cb_buffer_size", "cb_nodes", "striping_unit"};
    long values[3];
    values[0] = 1L << between(6, 18);
    values[1] = between(1, trial.ranks + 1);
    values[2] = one_in(2) ? 1L << between(9, 16) : between(300, 5000);
    MPI_Info info;
    MPI_Info_create(&info);
    for (int i = 0; i < LENGTH(keys); i++) {
        char text[24];
        sprintf(text, "%ld", values[i]);
        if (!one_in(3)) MPI_Info_set(info, keys[i], text);
    }
    return info;
}

// Makes this rank's transfer, and checks its count and all of its buffer.
static void take_part(struct access a, const struct part *parts) {
    const struct part *part = &parts[rank];
    long bytes = part->copies * part->memory.extent + reach_of(&part->memory, trial.unit), moved = 0;
    unsigned char *buffer = memset(malloc(bytes), UNTOUCHED, bytes), *want = memset(malloc(bytes), UNTOUCHED, bytes);
    for (; moved < part->items && (a.direction == WRITE || byte_of(part, moved) < model_length); moved++) {
        long from = byte_of(part, moved), to = place_of(&part->memory, moved);
        for (int i = 0; i < trial.unit; i++)
            want[to + i] = a.direction == WRITE ? written_at(from + i) : model[from + i];
    }
    if (a.direction == WRITE) memcpy(buffer, want, bytes);

    MPI_Status status;
    int counted;
    a.offset = part->offset, a.data = buffer, a.count = part->copies, a.type = part->memory.type;
    OK(MPI_File_set_view(a.file, part->start, trial.etype, part->file.type, "native", NO_INFO));
    if (uses_shared_pointer(a.form)) OK(MPI_File_seek_shared(a.file, parts[0].offset, MPI_SEEK_SET));
    OK(transfer_in_order(trial.comm, a, &status));
    MPI_Get_elements(&status, part->memory.type, &counted);
    EXPECT(counted, moved);
    expect_same(buffer, want, bytes, "the buffer", __LINE__);
    if (uses_own_pointer(a.form)) EXPECT(position_of(a.file), part->offset + part->items);
    if (part->items) EXPECT(byte_offset_of(a.file, part->offset + part->items - 1), byte_of(part, part->items - 1));
    free(buffer), free(want);
}

static void write_to_model(const struct part *part) {
    for (long item = 0; item < part->items; item++) {
        long byte = byte_of(part, item);
        for (int i = 0; i < trial.unit; i++) model[byte + i] = written_at(byte + i);
        if (byte + trial.unit > model_length) model_length = byte + trial.unit;
    }
}

static void step(enum direction direction) {
    struct part parts[MOST_RANKS];
    struct access a = {.direction = direction};
    a.form = one_in(2) ? between(AT_ALL, SPLIT_OWN_ALL) : between(0, FORMS - 1);
    a.is_large = one_in(2);
    draw_parts(parts, a.form);
    MPI_Info hints = draw_hints();
    int mode = one_in(2) ? MPI_MODE_RDWR : direction == WRITE ? MPI_MODE_WRONLY : MPI_MODE_RDONLY;
    OK(MPI_File_open(trial.comm, NAME, mode, hints, &a.file));
    if (one_in(10)) OK(MPI_File_set_atomicity(a.file, 1));
    take_part(a, parts);
    OK(MPI_File_close(&a.file));
    MPI_Barrier(trial.comm);
    for (int owner = 0; owner < trial.ranks; owner++) {
        if (direction == WRITE) write_to_model(&parts[owner]);
        free_shape(&parts[owner].file), free_shape(&parts[owner].memory);
    }
    if (rank == 0) EXPECT_CONTENTS(model, model_length);
    MPI_Info_free(&hints);
}

static void run_trial(unsigned seed) {
    MPI_Datatype etypes[] = {MPI_BYTE, MPI_SHORT, MPI_INT, MPI_DOUBLE};
    random_state = trial.seed = seed;
    trial.ranks = one_in(2) ? size : between(1, size);
    trial.etype = etypes[between(0, 3)];
    MPI_Type_size(trial.etype, &trial.unit);
    trial.origin = trial.unit == 1 ? 0 : between(0, 9);
    MPI_Comm_split(WORLD, rank < trial.ranks ? 0 : MPI_UNDEFINED, 0, &trial.comm);
    if (trial.comm == MPI_COMM_NULL) return;

    memset(model, 0, sizeof model);
    model_length = one_in(4) ? 0 : trial.origin + trial.unit * between(0, (one_in(2) ? 300000 : 5000) / trial.unit);
    for (long byte = 0; byte < model_length; byte++) model[byte] = ~written_at(byte);
    put_contents(trial.comm, model, model_length);
    step(READ), step(WRITE), step(READ);
    MPI_Comm_free(&trial.comm);
}

int main(void) {
    unsigned first = 0, last = 60;
    if (getenv("IO_SEEDS")) EXPECT(sscanf(getenv("IO_SEEDS"), "%u..%u", &first, &last), 2);
    begin_io();
    EXPECT_TRUE(size <= MOST_RANKS);
    for (unsigned seed = first; seed < last; seed++) {
        // The last such line tells how to replay a failure, even one that hangs or crashes.
        if (rank == 0) printf("IO_SEEDS=%u..%u\n", seed, seed + 1), fflush(stdout);
        run_trial(seed);
    }
    delete_file(NAME);
    return end_io();
}
