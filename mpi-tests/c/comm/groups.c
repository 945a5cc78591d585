// ranks: 5
// Group constructors keep the order that the standard gives, and ranks translate between any two groups.
#include "check.h"

static MPI_Group everyone;

// Ends the job unless a group holds these ranks of MPI_COMM_WORLD, in this order. Frees it.
#define EXPECT_MEMBERS(group, ...) expect_members(group, (int[]){__VA_ARGS__}, LENGTH(((int[]){__VA_ARGS__})), __LINE__)

static void expect_members(MPI_Group group, const int *want, int n, int line) {
    int got, mine = MPI_UNDEFINED;
    MPI_Group_size(group, &got);
    expect(got, n, "the group's size", line);
    for (int i = 0; i < n; i++) {
        MPI_Group_translate_ranks(group, 1, &i, everyone, &got);
        expect(got, want[i], "a member", line);
        if (got == rank) mine = i;
    }
    MPI_Group_rank(group, &got);
    expect(got, mine, "the caller's rank", line);
    MPI_Group_free(&group);
    expect(group == MPI_GROUP_NULL, 1, "the freed handle is null", line);
}

static int compare(MPI_Group one, MPI_Group other) {
    int result;
    MPI_Group_compare(one, other, &result);
    return result;
}

int main(void) {
    MPI_Group one, other, made;
    int translated[3];
    begin();
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 3, (int[]){4, 0, 3}, &one);
    MPI_Group_excl(everyone, 2, (int[]){4, 2}, &other);
    MPI_Group_union(one, other, &made);
    EXPECT_MEMBERS(made, 4, 0, 3, 1);
    MPI_Group_intersection(other, one, &made);
    EXPECT_MEMBERS(made, 0, 3);
    MPI_Group_difference(everyone, one, &made);
    EXPECT_MEMBERS(made, 1, 2);
    MPI_Group_range_incl(everyone, 2, (int[][3]){{4, 1, -2}, {1, 1, 7}}, &made);
    EXPECT_MEMBERS(made, 4, 2, 1);
    MPI_Group_range_excl(one, 1, (int[][3]){{0, 2, 2}}, &made);
    EXPECT_MEMBERS(made, 0);
    MPI_Group_union(MPI_GROUP_EMPTY, one, &made);
    EXPECT_MEMBERS(made, 4, 0, 3);

    MPI_Group_translate_ranks(everyone, 3, (int[]){3, MPI_PROC_NULL, 1}, one, translated);
    EXPECT_TRUE(translated[0] == 2 && translated[1] == MPI_PROC_NULL && translated[2] == MPI_UNDEFINED);
    EXPECT(compare(one, other), MPI_UNEQUAL);
    MPI_Group_range_incl(everyone, 1, (int[][3]){{4, 0, -1}}, &made);
    EXPECT(compare(made, everyone), MPI_SIMILAR);
    MPI_Group_excl(everyone, 0, NULL, &made);
    EXPECT(compare(made, everyone), MPI_IDENT);
    MPI_Group_difference(one, everyone, &made);
    EXPECT_TRUE(made == MPI_GROUP_EMPTY);
    MPI_Group_incl(everyone, 0, NULL, &made);
    EXPECT_TRUE(made == MPI_GROUP_EMPTY);
    expect_members(made, NULL, 0, __LINE__);

    return_errors();
    EXPECT_CLASS(MPI_Group_incl(everyone, 1, (int[]){5}, &made), MPI_ERR_RANK);
    EXPECT_CLASS(MPI_Group_range_incl(everyone, 1, (int[][3]){{0, 1, 0}}, &made), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Group_size(MPI_GROUP_NULL, translated), MPI_ERR_GROUP);
    return end();
}
