// ranks: 1
// only: shm abi
// The tools interface answers that it has no variables, and its calls that are not built refuse.
#include "check.h"

static void tools(void) {
    int value = -1;
    MPI_T_pvar_session session;
    EXPECT(MPI_T_cvar_get_num(&value), MPI_T_ERR_NOT_INITIALIZED);
    EXPECT(MPI_T_init_thread(MPI_THREAD_SINGLE, &value), MPI_SUCCESS);
    int (*counts[])(int *) = {MPI_T_cvar_get_num, MPI_T_pvar_get_num, MPI_T_category_get_num};
    for (int i = 0; i < LENGTH(counts); i++) value = -1, counts[i](&value), EXPECT(value, 0);
    EXPECT(MPI_T_cvar_get_index("x", &value), MPI_T_ERR_INVALID_NAME);
    EXPECT(MPI_T_pvar_get_index("x", MPI_T_PVAR_CLASS_SIZE, &value), MPI_T_ERR_INVALID_NAME);
    EXPECT(MPI_T_category_get_index("x", &value), MPI_T_ERR_INVALID_NAME);
    EXPECT(MPI_T_pvar_session_create(&session), MPI_T_ERR_NOT_SUPPORTED);
    EXPECT(MPI_T_finalize(), MPI_SUCCESS);
    EXPECT(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
}

int main(void) {
    tools();
    begin();
    return end();
}
