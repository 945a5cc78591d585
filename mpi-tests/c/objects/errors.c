// ranks: 2
// An error reaches the handler of the object it belongs to, once; programs can add classes, codes and strings.
#include "check.h"

static int calls, last_code;
static MPI_Comm last_comm;

static void on_comm(MPI_Comm *comm, int *code, ...) {
    calls++, last_comm = *comm, last_code = *code;
}

static void on_file(MPI_File *file, int *code, ...) {
    calls += *file == MPI_FILE_NULL, last_code = *code;
}

static void expect_handled(int code, int class, MPI_Comm comm) {
    EXPECT(calls, 1);
#ifndef MPICH // It returns MPI_SUCCESS once the handler has run.
    EXPECT(class_of(code), class);
#endif
    EXPECT(class_of(last_code), class);
    EXPECT_TRUE(last_comm == comm);
    calls = 0;
}

static void handlers(void) {
    int values[2] = {0};
    MPI_Comm comm, child;
    MPI_Errhandler handler, got;
    MPI_Request request;
    MPI_Comm_get_errhandler(WORLD, &got);
    EXPECT_TRUE(got == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&got);
    EXPECT_TRUE(got == MPI_ERRHANDLER_NULL);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(on_comm, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_split(comm, 0, 0, &child);
    MPI_Comm_get_errhandler(child, &got);
    EXPECT_TRUE(got == handler);
    MPI_Errhandler_free(&got);

    expect_handled(MPI_Send(values, 1, MPI_INT, 0, -5, child), MPI_ERR_TAG, child);
    EXPECT(MPI_Comm_call_errhandler(comm, MPI_ERR_INTERN), MPI_SUCCESS);
    expect_handled(MPI_ERR_INTERN, MPI_ERR_INTERN, comm);
    MPI_Irecv(values, 1, MPI_INT, !rank, 0, child, &request);
    MPI_Send((int[]){1, 2}, 2, MPI_INT, !rank, 0, child);
    expect_handled(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, child);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
    expect_handled(MPI_Type_size(MPI_DATATYPE_NULL, values), MPI_ERR_TYPE, MPI_COMM_SELF);
    MPI_Comm_free(&child);
    MPI_Comm_free(&comm);
}

static void the_handler_of_files(void) {
    MPI_Errhandler handler;
    MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
    EXPECT_TRUE(handler == MPI_ERRORS_RETURN);
    MPI_File_create_errhandler(on_file, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_File_call_errhandler(MPI_FILE_NULL, MPI_ERR_IO);
    EXPECT_TRUE(calls == 1 && last_code == MPI_ERR_IO);
    MPI_Errhandler_free(&handler);
}

static const char *string_of(int code) {
    static char text[MPI_MAX_ERROR_STRING];
    int length;
    EXPECT(MPI_Error_string(code, text, &length), MPI_SUCCESS);
    EXPECT(length, strlen(text));
    return text;
}

static void added_codes(void) {
    int class, code, other, found, *last;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_code(MPI_ERR_ARG, &other);
    EXPECT_TRUE(class > MPI_ERR_LASTCODE && code != class && other != code);
    EXPECT(class_of(class), class);
    EXPECT(class_of(code), class);
    EXPECT(class_of(other), MPI_ERR_ARG);
    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &found);
    EXPECT_TRUE(found && *last >= class);
    EXPECT_TEXT(string_of(code), "");
    MPI_Add_error_string(code, "first");
    MPI_Add_error_string(code, "the mesh is tangled");
    EXPECT_TEXT(string_of(code), "the mesh is tangled");
    EXPECT_TRUE(MPI_Remove_error_class(class) != MPI_SUCCESS);
    EXPECT(MPI_Remove_error_string(code), MPI_SUCCESS);
    EXPECT_TEXT(string_of(code), "");
    EXPECT(MPI_Remove_error_code(code), MPI_SUCCESS);
    EXPECT(MPI_Remove_error_class(class), MPI_SUCCESS);
}

int main(void) {
    static const int classes[] = {MPI_SUCCESS, MPI_ERR_BUFFER, MPI_ERR_IN_STATUS, MPI_ERR_RMA_SYNC, MPI_ERR_SESSION};
    for (int i = 0; i < LENGTH(classes); i++) EXPECT_TRUE(class_of(classes[i]) == classes[i] && *string_of(classes[i]));
    begin();
    handlers();
    return_errors();
    the_handler_of_files();
    added_codes();
    return end();
}
