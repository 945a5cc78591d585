// A service's name may hold any text, up to a limit, and belongs to the port that was published first.
// ranks: 1
// only: shm
#include "processes.h"

int main(void) {
    begin();
    return_errors();
    char found[MPI_MAX_PORT_NAME], longest[258] = {0};
    memset(longest, '%', 256);
    const char *services[] = {"two words", "a=b\ncmd=abort\n", "größe", longest};
    for (int i = 0; i < LENGTH(services); i++) {
        EXPECT(MPI_Publish_name(services[i], NO_INFO, "a port=\n"), MPI_SUCCESS);
        EXPECT_CLASS(MPI_Publish_name(services[i], NO_INFO, "another"), MPI_ERR_SERVICE);
        EXPECT_CLASS(MPI_Unpublish_name(services[i], NO_INFO, "another"), MPI_ERR_SERVICE);
        EXPECT(MPI_Lookup_name(services[i], NO_INFO, found), MPI_SUCCESS);
        EXPECT_TEXT(found, "a port=\n");
        EXPECT(MPI_Unpublish_name(services[i], NO_INFO, found), MPI_SUCCESS);
        EXPECT_CLASS(MPI_Unpublish_name(services[i], NO_INFO, found), MPI_ERR_SERVICE);
    }
    longest[256] = '%';
    EXPECT_CLASS(MPI_Publish_name(longest, NO_INFO, "port"), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Publish_name("", NO_INFO, "port"), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Publish_name("service", NO_INFO, longest), MPI_ERR_PORT);
    return end();
}
