// What two pinned processes reach on this machine with no MPI in the way: the best of several ways to move data.
// Prints the lines that patterns.c does. With an argument, it prints only the hand-off time.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "hand_off.h"

enum { MAX_SIZE = 4 << 20, RING_BYTES = 2 << 20, SLOTS = 256, WINDOW = 64 };
typedef struct { _Alignas(64) _Atomic long sequence; long payload[7]; } Slot;
typedef struct {
    Flag written, read, ready, pushed, pulled, turns[2];
    _Alignas(4096) char ring[RING_BYTES];
    Slot slots[SLOTS];
} Lane;
typedef void Move(int sending, size_t size, size_t option);

static Lane *lanes;  // lanes[r] carries what process r sends
static int me;
static pid_t peer;
static double last_hand_off;
static int streams;  // whether the sender writes past the caches
static char *source, *target;  // at the same addresses in both processes

static void raise_to(_Atomic long *flag, long value) { atomic_store_explicit(flag, value, memory_order_release); }

static long await(_Atomic long *flag, long value) {
    long seen;
    while ((seen = atomic_load_explicit(flag, memory_order_acquire)) < value) {}
    return seen;
}

static Lane *lane_of(int sending) { return &lanes[sending ? me : !me]; }

// Flag and payload share a cache line. `messages` go one after the other.
static void one_line(int sending, size_t size, size_t messages) {
    static long count[2];
    while (messages-- > 0) {
        long n = ++count[sending];
        Slot *slot = &lane_of(sending)->slots[n % SLOTS];
        if (sending) {
            slot->payload[0] = n;
            raise_to(&slot->sequence, n);
        } else await(&slot->sequence, n);
    }
}

// A window of messages one way, and one answer.
static void window(int sending, size_t size, size_t option) { one_line(sending, size, sending == !me ? WINDOW : 1); }

static void write_piece(char *piece, const char *from, size_t n) {
#ifdef __SSE2__
    if (streams) {
        for (size_t i = 0; i < n; i += 16) _mm_stream_si128((void *)(piece + i), _mm_loadu_si128((void *)(from + i)));
        _mm_sfence();
        return;
    }
#endif
    memcpy(piece, from, n);
}

// Two copies through a shared ring, overlapped chunk by chunk.
static void pipelined(int sending, size_t size, size_t chunk) {
    static long position[2], seen_read;
    Lane *lane = lane_of(sending);
    long *at = &position[sending];
    *at = (*at + chunk - 1) / chunk * chunk;
    for (size_t done = 0; done < size; done += chunk, *at += chunk) {
        char *piece = lane->ring + *at % RING_BYTES;
        size_t n = chunk < size - done ? chunk : size - done;
        long end = *at + chunk;
        if (sending) {
            if (seen_read < end - RING_BYTES) seen_read = await(&lane->read.value, end - RING_BYTES);
            write_piece(piece, source + done, n);
            raise_to(&lane->written.value, end);
        } else {
            await(&lane->written.value, end);
            memcpy(target + done, piece, n);
            raise_to(&lane->read.value, end);
        }
    }
}

// CMA: the receiver pulls the first half while the sender pushes the second.
static void halves(int sending, size_t size, size_t option) {
    static long count[2];
    Lane *lane = lane_of(sending);
    long n = ++count[sending];
    size_t start = sending ? size / 2 : 0, length = sending ? size - start : size / 2;
    struct iovec from = {source + start, length}, to = {target + start, length};
    if (sending) {
        raise_to(&lane->ready.value, n);
        process_vm_writev(peer, &from, 1, &to, 1, 0);
    } else {
        await(&lane->ready.value, n);
        process_vm_readv(peer, &to, 1, &from, 1, 0);
    }
    raise_to(sending ? &lane->pushed.value : &lane->pulled.value, n);
    await(sending ? &lane->pulled.value : &lane->pushed.value, n);
}

// The median of five batches of round trips, as microseconds one way. The first batch warms up.
static double one_way(Move *move, size_t size, size_t option) {
    int rounds = 2 + (4 << 20) / (size + 2048);
    double sorted[5];
    for (int batch = -1; batch < 5; batch++) {
        double start = now();
        for (int i = 0; i < rounds; i++) {
            move(me == 0, size, option);
            move(me == 1, size, option);
        }
        double time = (now() - start) / rounds / 2 * 1e6;
        int at = batch;
        for (; at > 0 && sorted[at - 1] > time; at--) sorted[at] = sorted[at - 1];
        if (at >= 0) sorted[at] = time;
    }
    return sorted[2];
}

static void report(const char *pattern, size_t size, double time) {
    double before = last_hand_off;
    last_hand_off = hand_off(lanes->turns, me);
    if (me == 0) printf("%s %zu %.5f %.5f %.5f\n", pattern, size, time, before, last_hand_off);
}

static void pin(const cpu_set_t *allowed) {
    cpu_set_t mine;
    CPU_ZERO(&mine);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, allowed) && seen++ == me) CPU_SET(cpu, &mine);
    sched_setaffinity(0, sizeof mine, &mine);
}

// Both processes must come to the same answer.
static int kernel_copies_work(void) {
    struct iovec to = {target, 1}, from = {source, 1};
    prctl(PR_SET_PTRACER, peer);
    one_way(one_line, 8, 1);
    raise_to(&lanes[2 + me].ready.value, process_vm_readv(peer, &to, 1, &from, 1, 0) == 1 ? 2 : 1);
    return await(&lanes[2].ready.value, 1) + await(&lanes[3].ready.value, 1) == 4;
}

int main(int argc, char **argv) {
    static const size_t sizes[] = {1024, 16384, 100000, 1 << 20, MAX_SIZE};
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < 2) {
        fputs("floor: needs two cores\n", stderr);
        return 1;
    }
    lanes = mmap(0, 4 * sizeof(Lane), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    source = aligned_alloc(4096, MAX_SIZE);
    target = aligned_alloc(4096, MAX_SIZE);
    pid_t parent = getpid(), child = fork();
    me = child == 0;
    peer = me ? parent : child;
    pin(&allowed);
    last_hand_off = hand_off(lanes->turns, me);
    if (argc > 1) {
        if (me == 0) printf("%.5f\n", last_hand_off);
        wait(NULL);
        return 0;
    }
    memset(source, 1, MAX_SIZE);
    memset(target, 2, MAX_SIZE);
    int kernel_copies = kernel_copies_work();

    report("latency", 8, one_way(one_line, 8, 1));
    report("barrier", 0, one_way(one_line, 8, 1));
    report("allreduce", 8, one_way(one_line, 8, 1));
    report("stream", 8, one_way(window, 8, 0) * 2 / WINDOW);
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
        double best = kernel_copies ? one_way(halves, sizes[s], 0) : 1e9;
        for (size_t chunk = 2 << 10; chunk <= 32 << 10; chunk *= 4)
            for (streams = 0; streams < 2; streams++) {
                double time = one_way(pipelined, sizes[s], chunk);
                if (time < best) best = time;
            }
        report("latency", sizes[s], best);
    }
    if (me == 0) wait(NULL);
    return 0;
}
