// ranks: 2
// Info objects keep their keys in order and cut values to the room given; communicators keep hints and names.
#include "check.h"

static const char *value_of(MPI_Info info, const char *key) {
    static char value[MPI_MAX_INFO_VAL + 1];
    int room = sizeof value, found;
    MPI_Info_get_string(info, key, &room, value, &found);
    return found ? value : "(none)";
}

static void keys_and_values(void) {
    char text[MPI_MAX_INFO_KEY + 1] = "untouched";
    int number = 0, found;
    MPI_Info info, copy;
    MPI_Info_create(&info);
    MPI_Info_set(info, "b", "first");
    MPI_Info_set(info, "a", "caf\xe9 \xff");
    MPI_Info_set(info, "B", "other");
    MPI_Info_set(info, "b", "second");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "b");
    EXPECT_TEXT(value_of(info, "b"), "(none)");
    MPI_Info_free(&info);
    EXPECT_TRUE(info == MPI_INFO_NULL);
    EXPECT_TEXT(value_of(copy, "a"), "caf\xe9 \xff");

    MPI_Info_get_string(copy, "b", &number, text, &found);
    EXPECT_TRUE(found && number == 7);
    EXPECT_TEXT(text, "untouched");
    number = 4;
    MPI_Info_get_string(copy, "b", &number, text, &found);
    EXPECT_TEXT(text, "sec");
    EXPECT(number, 7);
    MPI_Info_get_string(copy, "c", &number, text, &found);
    EXPECT_TRUE(!found && number == 7);
    MPI_Info_get_valuelen(copy, "b", &number, &found);
    EXPECT(number, 6);
    MPI_Info_get(copy, "b", number, text, &found);
    EXPECT_TEXT(text, "second");
    MPI_Info_get_nkeys(copy, &number);
    EXPECT(number, 3);
    for (int i = 0; i < number; i++) MPI_Info_get_nthkey(copy, i, text), EXPECT(text[0], "baB"[i]);
    MPI_Info_free(&copy);
}

static void refusals(void) {
    static char long_text[2 * MPI_MAX_INFO_VAL];
    MPI_Info info;
    memset(long_text, 'x', sizeof long_text - 1);
    MPI_Info_create(&info);
    EXPECT_CLASS(MPI_Info_set(info, long_text, "v"), MPI_ERR_INFO_KEY);
    EXPECT_CLASS(MPI_Info_set(info, "", "v"), MPI_ERR_INFO_KEY);
    EXPECT_CLASS(MPI_Info_set(info, "k", long_text), MPI_ERR_INFO_VALUE);
    EXPECT_CLASS(MPI_Info_delete(info, "k"), MPI_ERR_INFO_NOKEY);
    EXPECT_CLASS(MPI_Info_get_nthkey(info, 0, long_text), MPI_ERR_ARG);
    MPI_Info_free(&info);
}

static void hints(void) {
    const char *key = "mpi_assert_no_any_tag";
    MPI_Info info, used;
    MPI_Comm comm;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, "true");
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Info_set(info, key, "false");
    for (int round = 0; round < 2; round++) {
        MPI_Comm_get_info(comm, &used);
        EXPECT_TEXT(value_of(used, key), round ? "false" : "true");
        MPI_Info_free(&used);
        MPI_Comm_set_info(comm, info);
    }
    MPI_Info_free(&info);
    MPI_Comm_free(&comm);
}

static void expect_name(MPI_Comm comm, const char *want) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Comm_get_name(comm, name, &length);
    EXPECT_TEXT(name, want);
    EXPECT(length, strlen(want));
}

static void names(void) {
    char long_name[2 * MPI_MAX_OBJECT_NAME] = "";
    MPI_Comm comm;
    expect_name(WORLD, "MPI_COMM_WORLD");
    expect_name(MPI_COMM_SELF, "MPI_COMM_SELF");
    expect_name(MPI_COMM_NULL, "MPI_COMM_NULL");
    MPI_Comm_dup(WORLD, &comm);
    expect_name(comm, "");
    memset(long_name, 'n', sizeof long_name - 1);
    MPI_Comm_set_name(comm, long_name);
    long_name[MPI_MAX_OBJECT_NAME - 1] = 0;
    expect_name(comm, long_name);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
    MPI_Info environment;
    keys_and_values();
    MPI_Info_create_env(argc, argv, &environment);
    MPI_Info_free(&environment);
    begin();
    MPI_Get_hw_resource_info(&environment);
#ifndef MPICH // It may leave both empty.
    EXPECT_TEXT(value_of(MPI_INFO_ENV, "maxprocs"), "2");
    EXPECT_TEXT(value_of(environment, "hwloc://Machine"), "true");
#endif
    MPI_Info_free(&environment);
    hints();
    names();
    return_errors();
    refusals();
    int status = end();
    keys_and_values();
    return status;
}
