// ranks: 3
// halyard: each MPI picks the hints that it heeds
// Hints come with an open, a view or on their own. Rank 0's count, and those in use can be read back.
#include "io.h"

// Returns -1 if the file does not show the hint.
static long hint_of(MPI_File file, const char *key) {
    char value[64];
    int is_set, length = sizeof value;
    MPI_Info info;
    OK(MPI_File_get_info(file, &info));
    MPI_Info_get_string(info, key, &length, value, &is_set);
    MPI_Info_free(&info);
    return is_set ? atol(value) : -1;
}

static void still_works(MPI_File file) {
    int out[100], whole[100 * size];
    OK(MPI_File_set_size(file, 0));
    for (int i = 0; i < LENGTH(out); i++) out[i] = place_in_turn(i, 1);
    for (int i = 0; i < LENGTH(whole); i++) whole[i] = i;
    view_in_turn(file, 0, 1, MPI_INT);
    OK(MPI_File_write_all(file, out, LENGTH(out), MPI_INT, NO_STATUS));
    settle(file);
    EXPECT_CONTENTS(whole, sizeof whole);
    MPI_Barrier(WORLD);
}

int main(void) {
    MPI_File file;
    MPI_Info info;
    begin_io();
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_nodes", rank ? "1" : "2");
    MPI_Info_set(info, "cb_buffer_size", rank ? "65536" : "131072");
    MPI_Info_set(info, "striping_unit", "8192");
    MPI_Info_set(info, "no_such_hint", "1");
    OK(MPI_File_open(WORLD, NAME, SCRATCH, info, &file));
    MPI_Info_free(&info);
    EXPECT(hint_of(file, "cb_nodes"), 2);
    EXPECT(hint_of(file, "cb_buffer_size"), 131072);
    EXPECT(hint_of(file, "striping_unit"), 8192);
    EXPECT(hint_of(file, "no_such_hint"), -1);
    still_works(file);

    set_hint(file, "cb_nodes", "3");
    OK(MPI_File_set_info(file, NO_INFO));
    EXPECT(hint_of(file, "cb_nodes"), 3);
    EXPECT(hint_of(file, "cb_buffer_size"), 131072);

    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "262144");
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", info));
    MPI_Info_free(&info);
    EXPECT(hint_of(file, "cb_buffer_size"), 262144);
    EXPECT(hint_of(file, "cb_nodes"), 3);

    // No hint changes what a program does.
    const char *keys[] = {"cb_nodes", "cb_buffer_size", "striping_unit"};
    const char *values[] = {"0", "-1", "many", "1", "7", "9223372036854775807", "99999999999999999999999"};
    for (int key = 0; key < LENGTH(keys); key++)
        for (int value = 0; value < LENGTH(values); value++) {
            set_hint(file, keys[key], values[value]);
            EXPECT_TRUE(hint_of(file, "cb_nodes") >= 1 && hint_of(file, "cb_nodes") <= size);
            EXPECT_TRUE(hint_of(file, "cb_buffer_size") >= 1);
            still_works(file);
        }
    close_file(&file);
    return end_io();
}
