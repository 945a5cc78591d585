// Callers that babble, stay silent or hang up get no byte from a rank's port, and the job goes on.
// ranks: 3
// only: tcp
// env: HALYARD_TCP_INTERFACES=127.0.0.1/32 HALYARD_TCP_TIMEOUT=2
#include "sockets.h"

#include <errno.h>

enum { STRANGERS = 120 };

static void pass_round(int value) {
    int got = -1, from = (rank + size - 1) % size;
    MPI_Sendrecv(&value, 1, MPI_INT, (rank + 1) % size, 0, &got, 1, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
    EXPECT(got, value);
}

int main(void) {
    begin();
    struct sockaddr_storage own[MAX_SOCKETS];
    EXPECT(listeners(own), 1);
    EXPECT(ntohl(((struct sockaddr_in *)own)->sin_addr.s_addr), INADDR_LOOPBACK);

    // The strangers are ahead of the other ranks' first calls, and come between the later messages.
    int fds[STRANGERS], found;
    char noise[3000];
    for (int i = 0; i < STRANGERS; i++) {
        fds[i] = socket(AF_INET, SOCK_STREAM, 0);
        EXPECT(connect(fds[i], (struct sockaddr *)own, sizeof(struct sockaddr_in)), 0);
        fill(noise, sizeof noise, i);
        if (i % 4 < 2) EXPECT_TRUE(write(fds[i], noise, i % 4 ? sizeof noise : 10) > 0);
        if (i % 4 == 2) shutdown(fds[i], SHUT_WR);
        if (i >= STRANGERS - 20) pass_round(i);
    }
    for (int i = 0; i < STRANGERS; i++) {
        ssize_t got;
        while ((got = recv(fds[i], noise, 1, MSG_DONTWAIT)) < 0 && errno == EAGAIN) {
            MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &found, MPI_STATUS_IGNORE);
            usleep(1000);
        }
        EXPECT_TRUE(got <= 0);
    }
    pass_round(-1);
    return end();
}
