// The C part of attributes.F90.
#include "check.h"

static MPI_Aint cell, deleted;

void set_pointer_(const MPI_Fint *key, MPI_Aint *address) {
    MPI_Comm_set_attr(WORLD, *key, &cell);
    *address = (MPI_Aint)&cell;
}

static void *attribute(const MPI_Fint *comm, const MPI_Fint *key) {
    void *value;
    int found;
    MPI_Comm_get_attr(MPI_Comm_f2c(*comm), *key, &value, &found);
    EXPECT_TRUE(found);
    return value;
}

void expect_pointer_to_aint_(const MPI_Fint *comm, const MPI_Fint *key, const MPI_Aint *want) {
    EXPECT(*(MPI_Aint *)attribute(comm, key), *want);
}

void expect_pointer_to_int_(const MPI_Fint *comm, const MPI_Fint *key, const MPI_Fint *want) {
    EXPECT(*(int *)attribute(comm, key), *want);
}

void replace_with_pointers_(const MPI_Fint *win, const MPI_Fint *win_key, const MPI_Fint *type_key,
                            const MPI_Aint *want, MPI_Aint *address) {
    MPI_Aint *value;
    int found;
    MPI_Win_get_attr(MPI_Win_f2c(*win), *win_key, &value, &found);
    EXPECT(*value, *want);
    MPI_Type_get_attr(MPI_REAL, *type_key, &value, &found);
    EXPECT(*value, *want);
    MPI_Win_set_attr(MPI_Win_f2c(*win), *win_key, &cell);
    MPI_Type_set_attr(MPI_REAL, *type_key, &cell);
    *address = (MPI_Aint)&cell;
}

void duplicate_(MPI_Fint *copy) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    *copy = MPI_Comm_c2f(comm);
}

static int copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag) {
    cell = *(MPI_Aint *)in + 1;
    *(void **)out = &cell;
    *flag = 1;
    return MPI_SUCCESS;
}

static int delete(MPI_Comm comm, int key, void *value, void *state) {
    deleted = *(MPI_Aint *)value;
    return MPI_SUCCESS;
}

void create_key_(MPI_Fint *key, MPI_Aint *address_of_copy) {
    MPI_Comm_create_keyval(copy, delete, key, NULL);
    *address_of_copy = (MPI_Aint)&cell;
}

void expect_deleted_(const MPI_Aint *want) { EXPECT(deleted, *want); }
