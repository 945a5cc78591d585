// ranks: 2
// Packed data and typed messages stand in for each other, and external32 has the bytes that the standard fixes.
#include "types.h"

static void packed_and_typed_messages_mix(void) {
    struct { int id; double weights[2]; } item = {7, {0.5, -2}}, got = {0};
    MPI_Datatype type = committed(pair(MPI_INT, 0, contiguous(2, MPI_DOUBLE), 8));
    char packed[64];
    int position = 0, room;
    MPI_Count wide = 0;
    MPI_Status status;
    MPI_Pack_size(1, type, WORLD, &room);
    MPI_Pack(&item.id, 1, MPI_INT, packed, room, &position, WORLD);
    MPI_Pack(NULL, 0, MPI_INT, packed, room, &position, WORLD);
    wide = position;
    if (HAS_LARGE_COUNTS) MPI_Pack_c(item.weights, 2, MPI_DOUBLE, packed, room, &wide, WORLD);
    else MPI_Pack(item.weights, 2, MPI_DOUBLE, packed, room, &position, WORLD), wide = position;
    MPI_Sendrecv(packed, wide, MPI_PACKED, !rank, 0, &got, 1, type, !rank, 0, WORLD, &status);
    EXPECT_STATUS(status, !rank, 0, 1, type);
    EXPECT_TRUE(got.id == 7 && got.weights[1] == -2);

    memset(&got, 0, sizeof got);
    MPI_Sendrecv(&item, 1, type, !rank, 0, packed, sizeof packed, MPI_PACKED, !rank, 0, WORLD, &status);
    MPI_Get_count(&status, MPI_PACKED, &room);
    position = 0;
    MPI_Unpack(packed, room, &position, &got.id, 1, MPI_INT, WORLD);
    wide = position;
    if (HAS_LARGE_COUNTS) MPI_Unpack_c(packed, room, &wide, got.weights, 2, MPI_DOUBLE, WORLD);
    else MPI_Unpack(packed, room, &position, got.weights, 2, MPI_DOUBLE, WORLD), wide = position;
    EXPECT(wide, room);
    EXPECT_TRUE(got.id == 7 && got.weights[0] == 0.5);
}

static void absolute_addresses(void) {
    static double far;
    int near = rank ? -1 : 5, position = 0;
    char packed[32];
    MPI_Aint near_at, far_at;
    far = rank ? -1 : 2.5;
    MPI_Get_address(&near, &near_at);
    MPI_Get_address(&far, &far_at);
    EXPECT(MPI_Aint_add(far_at, MPI_Aint_diff(near_at, far_at)), near_at);
    MPI_Datatype type = committed(pair(MPI_INT, near_at, MPI_DOUBLE, far_at));
    MPI_Bcast(MPI_BOTTOM, 1, type, 0, WORLD);
    EXPECT_TRUE(near == 5 && far == 2.5);
    MPI_Pack(MPI_BOTTOM, 1, type, packed, sizeof packed, &position, WORLD);
    far = near = position = 0;
    MPI_Unpack(packed, sizeof packed, &position, MPI_BOTTOM, 1, type, WORLD);
    EXPECT_TRUE(near == 5 && far == 2.5);
    near = rank;
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, type, !rank, 0, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    EXPECT(near, !rank);
}

#define EXPECT_EXTERNAL(c_type, value, type, bytes) \
    expect_external(&(c_type){value}, sizeof(c_type), type, bytes, sizeof bytes - 1, __LINE__)

static void expect_external(const void *value, size_t native, MPI_Datatype type, const char *want, int n, int line) {
    _Alignas(16) char packed[33], back[32] = {0};
    MPI_Aint position = 1, length;
    MPI_Pack_external_size("external32", 1, type, &length);
    expect(length, n, "the external size", line);
    MPI_Pack_external("external32", value, 1, type, packed, sizeof packed, &position);
    expect(position, n + 1, "the position", line);
    for (int i = 0; i < n; i++) expect(packed[i + 1], want[i], "an external byte", line);
    position = 1;
    MPI_Unpack_external("external32", packed, sizeof packed, &position, back, 1, type);
    expect(memcmp(back, value, native), 0, "the difference after unpacking", line);
}

static void external32(void) {
    EXPECT_EXTERNAL(char, 'x', MPI_CHAR, "x");
    EXPECT_EXTERNAL(short, -2, MPI_SHORT, "\xff\xfe");
    EXPECT_EXTERNAL(int, 0x01020304, MPI_INT, "\1\2\3\4");
    EXPECT_EXTERNAL(long, -2, MPI_LONG, "\xff\xff\xff\xfe");
    EXPECT_EXTERNAL(unsigned long, 0xf1020304, MPI_UNSIGNED_LONG, "\xf1\2\3\4");
    EXPECT_EXTERNAL(int64_t, 0x0102030405060708, MPI_INT64_T, "\1\2\3\4\5\6\7\10");
    EXPECT_EXTERNAL(float, 1, MPI_FLOAT, "\x3f\x80\0\0");
    EXPECT_EXTERNAL(double, -2, MPI_DOUBLE, "\xc0\0\0\0\0\0\0\0");

    short values[] = {1, 2, 3, 4, 5, 6}, back[6] = {0};
    char packed[8];
    MPI_Count position = 0, length;
    MPI_Datatype type = committed(vector(2, 1, 2, MPI_SHORT));
    MPI_Pack_external_size_c("external32", 2, type, &length);
    MPI_Pack_external_c("external32", values, 2, type, packed, length, &position);
    EXPECT(memcmp(packed, "\0\1\0\3\0\4\0\6", 8), 0);
    position = 0;
    MPI_Unpack_external_c("external32", packed, length, &position, back, 2, type);
    EXPECT(memcmp(back, (short[]){1, 0, 3, 4, 0, 6}, sizeof back), 0);
}

int main(void) {
    begin();
    packed_and_typed_messages_mix();
    absolute_addresses();
    external32();
    return end();
}
