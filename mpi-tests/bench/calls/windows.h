// The one-sided calls of calls.c. Each rank's target is the next in the ring.

enum { MANY = 200 };

static void created(void) { MPI_Win_create(in, bytes + 8 * MANY, 1, MPI_INFO_NULL, WORLD, &window); }

static void allocated(void) {
    char *base;
    MPI_Win_allocate(bytes + 8 * MANY, 1, MPI_INFO_NULL, WORLD, &base, &window);
    memset(base, 0, 8);
}

static void make_created(long step) { created(), MPI_Win_free(&window); }
static void make_allocated(long step) { allocated(), MPI_Win_free(&window); }

static void fence(void) { MPI_Win_fence(0, window); }
static void fenced(void) { created(), fence(); }
static void allocated_and_fenced(void) { allocated(), fence(); }
static void locked(void) { created(), MPI_Win_lock_all(0, window); }
static void unlock(void) { MPI_Win_unlock_all(window); }

static void put(void) { MPI_Put(out, COUNT, MPI_DOUBLE, right, 0, COUNT, MPI_DOUBLE, window); }
static void put_fence(long step) { put(), fence(); }
static void put_flush(long step) { put(), MPI_Win_flush(right, window); }
static void get_fence(long step) { MPI_Get(out, COUNT, MPI_DOUBLE, right, 0, COUNT, MPI_DOUBLE, window), fence(); }

static void accumulate_fence(long step) {
    MPI_Accumulate(out, COUNT, MPI_DOUBLE, right, 0, COUNT, MPI_DOUBLE, MPI_SUM, window), fence();
}

static void many_puts(long step) {
    for (int i = 0; i < MANY; i++) MPI_Put(out + 8 * i, 1, MPI_DOUBLE, right, 8 * (i * 7 % MANY), 1, MPI_DOUBLE, window);
    fence();
}

static void many_gets(long step) {
    for (int i = 0; i < MANY; i++) MPI_Get(out + 8 * i, 1, MPI_DOUBLE, right, 8 * (i * 7 % MANY), 1, MPI_DOUBLE, window);
    fence();
}

static void lock_put(long step) { MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window), put(), MPI_Win_unlock(right, window); }

static void fetch_and_op(long step) {
    MPI_Fetch_and_op(out, out + 8, MPI_INT64_T, right, 0, MPI_SUM, window), MPI_Win_flush(right, window);
}

static void with_neighbours(void) {
    MPI_Group all;
    created();
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, left == right ? 1 : 2, (int[]){left, right}, &group);
    MPI_Group_free(&all);
}

static void post_start(long step) {
    MPI_Win_post(group, 0, window), MPI_Win_start(group, 0, window);
    put();
    MPI_Win_complete(window), MPI_Win_wait(window);
}

static const Call WINDOWS[] = {
    {"win-create", make_created},
    {"win-allocate", make_allocated},
    {"put-fence", put_fence, fenced},
    {"get-fence", get_fence, fenced},
    {"accumulate", accumulate_fence, fenced},
    {"many-puts", many_puts, fenced},
    {"many-gets", many_gets, fenced},
    {"allocated-fence", put_fence, allocated_and_fenced},
    {"put-flush", put_flush, locked, unlock},
    {"fetch-and-op", fetch_and_op, locked, unlock},
    {"lock-put", lock_put, created},
    {"post-start", post_start, with_neighbours},
    {NULL},
};
