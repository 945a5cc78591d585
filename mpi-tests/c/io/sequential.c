// ranks: 1 3
// halyard: MPICH tells no byte offset in a sequential file, and Open MPI starts its views elsewhere
// A sequential file has only the shared pointer, and each view starts where that has got to.
#include "forms.h"

static void view_from_here(MPI_File file, MPI_Datatype etype, MPI_Datatype filetype, MPI_Offset want) {
    MPI_Barrier(WORLD);
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, etype, filetype, "native", NO_INFO));
    EXPECT(byte_offset_of(file, 0), want);
}

// A header of 3 bytes, an int of each rank with a hole after it, and a letter of each rank.
static void pass(enum direction direction, char *header, int *number, char *letter) {
    int mode = direction == WRITE ? MPI_MODE_CREATE | MPI_MODE_WRONLY : MPI_MODE_RDONLY;
    MPI_File file = open_file(WORLD, NAME, mode | MPI_MODE_SEQUENTIAL);
    MPI_Datatype spaced = padded(1, MPI_INT, 8);
    if (rank == 0) OK(transfer((struct access){file, SHARED, direction, 0, 0, header, 3, MPI_BYTE}, NO_STATUS));
    view_from_here(file, MPI_INT, spaced, 3);
    OK(transfer((struct access){file, ORDERED, direction, 0, 0, number, 1, MPI_INT}, NO_STATUS));
    view_from_here(file, MPI_CHAR, MPI_CHAR, 3 + 8 * size);
    OK(transfer((struct access){file, SPLIT_ORDERED, direction, 0, 0, letter, 1, MPI_CHAR}, NO_STATUS));

    EACH_PRIVATE_FORM(form) {
        struct access refused = {file, form, direction, 0, 0, letter, 1, MPI_CHAR};
        EXPECT_CLASS(transfer(refused, NO_STATUS), MPI_ERR_UNSUPPORTED_OPERATION);
    }
    EXPECT_CLASS(MPI_File_seek_shared(file, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_Type_free(&spaced);
    close_file(&file);
}

int main(void) {
    begin_io();
    char want[3 + 9 * size], header[4] = "MPI", letter = 'a' + rank;
    int number = 100 + rank;
    memset(want, 0, sizeof want);
    memcpy(want, header, 3);
    for (int r = 0; r < size; r++) memcpy(&want[3 + 8 * r], &(int){100 + r}, 4), want[3 + 8 * size + r] = 'a' + r;
    pass(WRITE, header, &number, &letter);
    EXPECT_CONTENTS(want, sizeof want);

    header[0] = letter = number = 0;
    pass(READ, header, &number, &letter);
    if (rank == 0) EXPECT_TEXT(header, "MPI");
    EXPECT(number, 100 + rank);
    EXPECT(letter, 'a' + rank);
    delete_file(NAME);
    return end_io();
}
