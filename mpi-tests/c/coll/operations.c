// ranks: 3
// Every predefined operation gives the right result on every C type that allows it, blocking or not.
#include "check.h"
#include <complex.h>
#include <stdbool.h>

// Long enough for a vector loop and its tail.
enum { N = 67 };

static void allreduce(void *in, void *out, MPI_Datatype type, MPI_Op op, int blocks) {
    MPI_Request request;
    if (blocks) MPI_Allreduce(in, out, N, type, op, WORLD);
    else MPI_Iallreduce(in, out, N, type, op, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// From -2 to 2, so that no product overflows.
static int small(int from, int i) { return (from * (i % 4 + 1) + i / 4) % 5 - 2; }

#define CHECK(T, type, op, input, formula)                                                                             \
    for (int blocks = 0; blocks < 2; blocks++) {                                                                       \
        T in[N], out[N];                                                                                               \
        for (int i = 0; i < N; i++) in[i] = (T)input(rank, i);                                                         \
        allreduce(in, out, type, op, blocks);                                                                          \
        for (int i = 0; i < N; i++) {                                                                                  \
            T a = (T)input(0, i);                                                                                      \
            for (int p = 1; p < size; p++) {                                                                           \
                T b = (T)input(p, i);                                                                                  \
                a = (T)(formula);                                                                                      \
            }                                                                                                          \
            expect(out[i] == a, 1, #op " on " #type, __LINE__);                                                        \
        }                                                                                                              \
    }

#define GAUSSIAN(from, i) (small(from, i) + small(from + 1, i + 3) * I)
#define ORDERED(T, type) CHECK(T, type, MPI_MAX, small, a > b ? a : b) CHECK(T, type, MPI_MIN, small, a < b ? a : b)
#define RING(T, type, input) CHECK(T, type, MPI_SUM, input, a + b) CHECK(T, type, MPI_PROD, input, 1L * a * b)
#define LOGICAL(T, type)                                                                                               \
    CHECK(T, type, MPI_LAND, small, a && b) CHECK(T, type, MPI_LOR, small, a || b)                                 \
    CHECK(T, type, MPI_LXOR, small, !a != !b)
#define BITWISE(T, type)                                                                                               \
    CHECK(T, type, MPI_BAND, small, a & b) CHECK(T, type, MPI_BOR, small, a | b) CHECK(T, type, MPI_BXOR, small, a ^ b)
#define REAL(T, type) ORDERED(T, type) RING(T, type, small)
#define INTEGER(T, type) REAL(T, type) LOGICAL(T, type) BITWISE(T, type)

// Ties go to the lowest index, which here is the highest rank's.
#define LOCATED(T, type)                                                                                               \
    for (int style = 0; style < 4; style++) {                                                                          \
        struct { T value; int index; } in[N], out[N];                                                                  \
        int sign = style / 2 ? 1 : -1;                                                                                 \
        for (int i = 0; i < N; i++) in[i].value = (T)(small(rank, i) / 2), in[i].index = 100 - rank;                   \
        allreduce(in, out, type, sign > 0 ? MPI_MAXLOC : MPI_MINLOC, style % 2);                                       \
        for (int i = 0; i < N; i++) {                                                                                  \
            int best = 0;                                                                                              \
            for (int p = 1; p < size; p++)                                                                             \
                if (sign * (small(p, i) / 2) >= sign * (small(best, i) / 2)) best = p;                                 \
            expect((long long)out[i].value, small(best, i) / 2, "the value of " #type, __LINE__);                      \
            expect(out[i].index, 100 - best, "the index of " #type, __LINE__);                                         \
        }                                                                                                              \
    }

static void integers(void) {
    INTEGER(signed char, MPI_SIGNED_CHAR) INTEGER(unsigned char, MPI_UNSIGNED_CHAR)
    INTEGER(short, MPI_SHORT) INTEGER(unsigned short, MPI_UNSIGNED_SHORT)
    INTEGER(int, MPI_INT) INTEGER(unsigned, MPI_UNSIGNED)
    INTEGER(long, MPI_LONG) INTEGER(unsigned long, MPI_UNSIGNED_LONG)
    INTEGER(long long, MPI_LONG_LONG) INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG)
}

static void sized_integers(void) {
    INTEGER(int8_t, MPI_INT8_T) INTEGER(uint8_t, MPI_UINT8_T) INTEGER(int16_t, MPI_INT16_T)
    INTEGER(uint16_t, MPI_UINT16_T) INTEGER(int32_t, MPI_INT32_T) INTEGER(uint32_t, MPI_UINT32_T)
    INTEGER(int64_t, MPI_INT64_T) INTEGER(uint64_t, MPI_UINT64_T)
    REAL(MPI_Aint, MPI_AINT) REAL(MPI_Offset, MPI_OFFSET) REAL(MPI_Count, MPI_COUNT)
    BITWISE(MPI_Aint, MPI_AINT) BITWISE(MPI_Offset, MPI_OFFSET) BITWISE(MPI_Count, MPI_COUNT)
}

static void others(void) {
    REAL(float, MPI_FLOAT) REAL(double, MPI_DOUBLE) REAL(long double, MPI_LONG_DOUBLE)
    RING(float complex, MPI_C_FLOAT_COMPLEX, GAUSSIAN) RING(double complex, MPI_C_DOUBLE_COMPLEX, GAUSSIAN)
    RING(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, GAUSSIAN)
    LOGICAL(bool, MPI_C_BOOL) BITWISE(unsigned char, MPI_BYTE)
    LOCATED(float, MPI_FLOAT_INT) LOCATED(double, MPI_DOUBLE_INT) LOCATED(long, MPI_LONG_INT)
    LOCATED(int, MPI_2INT) LOCATED(short, MPI_SHORT_INT) LOCATED(long double, MPI_LONG_DOUBLE_INT)
}

int main(void) {
    begin();
    integers();
    sized_integers();
    others();
    return end();
}
