// ranks: 2
// only: shm abi
// fails: rank 1: MPI_Comm_rank: called before MPI_Init
// A call before MPI starts ends the job, and says so.
#include "check.h"

int main(void) {
    if (atoi(getenv("PMI_RANK")) == 1) find_place();
    begin();
    return end();
}
