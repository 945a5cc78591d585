// ranks: 2
// also: nocma
// Vectors with different block sizes but one signature transfer correctly, and neither holes nor the unfilled
// tail of the receive are written.
#include "check.h"

enum { MAX = 150000 };
static int data[2 * MAX];

static void run(void) {
    static const int lengths[] = {15, 3000, MAX};
    for (int k = 0; k < 3; k++)
        for (int missing = 0; missing <= 3; missing += 3) {
            int n = lengths[k], sent = n - missing, count;
            MPI_Datatype type;
            MPI_Status status;
            if (rank == 0) MPI_Type_vector(sent / 3, 3, 4, MPI_INT, &type);
            else MPI_Type_vector(n / 5, 5, 7, MPI_INT, &type);
            MPI_Type_commit(&type);
            for (int i = 0; i < 2 * n; i++) data[i] = rank == 1 ? -1 : i % 4 == 3 ? -2 : i / 4 * 3 + i % 4;
            if (rank == 0) MPI_Send(data, 1, type, 1, 0, WORLD);
            else {
                MPI_Recv(data, 1, type, 0, 0, WORLD, &status);
                MPI_Get_elements(&status, type, &count);
                EXPECT(count, sent);
                MPI_Get_count(&status, type, &count);
                EXPECT(count, missing ? MPI_UNDEFINED : 1);
                for (int i = 0; i < 2 * n; i++) {
                    int element = i / 7 * 5 + i % 7;
                    EXPECT(data[i], i % 7 < 5 && element < sent ? element : -1);
                }
            }
            MPI_Type_free(&type);
        }
}

int main(void) {
    begin();
    EXPECT(size, 2);
    run();
    return end();
}
