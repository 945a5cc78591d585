// ranks: 2
// only: openmpi
// Where Open MPI settles what the standard leaves open, its interface does the same.
#include "check.h"

#include <stdarg.h>

static void codes_are_classes(void) {
    int class;
    EXPECT(MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK);
    EXPECT_REFUSED(MPI_Send(&rank, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "count is -1");
    for (int code = 0; code <= MPI_ERR_LASTCODE; code++) EXPECT(MPI_Error_class(code, &class), MPI_SUCCESS);
    MPI_Add_error_class(&class);
    EXPECT(class, MPI_ERR_LASTCODE + 1);
}

static void bad_handles_are_errors(void) {
    EXPECT(MPI_Send(&rank, 1, NULL, 0, 0, WORLD), MPI_ERR_TYPE);
    EXPECT(MPI_Barrier(NULL), MPI_ERR_COMM);
    EXPECT(MPI_Barrier((MPI_Comm)MPI_INT), MPI_ERR_COMM);
    EXPECT(MPI_Barrier(MPI_Comm_f2c(77)), MPI_ERR_COMM);
}

// It may be an address at which nothing lies.
static void an_ignored_handle_is_not_read(void) {
    MPI_Datatype wild = (MPI_Datatype)0x5a5a5a5a5a58;
    int ranks[2] = {rank, rank};
    MPI_Gather(rank ? &rank : MPI_IN_PLACE, 1, rank ? MPI_INT : wild, ranks, 1, rank ? wild : MPI_INT, 0, WORLD);
    MPI_Scatter(ranks, 1, rank ? wild : MPI_INT, rank ? &ranks[1] : MPI_IN_PLACE, 1, rank ? MPI_INT : wild, 0, WORLD);
    MPI_Allgather(MPI_IN_PLACE, 1, wild, ranks, 1, MPI_INT, WORLD);
    MPI_Alltoall(MPI_IN_PLACE, 1, wild, ranks, 1, MPI_INT, WORLD);
    EXPECT(ranks[1 - rank], rank);
}

static void fortran_handles_are_not_negative(void) {
    MPI_Comm comm;
    MPI_Request request;
    EXPECT_TRUE(MPI_Comm_c2f(WORLD) == 0 && MPI_Comm_c2f(MPI_COMM_NULL) == 2 && MPI_Type_f2c(7) == MPI_INTEGER);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Ibarrier(comm, &request);
    EXPECT_TRUE(MPI_Comm_c2f(comm) > 0 && MPI_Request_c2f(request) > 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

static void a_status_has_its_fields(void) {
    MPI_Status status;
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements_x(&status, MPI_BYTE, 5LL << 32 | 3);
    EXPECT(status._ucount, 5LL << 32 | 3);
    EXPECT(status._cancelled, 1);
}

// Halyard has hints whose names are longer than a program may have room for.
static void every_listed_key_can_be_read(void) {
    char key[MPI_MAX_INFO_KEY + 1] = "", value[MPI_MAX_INFO_VAL + 1];
    int count, found;
    MPI_Info info;
    MPI_Comm_get_info(WORLD, &info);
    MPI_Info_get_nkeys(info, &count);
    EXPECT_TRUE(count > 0);
    for (int i = 0; i < count; i++) {
        MPI_Info_get_nthkey(info, i, key);
        MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &found);
        EXPECT_TRUE(found);
    }
    memset(key, 'k', MPI_MAX_INFO_KEY);
    EXPECT(MPI_Info_set(info, key, "1"), MPI_ERR_INFO_KEY);
    MPI_Info_free(&info);
}

static void predefined_callbacks_are_functions(void) {
    int flag = 1;
    void *copy = NULL;
    EXPECT(MPI_COMM_NULL_COPY_FN(WORLD, 0, NULL, &rank, &copy, &flag), MPI_SUCCESS);
    EXPECT(flag, 0);
    EXPECT(MPI_TYPE_DUP_FN(MPI_INT, 0, NULL, &rank, &copy, &flag), MPI_SUCCESS);
    EXPECT_TRUE(flag && copy == &rank);
    EXPECT(MPI_WIN_NULL_DELETE_FN(MPI_WIN_NULL, 0, NULL, NULL), MPI_SUCCESS);
}

static void every_split_type_gives_a_communicator(void) {
    for (int type = OMPI_COMM_TYPE_HWTHREAD; type <= OMPI_COMM_TYPE_CLUSTER; type++) {
        MPI_Comm part;
        int members = 0;
        MPI_Comm_split_type(WORLD, type, 0, MPI_INFO_NULL, &part);
        EXPECT(MPI_Comm_size(part, &members), MPI_SUCCESS);
        if (type >= OMPI_COMM_TYPE_BOARD) EXPECT(members, size);
        MPI_Comm_free(&part);
    }
}

static void mistakes_that_open_mpi_lets_pass(void) {
    int value = 3, values[2] = {1, rank};
    unsigned char byte = 200 + rank;
    MPI_Datatype spaced;
    EXPECT(MPI_Allreduce(&value, &value, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    EXPECT(value, 6);
    EXPECT(MPI_Scan(values, values, 2, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    EXPECT_TRUE(values[0] == rank + 1 && values[1] == rank);
    EXPECT(MPI_Allreduce(MPI_IN_PLACE, &byte, 1, MPI_BYTE, MPI_MAX, WORLD), MPI_SUCCESS);
    EXPECT(byte, 201);
    MPI_Type_create_resized(MPI_INT, 0, 8, &spaced);
    EXPECT(MPI_Bcast(values, 1, spaced, 1, WORLD), MPI_SUCCESS);
    EXPECT(values[0], 2);
    MPI_Type_free(&spaced);
}

static char failed_call[64];

static void note_call(MPI_Comm *comm, int *code, ...) {
    va_list more;
    va_start(more, code);
    snprintf(failed_call, sizeof failed_call, "%s", va_arg(more, char *));
    va_end(more);
}

static void a_handler_is_told_the_call(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(note_call, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Bcast(&rank, 1, MPI_INT, size, WORLD);
    EXPECT_TEXT(failed_call, "MPI_Bcast");
}

static void extensions(void) {
    int *tolerates_faults, flag, sum;
    MPI_Request request;
    MPI_Comm_get_attr(WORLD, MPIX_FT, &tolerates_faults, &flag);
    EXPECT_TRUE(flag && *tolerates_faults);
    EXPECT(MPIX_Query_cuda_support() + MPIX_Query_rocm_support(), 0);
    MPIX_Allreduce_init(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    EXPECT(sum, size * size);
    EXPECT_REFUSED(MPI_Type_size(MPI_2COMPLEX, &sum), MPI_ERR_TYPE, "does not have MPI_2COMPLEX");
    EXPECT_REFUSED(MPI_Session_set_info(MPI_SESSION_NULL, MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_OPERATION, "Session_set_info");
}

int main(void) {
    begin();
    return_errors();
    codes_are_classes();
    bad_handles_are_errors();
    an_ignored_handle_is_not_read();
    fortran_handles_are_not_negative();
    a_status_has_its_fields();
    every_listed_key_can_be_read();
    predefined_callbacks_are_functions();
    every_split_type_gives_a_communicator();
    mistakes_that_open_mpi_lets_pass();
    extensions();
    a_handler_is_told_the_call();
    return end();
}
