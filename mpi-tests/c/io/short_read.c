// ranks: 2
// halyard: MPICH counts what a nonblocking or collective read asked for
// A read that meets the end of the file counts what it got, and leaves the rest of the buffer alone. A pointer moves
// by what was asked for.
#include "forms.h"

enum { HAVE = 11, ASK = 12 };

static int contents[HAVE];

// The items that this rank asks for are at first, first + step and so on.
static void read_past_end(MPI_File file, enum form form, MPI_Offset offset, int first, int step) {
    int values[ASK], found = 0;
    MPI_Status status;
    memset(values, -1, sizeof values);
    OK(transfer_in_order(WORLD, (struct access){file, form, READ, 0, offset, values, ASK, MPI_INT}, &status));
    for (int i = 0, at = first; i < ASK; i++, at += step) {
        EXPECT(values[i], at < HAVE ? contents[at] : -1);
        found += at < HAVE;
    }
    EXPECT_COUNT(status, MPI_INT, found);
    if (uses_own_pointer(form)) EXPECT(position_of(file), offset + ASK);
}

static void part_of_an_item(MPI_File file) {
    int values[4 * 3], elements;
    MPI_Status status;
    MPI_Datatype triple = padded(3, MPI_INT, 3 * sizeof(int));
    view_plain(file, MPI_INT);
    OK(MPI_File_read(file, values, 4, triple, &status));
    EXPECT_COUNT(status, triple, MPI_UNDEFINED);
    MPI_Get_elements(&status, triple, &elements);
    EXPECT(elements, HAVE);
    MPI_Type_free(&triple);
}

int main(void) {
    begin_io();
    for (int i = 0; i < HAVE; i++) contents[i] = 10 + i;
    put_contents(WORLD, contents, sizeof contents);
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    EACH_PRIVATE_FORM(form) {
        view_plain(file, MPI_INT);
        read_past_end(file, form, rank, rank, 1);
        read_past_end(file, form, HAVE + 100 * rank, HAVE, 1);
        view_in_turn(file, 0, 1, MPI_INT);
        read_past_end(file, form, 1, size + rank, size);
        read_past_end(file, form, HAVE, HAVE, size);
    }
    for (enum form form = SHARED; form < FORMS; form++) {
        view_plain(file, MPI_INT);
        read_past_end(file, form, 0, rank * ASK, 1);
        MPI_Barrier(WORLD);
        EXPECT(shared_position_of(file), size * ASK);
        MPI_Barrier(WORLD);
    }
    part_of_an_item(file);
    close_file(&file);
    return end_io();
}
