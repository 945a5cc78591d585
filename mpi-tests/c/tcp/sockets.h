// Finds this process's own network sockets.
#include "check.h"

#include <arpa/inet.h>

enum { MAX_SOCKETS = 64 };

// Stores the addresses on which this process listens, and counts them.
static inline int listeners(struct sockaddr_storage addresses[MAX_SOCKETS]) {
    int count = 0;
    for (int fd = 0; fd < 1024 && count < MAX_SOCKETS; fd++) {
        int listens = 0;
        socklen_t length = sizeof *addresses, int_length = sizeof listens;
        if (getsockname(fd, (struct sockaddr *)&addresses[count], &length) != 0) continue;
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &int_length);
        count += listens && addresses[count].ss_family != AF_UNIX;
    }
    return count;
}
