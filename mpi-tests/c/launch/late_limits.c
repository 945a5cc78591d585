// A limit on file sizes and a ban on the kernel's copies may come at any time, amid a storm of signals.
// ranks: 2
// only: shm
#include "workout.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>

static void ignore(int signal) {
    (void)signal;
}

static void refuse_copies(int error) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
    };
    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}), 0);
}

int main(void) {
    struct rlimit limit = {0, 0};
    int errors[] = {ENOMEM, EFAULT, ESRCH};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    begin();
    pass_messages();
    EXPECT(setrlimit(RLIMIT_FSIZE, &limit), 0);
    for (int i = 0; i < LENGTH(errors); i++) {
        refuse_copies(errors[i]);
        EXPECT(work_out(), size);
    }
    return end();
}
