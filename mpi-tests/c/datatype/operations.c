// ranks: 1
// A local reduction applies predefined and user operations, the left operand first.
#include "types.h"

static MPI_Datatype seen;

static void append_digit(void *in, void *inout, int *count, MPI_Datatype *type) {
    seen = *type;
    for (int i = 0; i < 2 * *count; i += 2) ((int *)inout)[i] += 10 * ((int *)in)[i];
}

static void subtract(void *in, void *inout, MPI_Count *count, MPI_Datatype *type) {
    seen = *type;
    for (int i = 0; i < *count; i++) ((int *)inout)[i] = ((int *)in)[i] - ((int *)inout)[i];
}

static void user_operations(void) {
    int in[] = {1, 2, 3}, inout[] = {4, 5, 6}, commutes;
    MPI_Datatype spaced = committed(resized(MPI_INT, 0, 8));
    MPI_Op op;
    MPI_Op_create(append_digit, 0, &op);
    MPI_Op_commutative(op, &commutes);
    EXPECT(commutes, 0);
    MPI_Reduce_local(in, inout, 2, spaced, op);
    EXPECT_TRUE(inout[0] == 14 && inout[1] == 5 && inout[2] == 36 && seen == spaced);
    MPI_Op_free(&op);
    EXPECT_TRUE(op == MPI_OP_NULL);
#if HAS_LARGE_COUNTS
    MPI_Op_create_c(subtract, 1, &op);
    MPI_Op_commutative(op, &commutes);
    EXPECT(commutes, 1);
    MPI_Reduce_local_c(in, inout, 2, MPI_INT, op);
    EXPECT_TRUE(inout[0] == -13 && inout[1] == -3 && inout[2] == 36 && seen == MPI_INT);
    MPI_Op_free(&op);
#endif
}

static void predefined_operations(void) {
    struct { double value; int index; } in[] = {{1, 5}, {2, 5}, {3, 1}}, inout[] = {{2, 7}, {2, 3}, {3, 2}};
    unsigned char bytes[] = {200, 100};
    int truth[] = {2, 1};
    MPI_Reduce_local(in, inout, 3, MPI_DOUBLE_INT, MPI_MINLOC);
    EXPECT_TRUE(inout[0].value == 1 && inout[0].index == 5 && inout[1].index == 3 && inout[2].index == 1);
    MPI_Reduce_local(bytes, bytes + 1, 1, MPI_UNSIGNED_CHAR, MPI_MAX);
    EXPECT(bytes[1], 200);
    MPI_Reduce_local(truth, truth + 1, 1, MPI_INT, MPI_LXOR);
    EXPECT(truth[1], 0);
}

static void refusals(void) {
    double values[4] = {0};
    MPI_Op sum = MPI_SUM;
    return_errors();
    EXPECT_CLASS(MPI_Reduce_local(values, values + 2, 1, MPI_DOUBLE, MPI_BAND), MPI_ERR_OP);
    EXPECT_CLASS(MPI_Reduce_local(values, values + 2, 1, MPI_DOUBLE, MPI_MAXLOC), MPI_ERR_OP);
    EXPECT_CLASS(MPI_Reduce_local(values, values + 2, 1, MPI_DOUBLE, MPI_OP_NULL), MPI_ERR_OP);
    EXPECT_CLASS(MPI_Reduce_local(values, values + 2, 1, committed(contiguous(2, MPI_DOUBLE)), MPI_SUM), MPI_ERR_OP);
    EXPECT_CLASS(MPI_Op_free(&sum), MPI_ERR_OP);
}

int main(void) {
    begin();
    user_operations();
    predefined_operations();
    refusals();
    return end();
}
