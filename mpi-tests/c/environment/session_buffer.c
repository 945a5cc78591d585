// ranks: 2
// halyard: it reads the room of a buffer from Halyard's message
// not: openmpi, which has no large-count calls
// A buffered send uses the buffer of its communicator, or else of the session it descends from, or else of the process.
#include "../comm/comms.h"

static char message[4000], memory[3][3000];

static void expect_room(MPI_Comm comm, const char *text) {
    EXPECT_REFUSED(MPI_Bsend(message, sizeof message, MPI_CHAR, 0, 0, comm), MPI_ERR_BUFFER, text);
}

int main(void) {
    int length;
    MPI_Count large_length;
    void *address;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm root, part, grid;
    MPI_Request request;
    begin();
    return_errors();
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "buffers", MPI_INFO_NULL, MPI_ERRORS_RETURN, &root);
    MPI_Comm_split(root, 0, 0, &part);
    MPI_Cart_create(part, 1, &size, (int[]){0}, 0, &grid);

    MPI_Buffer_attach(memory[0], 1000);
    expect_room(grid, "room for 1000");
    MPI_Session_attach_buffer(session, memory[1], 2000);
    MPI_Comm_attach_buffer(part, memory[2], 3000);
    expect_room(WORLD, "room for 1000");
    expect_room(grid, "room for 2000");
    expect_room(part, "room for 3000");

    MPI_Bsend(message, 1500, MPI_CHAR, !rank, 0, grid);
    MPI_Session_iflush_buffer(session, &request);
    MPI_Recv(message, 1500, MPI_CHAR, !rank, 0, grid, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Session_detach_buffer(session, &address, &length);
    EXPECT_TRUE(address == memory[1] && length == 2000);
    expect_room(root, "room for 1000");
    MPI_Session_attach_buffer_c(session, memory[1], 2500);
    expect_room(root, "room for 2500");
    EXPECT(MPI_Session_flush_buffer(session), MPI_SUCCESS);
    MPI_Session_detach_buffer_c(session, &address, &large_length);
    EXPECT(large_length, 2500);
    EXPECT_REACHES(part, 2, 0, 1);
    MPI_Session_finalize(&session);
    return end();
}
