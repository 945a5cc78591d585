// Launcher, not an MPI program: mock_launcher RANKS MAPPING PROGRAM ARGS.
// Serves PMI-1 on this host, and gives MAPPING as the layout unless it is empty. Prints how many values were asked for.
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST = 64, KEYS = 1024 };

static struct pollfd sockets[MOST];
static char *keys[KEYS], *values[KEYS];
static int ranks, stored, waiting, gets_served;

static char *field(const char *line, const char *name) {
    const char *start = strstr(line, name) + strlen(name);
    return strndup(start, strcspn(start, " \n"));
}

static void answer(int socket, const char *line) {
    char *command = field(line, "cmd=");
    if (strcmp(command, "put") == 0 && stored < KEYS) {
        keys[stored] = field(line, " key="), values[stored] = field(line, " value="), stored++;
        dprintf(socket, "cmd=put_result rc=0\n");
    } else if (strcmp(command, "get") == 0) {
        int at = 0;
        for (char *key = field(line, " key="); at < stored && strcmp(keys[at], key) != 0;) at++;
        dprintf(socket, "cmd=get_result rc=%d value=%s\n", at < stored ? 0 : -1, at < stored ? values[at] : "none");
        gets_served++;
    } else if (strcmp(command, "barrier_in") == 0) {
        waiting = (waiting + 1) % ranks;
        for (int rank = 0; rank < ranks && waiting == 0; rank++) dprintf(sockets[rank].fd, "cmd=barrier_out\n");
    } else if (strcmp(command, "abort") == 0) {
        exit(1);
    } else if (strcmp(command, "init") == 0) {
        dprintf(socket, "cmd=response_to_init rc=0\n");
    } else if (strcmp(command, "finalize") == 0) {
        dprintf(socket, "cmd=finalize_ack\n");
    } else {
        dprintf(socket, "cmd=%s kvsname=mock vallen_max=1024\n", command + strlen("get_"));
    }
}

static void set_number(const char *name, int number) {
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    setenv(name, text, 1);
}

int main(int argc, char **argv) {
    if (argc < 4 || (ranks = atoi(argv[1])) > MOST) return 125;
    if (*argv[2]) keys[0] = "PMI_process_mapping", values[0] = argv[2], stored = 1;
    for (int rank = 0, pair[2]; rank < ranks; rank++) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) return 125;
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            set_number("PMI_FD", dup(pair[1])), set_number("PMI_RANK", rank), set_number("PMI_SIZE", ranks);
            execvp(argv[3], argv + 3);
            _exit(127);
        }
        close(pair[1]);
        sockets[rank] = (struct pollfd){pair[0], POLLIN, 0};
    }
    for (int open = ranks; open > 0 && poll(sockets, ranks, -1) > 0;)
        for (int rank = 0; rank < ranks; rank++) {
            char line[2048] = "";
            if (!sockets[rank].revents) continue;
            for (size_t at = 0; at < sizeof line - 1 && read(sockets[rank].fd, line + at, 1) == 1 && line[at] != '\n';) at++;
            if (*line) answer(sockets[rank].fd, line);
            else sockets[rank].fd = -1, open--;
        }
    int status, failed = 0;
    while (wait(&status) > 0) failed |= status != 0;
    printf("%d gets\n", gets_served);
    return failed;
}
