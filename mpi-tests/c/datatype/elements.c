// ranks: 1
// A status counts whole items and basic elements, wherever in a type the message ends.
#include "types.h"

static void expect_counts(MPI_Status *status, MPI_Datatype type, int items, int elements, int line) {
    int small;
    MPI_Count large;
    MPI_Get_count(status, type, &small);
    expect(small, items, "the count", line);
    MPI_Get_elements(status, type, &small);
    expect(small, elements, "the elements", line);
    MPI_Get_elements_c(status, type, &large);
    expect(large, elements, "the elements as a large count", line);
    MPI_Get_elements_x(status, type, &large);
    expect(large, elements, "the elements as a large count", line);
}

static void messages_that_end_inside_a_struct(void) {
    enum { ELEMENTS = 8 };
    static const int lengths[ELEMENTS] = {1, 1, 1, 1, 1, 1, 1, 1};
    static const MPI_Aint places[ELEMENTS] = {0, 8, 16, 24, 32, 40, 48, 56};
    MPI_Datatype signature[] = {MPI_CHAR, MPI_DOUBLE, MPI_DOUBLE, MPI_INT, MPI_CHAR, MPI_DOUBLE, MPI_DOUBLE, MPI_INT};
    MPI_Datatype item = committed(pair(pair(MPI_CHAR, 0, vector(2, 1, 2, MPI_DOUBLE), 8), 0, MPI_INT, 32)), prefix;
    double out[ELEMENTS] = {0}, in[10];
    MPI_Status status;
    for (int n = 0; n <= ELEMENTS; n++) {
        MPI_Type_create_struct(n, lengths, places, signature, &prefix);
        MPI_Sendrecv(out, 1, committed(prefix), 0, 0, in, 2, item, 0, 0, WORLD, &status);
        expect_counts(&status, item, n % 4 ? MPI_UNDEFINED : n / 4, n, __LINE__);
    }
}

static void arrays_and_empty_types(void) {
    int out[8] = {0}, in[64];
    MPI_Datatype block, empty = committed(contiguous(0, MPI_INT));
    MPI_Status status;
    MPI_Type_create_subarray(2, (int[]){4, 4}, (int[]){2, 3}, (int[]){1, 0}, MPI_ORDER_C, MPI_INT, &block);
    MPI_Sendrecv(out, 8, MPI_INT, 0, 0, in, 2, committed(block), 0, 0, WORLD, &status);
    expect_counts(&status, block, MPI_UNDEFINED, 8, __LINE__);
    MPI_Sendrecv(out, 5, empty, 0, 0, in, 3, empty, 0, 0, WORLD, &status);
    expect_counts(&status, empty, 0, 0, __LINE__);
}

static void counts_set_by_the_program(void) {
    const MPI_Count many = (MPI_Count)5 << 32;
    MPI_Count large;
    MPI_Status status = {0};
    int value;
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements(&status, MPI_INT, 6);
    expect_counts(&status, MPI_INT, 6, 6, __LINE__);
    MPI_Status_set_elements_x(&status, MPI_DOUBLE, 3);
    expect_counts(&status, MPI_DOUBLE, 3, 3, __LINE__);
    MPI_Status_set_elements_c(&status, MPI_SHORT, many);
    MPI_Get_elements(&status, MPI_SHORT, &value);
    EXPECT(value, MPI_UNDEFINED);
    MPI_Test_cancelled(&status, &value);
    EXPECT(value, 1);
    MPI_Status_set_cancelled(&status, 0);
    MPI_Get_elements_c(&status, MPI_SHORT, &large);
    EXPECT(large, many);
}

int main(void) {
    begin();
    messages_that_end_inside_a_struct();
    arrays_and_empty_types();
    counts_set_by_the_program();
    return end();
}
