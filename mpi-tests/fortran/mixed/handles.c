// The C part of handles.F90.
#include "check.h"
#include "expect_sentinels.h"

void expect_constants_(const MPI_Fint *got) {
    MPI_Fint want[] = {MPI_Comm_c2f(WORLD), MPI_Comm_c2f(MPI_COMM_NULL), MPI_Type_c2f(MPI_REAL8), MPI_Op_c2f(MPI_SUM),
                       MPI_Group_c2f(MPI_GROUP_EMPTY), MPI_Info_c2f(MPI_INFO_ENV), MPI_Request_c2f(MPI_REQUEST_NULL),
                       MPI_Errhandler_c2f(MPI_ERRORS_RETURN), MPI_File_c2f(MPI_FILE_NULL), MPI_Win_c2f(MPI_WIN_NULL),
                       MPI_Message_c2f(MPI_MESSAGE_NO_PROC), MPI_Session_c2f(MPI_SESSION_NULL), MPI_F_STATUS_SIZE,
                       MPI_F_TAG};
    find_place();
    for (int i = 0; i < LENGTH(want); i++) EXPECT(got[i], want[i]);
}

void post_receive_(const MPI_Fint *comm, int *buffer, MPI_Fint *type, MPI_Fint *request) {
    MPI_Datatype pair;
    MPI_Request receive;
    MPI_Type_contiguous(2, MPI_INTEGER, &pair);
    MPI_Type_commit(&pair);
    MPI_Irecv(buffer, 1, pair, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_Comm_f2c(*comm), &receive);
    *type = MPI_Type_c2f(pair);
    *request = MPI_Request_c2f(receive);
}

static void change(MPI_Status *status) {
    EXPECT_STATUS(*status, 1 - rank, 6, 2, MPI_INTEGER);
    status->MPI_TAG = 7;
    MPI_Status_set_elements(status, MPI_INTEGER, 3);
}

void change_status_(MPI_Fint *theirs) {
    MPI_Status status;
    MPI_Status_f2c(theirs, &status);
    change(&status);
    MPI_Status_c2f(&status, theirs);
}

void change_f08_status_(MPI_F08_status *theirs) {
    MPI_Status status;
    MPI_Status_f082c(theirs, &status);
    change(&status);
    MPI_Status_c2f08(&status, theirs);
}

static void multiply(void *in, void *inout, int *length, MPI_Datatype *type) {
    EXPECT_TRUE(*type == MPI_INTEGER);
    for (int i = 0; i < *length; i++) ((int *)inout)[i] *= ((int *)in)[i];
}

// Uses and frees Fortran's operation and handler, and returns an operation written in C.
void use_callbacks_(const MPI_Fint *comm, MPI_Fint *op, const MPI_Fint *errhandler) {
    MPI_Op operation = MPI_Op_f2c(*op);
    MPI_Errhandler handler = MPI_Errhandler_f2c(*errhandler);
    int number = rank ? 2 : 9;
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INTEGER, operation, WORLD);
    EXPECT(number, 7);
    MPI_Op_free(&operation);
    MPI_Op_create(multiply, 1, &operation);
    *op = MPI_Op_c2f(operation);
    MPI_Comm_set_errhandler(MPI_Comm_f2c(*comm), handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_call_errhandler(MPI_Comm_f2c(*comm), MPI_ERR_OTHER);
}

void use_objects_(MPI_Fint *win, MPI_Fint *file, const MPI_Fint *info) {
    MPI_Win window = MPI_Win_f2c(*win);
    MPI_File handle = MPI_File_f2c(*file);
    char value[8];
    int length = sizeof value, found;
    EXPECT(MPI_Win_free(&window), MPI_SUCCESS);
    EXPECT(MPI_File_close(&handle), MPI_SUCCESS);
    *win = MPI_Win_c2f(window);
    *file = MPI_File_c2f(handle);
    MPI_Info_get_string(MPI_Info_f2c(*info), "colour", &length, value, &found);
    EXPECT_TEXT(value, "red");
    MPI_Info_set(MPI_Info_f2c(*info), "shape", "round");
}
