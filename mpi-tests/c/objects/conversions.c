// ranks: 1
// Handles and statuses survive the trip to their integer and Fortran forms and back.
#include "check.h"

#define EXPECT_SURVIVES(to, from, ...) \
    for (int i = 0; i < LENGTH(((__typeof__(from(0))[]){__VA_ARGS__})); i++) { \
        __typeof__(from(0)) handle = (__typeof__(from(0))[]){__VA_ARGS__}[i]; \
        EXPECT_TRUE(from(to(handle)) == handle); \
    }
#define EXPECT_CONVERTS(to_fortran, from_fortran, to_int, from_int, ...) \
    EXPECT_SURVIVES(to_fortran, from_fortran, __VA_ARGS__) EXPECT_SURVIVES(to_int, from_int, __VA_ARGS__)

static void no_operation(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count, (void)type;
}

static void no_handler(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
}

static void objects(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Errhandler handler;
    MPI_Group group;
    MPI_Info info;
    MPI_Op op;
    MPI_Session session;
    MPI_Comm_dup(WORLD, &comm);
    EXPECT_CONVERTS(MPI_Comm_c2f, MPI_Comm_f2c, MPI_Comm_toint, MPI_Comm_fromint, comm, WORLD, MPI_COMM_NULL);
    MPI_Type_dup(MPI_INT, &type);
    EXPECT_CONVERTS(MPI_Type_c2f, MPI_Type_f2c, MPI_Type_toint, MPI_Type_fromint, type, MPI_LONG_INT, MPI_DATATYPE_NULL);
    MPI_Comm_create_errhandler(no_handler, &handler);
    EXPECT_CONVERTS(MPI_Errhandler_c2f, MPI_Errhandler_f2c, MPI_Errhandler_toint, MPI_Errhandler_fromint, handler,
                    MPI_ERRORS_ABORT, MPI_ERRHANDLER_NULL);
    MPI_Comm_group(comm, &group);
    EXPECT_CONVERTS(MPI_Group_c2f, MPI_Group_f2c, MPI_Group_toint, MPI_Group_fromint, group, MPI_GROUP_EMPTY);
    MPI_Info_create(&info);
    EXPECT_CONVERTS(MPI_Info_c2f, MPI_Info_f2c, MPI_Info_toint, MPI_Info_fromint, info, MPI_INFO_ENV, MPI_INFO_NULL);
    MPI_Op_create(no_operation, 1, &op);
    EXPECT_CONVERTS(MPI_Op_c2f, MPI_Op_f2c, MPI_Op_toint, MPI_Op_fromint, op, MPI_SUM, MPI_OP_NULL);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    EXPECT_CONVERTS(MPI_Session_c2f, MPI_Session_f2c, MPI_Session_toint, MPI_Session_fromint, session, MPI_SESSION_NULL);
    MPI_Session_finalize(&session);
    EXPECT_CONVERTS(MPI_Win_c2f, MPI_Win_f2c, MPI_Win_toint, MPI_Win_fromint, MPI_WIN_NULL);
    EXPECT_CONVERTS(MPI_File_c2f, MPI_File_f2c, MPI_File_toint, MPI_File_fromint, MPI_FILE_NULL);
}

static MPI_Status traffic(void) {
    char received[3];
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    MPI_Isend("abc", 3, MPI_CHAR, 0, 9, WORLD, &request);
    EXPECT_CONVERTS(MPI_Request_c2f, MPI_Request_f2c, MPI_Request_toint, MPI_Request_fromint, request, MPI_REQUEST_NULL);
    MPI_Mprobe(0, 9, WORLD, &message, MPI_STATUS_IGNORE);
    EXPECT_CONVERTS(MPI_Message_c2f, MPI_Message_f2c, MPI_Message_toint, MPI_Message_fromint, message, MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(received, 3, MPI_CHAR, &message, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return status;
}

static void statuses(MPI_Status status) {
    int value;
    MPI_Fint fortran[MPI_F_STATUS_SIZE];
    MPI_F08_status modern;
    MPI_Status back = {0};
    MPI_Status_set_source(&status, 4);
    MPI_Status_set_tag(&status, 5);
    MPI_Status_set_error(&status, MPI_ERR_TAG);
    MPI_Status_c2f(&status, fortran);
    EXPECT_TRUE(fortran[MPI_F_SOURCE] == 4 && fortran[MPI_F_TAG] == 5 && fortran[MPI_F_ERROR] == MPI_ERR_TAG);
    MPI_Status_f2f08(fortran, &modern);
    MPI_Status_f082c(&modern, &back);
    EXPECT_STATUS(back, 4, 5, 3, MPI_CHAR);
    back.MPI_TAG = 6;
    MPI_Status_c2f08(&back, &modern);
    MPI_Status_f082f(&modern, fortran);
    MPI_Status_f2c(fortran, &status);
    MPI_Status_get_source(&status, &value);
    EXPECT(value, 4);
    MPI_Status_get_tag(&status, &value);
    EXPECT(value, 6);
    MPI_Status_get_error(&status, &value);
    EXPECT(value, MPI_ERR_TAG);
}

int main(void) {
    begin();
    objects();
    statuses(traffic());
    return end();
}
