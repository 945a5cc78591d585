// Every call that reads or writes behind one function, so that a test can run on each.
#ifndef FORMS_H
#define FORMS_H

#include "io.h"

// I_ is nonblocking, AT has an explicit offset, and OWN uses the rank's own pointer.
enum form {
    AT, I_AT, OWN, I_OWN,
    AT_ALL, I_AT_ALL, SPLIT_AT_ALL, OWN_ALL, I_OWN_ALL, SPLIT_OWN_ALL,
    SHARED, I_SHARED, ORDERED, SPLIT_ORDERED,
    FORMS
};
enum direction { READ, WRITE };

#define EACH_FORM(form) for (enum form form = 0; form < FORMS; form++)
#define EACH_PRIVATE_FORM(form) for (enum form form = 0; form < SHARED; form++)

static inline int uses_shared_pointer(enum form form) { return form >= SHARED; }
static inline int uses_own_pointer(enum form form) {
    return form == OWN || form == I_OWN || (form >= OWN_ALL && form < SHARED);
}
static inline int is_collective(enum form form) { return form >= AT_ALL && form != SHARED && form != I_SHARED; }

struct access {
    MPI_File file;
    enum form form;
    enum direction direction;
    // Picks the call that ends in _c.
    int is_large;
    // Ignored by the forms with the shared pointer. Those with the rank's own pointer seek to it first.
    MPI_Offset offset;
    void *data;
    MPI_Count count;
    MPI_Datatype type;
};

#if MPI_VERSION >= 4
#define SIZED(call, ...) (a.is_large ? call##_c(__VA_ARGS__) : call(__VA_ARGS__))
#else
#define SIZED(call, ...) call(__VA_ARGS__)
#endif
#define EITHER(prefix, suffix, ...) \
    (a.direction == WRITE ? SIZED(MPI_File_##prefix##write##suffix, a.file, __VA_ARGS__) \
                          : SIZED(MPI_File_##prefix##read##suffix, a.file, __VA_ARGS__))
#define BUFFER a.data, a.count, a.type
#define AWAITED(start) ((code = start) ? code : MPI_Wait(&request, status))
#define ENDED(start, suffix) \
    ((code = start) ? code : (a.direction == WRITE ? MPI_File_write##suffix(a.file, a.data, status) \
                                                   : MPI_File_read##suffix(a.file, a.data, status)))

// Makes the access from start to end, and returns the first error.
static inline int transfer(struct access a, MPI_Status *status) {
    MPI_Request request;
    int code;
    if (uses_own_pointer(a.form) && (code = MPI_File_seek(a.file, a.offset, MPI_SEEK_SET))) return code;
    switch (a.form) {
    case AT: return EITHER(, _at, a.offset, BUFFER, status);
    case I_AT: return AWAITED(EITHER(i, _at, a.offset, BUFFER, &request));
    case OWN: return EITHER(, , BUFFER, status);
    case I_OWN: return AWAITED(EITHER(i, , BUFFER, &request));
    case AT_ALL: return EITHER(, _at_all, a.offset, BUFFER, status);
    case I_AT_ALL: return AWAITED(EITHER(i, _at_all, a.offset, BUFFER, &request));
    case SPLIT_AT_ALL: return ENDED(EITHER(, _at_all_begin, a.offset, BUFFER), _at_all_end);
    case OWN_ALL: return EITHER(, _all, BUFFER, status);
    case I_OWN_ALL: return AWAITED(EITHER(i, _all, BUFFER, &request));
    case SPLIT_OWN_ALL: return ENDED(EITHER(, _all_begin, BUFFER), _all_end);
    case SHARED: return EITHER(, _shared, BUFFER, status);
    case I_SHARED: return AWAITED(EITHER(i, _shared, BUFFER, &request));
    case ORDERED: return EITHER(, _ordered, BUFFER, status);
    default: return ENDED(EITHER(, _ordered_begin, BUFFER), _ordered_end);
    }
}

// As transfer, but all ranks of `comm` call it, and those that use the shared pointer go in the order of their ranks.
static inline int transfer_in_order(MPI_Comm comm, struct access a, MPI_Status *status) {
    int place, count, code = MPI_SUCCESS;
    if (a.form != SHARED && a.form != I_SHARED) return transfer(a, status);
    MPI_Comm_rank(comm, &place), MPI_Comm_size(comm, &count);
    for (int turn = 0; turn < count; turn++) {
        if (turn == place) code = transfer(a, status);
        MPI_Barrier(comm);
    }
    return code;
}

#undef SIZED
#undef EITHER
#undef BUFFER
#undef AWAITED
#undef ENDED

#endif
