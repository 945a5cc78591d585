// usage: isolated [WORD...]
// Uses every kind of shared memory. Rank 0 prints how many ranks share its memory, and what it has opened for that.
//   undumpable, nobody   After MPI_Init every rank hides from the others, or rank 1 becomes that user.
//   sandbox              After MPI_Init every rank enters a user and a network namespace, and rank 0 is slow.
//   no-passing           Descriptors cannot be passed.
//   absent               Rank 1 stays outside MPI until rank 0's first send to it is done.
//   polling              Rank 1 only probes for that send, and so never sleeps.
//   session              A session starts MPI.
#include "workout.h"

#include <dirent.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static char **words;

static int is_asked(const char *word) {
    for (char **each = words; *each; each++)
        if (strcmp(*each, word) == 0) return 1;
    return 0;
}

static void forbid_passing(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socketpair, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}), 0);
}

// Root may look into any process, so it gives that right up too.
static void hide(void) {
    struct __user_cap_data_struct none[2] = {{0}};
    EXPECT(syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, none), 0);
    EXPECT(prctl(PR_SET_DUMPABLE, 0), 0);
}

static void await(const char *name) {
    while (access(name, F_OK) != 0) usleep(1000);
}

static int count_ports(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        struct sockaddr_storage address;
        int listens = 0;
        socklen_t length = sizeof address;
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        count += listens && getsockname(descriptor, (struct sockaddr *)&address, &length) == 0 && address.ss_family != AF_UNIX;
    }
    return count;
}

static int count_threads(void) {
    int count = -2;
    DIR *tasks = opendir("/proc/self/task");
    while (tasks && readdir(tasks)) count++;
    if (tasks) closedir(tasks);
    return count;
}

int main(int argc, char **argv) {
    MPI_Session session;
    int found = 0;
    words = argv + (argc > 0);
    if (is_asked("no-passing")) forbid_passing();
    if (is_asked("session")) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    begin();
    int threads = count_threads();
    if (is_asked("undumpable")) hide();
    if (is_asked("sandbox")) EXPECT(unshare(CLONE_NEWUSER | CLONE_NEWNET), 0);
    if (is_asked("sandbox") && rank == 0) usleep(500000);
    if (rank == 1) mkdir("ready", 0700);
    await("ready");
    if (is_asked("nobody") && rank == 1 && setuid(65534) != 0) hide();

    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD), mkdir("sent", 0700);
    if (rank == 1 && is_asked("absent")) await("sent");
    while (rank == 1 && is_asked("polling") && !found) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);

    int sharers = work_out();
    if (rank == 0) printf("%d share memory, %s port, %d threads at first\n", sharers, count_ports() ? "a" : "no", threads);
    if (is_asked("session")) MPI_Session_finalize(&session);
    return end();
}
