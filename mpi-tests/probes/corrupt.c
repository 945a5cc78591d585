// A library to preload: it flips the last bit of every message of 64 bytes that MPI_Recv delivers.
#include <mpi.h>

int MPI_Recv(void *data, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    int code = PMPI_Recv(data, count, type, source, tag, comm, status);
    if (type == MPI_BYTE && count == 64) ((char *)data)[63] ^= 1;
    return code;
}
