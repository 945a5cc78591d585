// The calls of calls.c that make, use and free an object.

static void make_vector(long step) { vector_type(), MPI_Type_free(&type); }
static void make_indexed(long step) { indexed_type(), MPI_Type_free(&type); }
static void make_struct(long step) { struct_type(), MPI_Type_free(&type); }

static void make_subarray(long step) {
    MPI_Type_create_subarray(3, (int[]){66, 66, 66}, (int[]){64, 1, 64}, (int[]){1, 1, 1}, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type), MPI_Type_free(&type);
}

static void duplicate(long step) { MPI_Comm_dup(WORLD, &comm), MPI_Comm_free(&comm); }
static void split(long step) { MPI_Comm_split(WORLD, rank % 2, -rank, &comm), MPI_Comm_free(&comm); }
static void cartesian(long step) { ring(), MPI_Comm_free(&comm); }

static void duplicate_and_use(long step) {
    MPI_Comm_dup(WORLD, &comm);
    for (int i = 0; i < 20; i++) MPI_Allreduce(out, in, COUNT, MPI_DOUBLE, MPI_SUM, comm);
    MPI_Comm_free(&comm);
}

static void everyone(void) { MPI_Comm_group(WORLD, &group); }
static void create(long step) { MPI_Comm_create(WORLD, group, &comm), MPI_Comm_free(&comm); }

static void groups(long step) {
    MPI_Group one, others;
    int translated;
    MPI_Group_incl(group, 1, &peer, &one);
    MPI_Group_difference(group, one, &others);
    MPI_Group_translate_ranks(group, 1, &rank, others, &translated);
    MPI_Group_free(&one), MPI_Group_free(&others);
}

static int keyval;
static void make_keyval(void) { MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL); }
static void free_keyval(void) { MPI_Comm_free_keyval(&keyval); }

static void attribute(long step) {
    void *value;
    int found;
    MPI_Comm_set_attr(WORLD, keyval, out);
    MPI_Comm_get_attr(WORLD, keyval, &value, &found);
    MPI_Comm_delete_attr(WORLD, keyval);
}

static void queries(long step) {
    int answer;
    MPI_Comm_rank(WORLD, &answer), MPI_Comm_size(WORLD, &answer), MPI_Type_size(MPI_DOUBLE, &answer), MPI_Wtime();
}

static void alloc_mem(long step) {
    char *memory;
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory);
    memory[0] = 1;
    MPI_Free_mem(memory);
}

static const Call OBJECTS[] = {
    {"make-vector", make_vector},
    {"make-indexed", make_indexed},
    {"make-struct", make_struct},
    {"make-subarray", make_subarray},
    {"dup", duplicate},
    {"dup-and-use", duplicate_and_use},
    {"split", split},
    {"cart", cartesian},
    {"comm-create", create, everyone},
    {"groups", groups, everyone},
    {"attribute", attribute, make_keyval, free_keyval},
    {"queries", queries},
    {"alloc-mem", alloc_mem},
    {NULL},
};
