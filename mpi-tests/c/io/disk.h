// A disk that misbehaves on request. The program's own pwrite and so on take the place of libc's, for the library too.
// They change only calls on the file NAME.
#ifndef DISK_H
#define DISK_H

#include "io.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/uio.h>

// Linux moves no more than this in one call.
#define MOST_AT_ONCE 0x7ffff000

// All zero is a sound disk. Change it only while the rank has no transfer under way.
static struct disk {
    // Reads and writes stop at byte `limit`, and from there on fail with `error`.
    int error;
    off_t limit;
    // Reads and writes move at most this many bytes.
    size_t most;
    // Every other call fails with EINTR.
    int interrupts;
    int delay_us, sync_error, close_error, resize_error;
    // The process dies in its next read or write.
    int kills;
    // Of a read or write, only the bytes at multiples of this offset move.
    off_t sampling;
} disk;

static atomic_int faults;

// Mends the disk, and ends the job unless it has misbehaved at some rank since the last time. Collective.
#define EXPECT_FAULTS() expect(mend_disk() > 0, 1, "whether the disk has misbehaved", __LINE__)

static inline int mend_disk(void) {
    int count = atomic_exchange(&faults, 0);
    disk = (struct disk){0};
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, WORLD);
    return count;
}

static inline int is_on_disk(int fd) {
    struct stat opened, named;
    if (fstat(fd, &opened) || stat(NAME, &named)) return 0;
    return opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

static inline void count_fault(void) { faults++; }

static inline int fail_with(int error) {
    count_fault();
    errno = error;
    return -1;
}

static inline int is_interrupted(void) {
    static _Thread_local unsigned calls;
    return disk.interrupts && calls++ % 2 == 0;
}

static inline void dawdle(void) {
    if (disk.delay_us) count_fault(), usleep(disk.delay_us);
}

static inline ssize_t move_samples(long call, int fd, char *data, size_t bytes, off_t offset) {
    if (bytes > MOST_AT_ONCE) count_fault(), bytes = MOST_AT_ONCE;
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM); // Reading ahead would fill the cache with holes.
    for (size_t i = (disk.sampling - offset % disk.sampling) % disk.sampling; i < bytes; i += disk.sampling)
        if (syscall(call, fd, data + i, 1, offset + i) != 1) return i;
    return bytes;
}

static inline ssize_t move_bytes(long call, int fd, void *data, size_t bytes, off_t offset) {
    if (!is_on_disk(fd)) return syscall(call, fd, data, bytes, offset);
    if (disk.kills) raise(SIGKILL);
    dawdle();
    if (is_interrupted()) return fail_with(EINTR);
    if (disk.error && offset >= disk.limit) return fail_with(disk.error);
    if (disk.error && offset + (off_t)bytes > disk.limit) bytes = disk.limit - offset;
    if (disk.most && bytes > disk.most) count_fault(), bytes = disk.most;
    return disk.sampling ? move_samples(call, fd, data, bytes, offset) : syscall(call, fd, data, bytes, offset);
}

ssize_t pread(int fd, void *data, size_t bytes, off_t offset) {
    return move_bytes(SYS_pread64, fd, data, bytes, offset);
}
ssize_t pread64(int fd, void *data, size_t bytes, off_t offset) { return pread(fd, data, bytes, offset); }

ssize_t pwrite(int fd, const void *data, size_t bytes, off_t offset) {
    return move_bytes(SYS_pwrite64, fd, (void *)data, bytes, offset);
}
ssize_t pwrite64(int fd, const void *data, size_t bytes, off_t offset) { return pwrite(fd, data, bytes, offset); }

// A process copies to itself to write through a mapping. On a failing disk that meets a bad page.
ssize_t process_vm_readv(pid_t process, const struct iovec *to, unsigned long to_count, const struct iovec *from,
                         unsigned long from_count, unsigned long flags) {
    if (disk.error && (process == getpid() || process == syscall(SYS_gettid))) return errno = EFAULT, -1;
    return syscall(SYS_process_vm_readv, process, to, to_count, from, from_count, flags);
}

int fsync(int fd) {
    if (!is_on_disk(fd)) return syscall(SYS_fsync, fd);
    dawdle();
    if (is_interrupted()) return fail_with(EINTR);
    return disk.sync_error ? fail_with(disk.sync_error) : syscall(SYS_fsync, fd);
}

// As on Linux, the descriptor goes even if the call fails.
int close(int fd) {
    int error = disk.close_error && is_on_disk(fd) ? disk.close_error : 0, result = syscall(SYS_close, fd);
    return error ? fail_with(error) : result;
}

int ftruncate(int fd, off_t bytes) {
    if (!is_on_disk(fd)) return syscall(SYS_ftruncate, fd, bytes);
    if (is_interrupted()) return fail_with(EINTR);
    return disk.resize_error ? fail_with(disk.resize_error) : syscall(SYS_ftruncate, fd, bytes);
}
int ftruncate64(int fd, off_t bytes) { return ftruncate(fd, bytes); }

#endif
