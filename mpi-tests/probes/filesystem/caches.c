// usage: caches [coarse]
// Shows with plain system calls that two hosts' NFS caches go stale in the current folder, so that coherence.c can
// fail there, and that the remedies on which Halyard relies work. MPI only keeps the two ranks in step.
// With an argument, the server's timestamps count whole seconds.
#include "files.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { PAGE = 4096 };

// One rank runs the statement that follows, while the other waits.
#define TURN(who) for (int once = 1; once; once = 0, MPI_Barrier(WORLD)) if (rank == (who))

static int open_plain(const char *name, int flags) {
    int fd = open(name, flags, 0600);
    EXPECT(fd < 0 ? errno : 0, 0);
    return fd;
}

static int byte_at(int fd, off_t offset) {
    char byte;
    EXPECT(pread(fd, &byte, 1, offset), 1);
    return byte;
}

static void put(int fd, off_t offset, char byte) {
    EXPECT(pwrite(fd, &byte, 1, offset), 1);
    EXPECT(fsync(fd), 0);
}

static long long size_of(const char *name, int flags) {
    struct statx status;
    EXPECT(statx(AT_FDCWD, name, flags, STATX_SIZE, &status), 0);
    return status.stx_size;
}

// Opens a new page of zeros, which both ranks have read.
static int open_page(const char *name, int flags) {
    int fd = open_plain(name, O_RDWR | O_CREAT | flags);
    TURN(0) put(fd, PAGE - 1, 0);
    EXPECT(size_of(name, AT_STATX_FORCE_SYNC), PAGE);
    EXPECT(byte_at(fd, 0), 0);
    MPI_Barrier(WORLD);
    return fd;
}

static void discard(int fd, const char *name) {
    EXPECT(close(fd), 0);
    MPI_Barrier(WORLD);
    TURN(0) EXPECT(unlink(name), 0);
}

// Each rank writes one byte of a page. Returns whether the first is still on the server.
static int both_bytes_last(const char *name, int flags) {
    int fd = open_page(name, flags), direct = open_plain(name, O_RDONLY | O_DIRECT);
    MPI_Barrier(WORLD);
    TURN(0) put(fd, 1, 'a');
    TURN(1) put(fd, 3, 'b');
    EXPECT(byte_at(direct, 3), 'b');
    int lasts = byte_at(direct, 1) == 'a';
    close(direct);
    discard(fd, name);
    return lasts;
}

static void data_and_size_stay_stale_until_dropped(void) {
    int fd = open_page("stale", 0);
    TURN(0) put(fd, 1, 'a'), put(fd, PAGE, 'a');
    TURN(1) {
        EXPECT(fsync(fd), 0);
        EXPECT(byte_at(fd, 1), 0);
        EXPECT(size_of("stale", 0), PAGE);
        EXPECT(size_of("stale", AT_STATX_FORCE_SYNC), PAGE + 1);
        // New attributes drop no data while this host has the file open for writing. Nor does another open.
        close(open_plain("stale", O_RDONLY));
        EXPECT(byte_at(fd, 1), 0);
        EXPECT(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
        EXPECT(byte_at(fd, 1), 'a');
    }
    discard(fd, "stale");
}

static void an_absent_name_stays_absent_until_its_folder_is_asked_for(void) {
    // So that this host's own changes to the folder have been seen.
    size_of(".", AT_STATX_FORCE_SYNC);
    TURN(1) EXPECT(access("late", F_OK), -1);
    let_the_clock_tick();
    TURN(0) close(open_plain("late", O_WRONLY | O_CREAT));
    TURN(1) {
        struct statx status;
        EXPECT(open("late", O_RDONLY), -1);
        EXPECT(statx(AT_FDCWD, "late", AT_STATX_FORCE_SYNC, STATX_SIZE, &status), -1);
        size_of(".", AT_STATX_FORCE_SYNC);
        close(open_plain("late", O_RDONLY));
    }
    TURN(0) EXPECT(unlink("late"), 0);
}

static void a_name_leads_to_a_renamed_file_until_its_folder_is_asked_for(void) {
    close(open_page("current", 0));
    size_of(".", AT_STATX_FORCE_SYNC);
    EXPECT(size_of("current", 0), PAGE);
    let_the_clock_tick();
    TURN(0) EXPECT(rename("current", "previous"), 0);
    TURN(1) {
        close(open_plain("current", O_RDWR | O_CREAT));
        EXPECT(size_of("current", AT_STATX_FORCE_SYNC), PAGE);
        size_of(".", AT_STATX_FORCE_SYNC);
        EXPECT(access("current", F_OK), -1);
    }
    TURN(0) EXPECT(unlink("previous"), 0);
}

static void a_truncation_to_the_cached_size_is_skipped(void) {
    int fd = open_page("truncated", O_DIRECT);
    TURN(0) put(fd, PAGE, 'a');
    TURN(1) {
        EXPECT(ftruncate(fd, PAGE), 0);
        EXPECT(size_of("truncated", AT_STATX_FORCE_SYNC), PAGE + 1);
        EXPECT(ftruncate(fd, PAGE), 0);
        EXPECT(size_of("truncated", AT_STATX_FORCE_SYNC), PAGE);
    }
    discard(fd, "truncated");
}

// The reply is padded to a multiple of four bytes.
static void a_short_direct_read_writes_past_its_count(void) {
    char bytes[] = "xxxxxxxx";
    int fd = open_page("short", O_DIRECT);
    EXPECT(pread(fd, bytes, 8, PAGE - 1), 1);
    EXPECT(memcmp(bytes, "\0\0\0\0xxxx", 8), 0);
    discard(fd, "short");
}

// Rank 0 changes a byte of a file that rank 1 has read and closed. Returns whether rank 1 sees it on opening again.
static int reopening_shows_a_change(void) {
    int fd = open_page("reopened", 0), shows;
    TURN(1) close(fd);
    let_the_clock_tick();
    TURN(0) put(fd, 1, 'a');
    TURN(1) {
        fd = open_plain("reopened", O_RDONLY);
        size_of("reopened", AT_STATX_FORCE_SYNC);
        shows = byte_at(fd, 1) == 'a';
        EXPECT(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
        EXPECT(byte_at(fd, 1), 'a');
    }
    discard(fd, "reopened");
    MPI_Bcast(&shows, 1, MPI_INT, 1, WORLD);
    return shows;
}

// Rank 0 makes a file that rank 1 has looked for in vain. Returns whether asking for the folder shows it to rank 1.
static int the_folder_shows_a_new_name(void) {
    int shows;
    size_of(".", AT_STATX_FORCE_SYNC);
    TURN(1) EXPECT(access("new", F_OK), -1);
    TURN(0) close(open_plain("new", O_RDWR | O_CREAT));
    TURN(1) {
        size_of(".", AT_STATX_FORCE_SYNC);
        shows = access("new", F_OK) == 0;
        close(open_plain("new", O_RDWR | O_CREAT));
        EXPECT(unlink("new"), 0);
    }
    MPI_Bcast(&shows, 1, MPI_INT, 1, WORLD);
    return shows;
}

int main(int argc, char **argv) {
    begin();
    EXPECT(size, 2);
    if (argc > 1) {
        // A try shows the change if a new second begins during it.
        for (int tries = 1; reopening_shows_a_change(); tries++) EXPECT_TRUE(tries < 20);
        for (int tries = 1; the_folder_shows_a_new_name(); tries++) EXPECT_TRUE(tries < 20);
        return end();
    }
    EXPECT(both_bytes_last("cached", 0), 0);
    EXPECT(both_bytes_last("direct", O_DIRECT), 1);
    data_and_size_stay_stale_until_dropped();
    an_absent_name_stays_absent_until_its_folder_is_asked_for();
    a_name_leads_to_a_renamed_file_until_its_folder_is_asked_for();
    a_truncation_to_the_cached_size_is_skipped();
    a_short_direct_read_writes_past_its_count();
    EXPECT_TRUE(reopening_shows_a_change());
    return end();
}
