// Spawned processes get their arguments, a world of their own, and an intercommunicator to their parents.
// An argument names the host to spawn on.
// ranks: 1 3
#include "processes.h"

static void merge(MPI_Comm inter, int is_child, int parent_count) {
    MPI_Comm merged, near;
    int place, near_size;
    MPI_Intercomm_merge(inter, is_child, &merged);
    MPI_Comm_rank(merged, &place);
    EXPECT(place, is_child * parent_count + rank);
    talk_within(merged, parent_count + 2);
    MPI_Comm_split_type(merged, MPI_COMM_TYPE_SHARED, 0, NO_INFO, &near);
    MPI_Comm_size(near, &near_size);
    talk_within(near, near_size);
    MPI_Comm_free(&near);
    MPI_Comm_free(&merged);
}

static int child(MPI_Comm inter, int argc, char **argv) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    EXPECT(size, 2);
    EXPECT(argc, 4);
    EXPECT_TEXT(argv[2], "two  words; $HOME 'quoted'");
    EXPECT_TEXT(argv[3], "-n");
    EXPECT_TRUE(parents() == inter);
    MPI_Comm_get_name(inter, name, &length);
    EXPECT_TEXT(name, "MPI_COMM_PARENT");
    talk_across(inter, atoi(argv[1]));
    merge(inter, 1, atoi(argv[1]));
    MPI_Comm_disconnect(&inter);
    EXPECT_TRUE(inter == MPI_COMM_NULL && parents() == MPI_COMM_NULL);
    talk_within(WORLD, 2);
    return end_child();
}

int main(int argc, char **argv) {
    begin();
    if (parents() != MPI_COMM_NULL) return child(parents(), argc, argv);

    char count[16], *arguments[] = {count, "two  words; $HOME 'quoted'", "-n", NULL};
    int codes[3] = {-1, -1, -1}, root = size - 1;
    MPI_Comm inter;
    MPI_Info info = argc > 1 ? info_with("host", argv[1]) : NO_INFO;
    sprintf(count, "%d", size);
    if (rank == root) MPI_Comm_spawn(argv[0], arguments, 2, info, root, WORLD, &inter, codes);
    else MPI_Comm_spawn(NULL, NULL, 2, NO_INFO, root, WORLD, &inter, codes);
    EXPECT_TRUE(codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS && codes[2] == -1);
    talk_across(inter, 2);
    merge(inter, 0, size);
    MPI_Comm_disconnect(&inter);
    return end();
}
