// ranks: 2
// The library says what it is, where it runs and how far it has come, before, while and after it runs.
#include "check.h"
#include <pthread.h>

static void expect_phase(int initialized, int finalized) {
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int one, other;
    MPI_Initialized(&one);
    MPI_Finalized(&other);
    EXPECT_TRUE(one == initialized && other == finalized);
    MPI_Get_version(&one, &other);
    EXPECT_TRUE(one == MPI_VERSION && other == MPI_SUBVERSION);
    MPI_Get_library_version(text, &one);
    EXPECT(one, strlen(text));
#ifdef HALYARD_VERSION
    EXPECT_TRUE(strstr(text, "Halyard " HALYARD_VERSION));
#endif
}

static void *ask_if_main(void *flag) {
    MPI_Is_thread_main(flag);
    return NULL;
}

int main(int argc, char **argv) {
    char name[MPI_MAX_PROCESSOR_NAME], host[256];
    int provided, value;
    pthread_t thread;
    expect_phase(0, 0);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    find_place();
    expect_phase(1, 0);
    MPI_Query_thread(&value);
    EXPECT_TRUE(value == provided && provided >= MPI_THREAD_SERIALIZED);
    ask_if_main(&value);
    EXPECT(value, 1);
    pthread_create(&thread, NULL, ask_if_main, &value);
    pthread_join(thread, NULL);
    EXPECT(value, 0);

    MPI_Get_processor_name(name, &value);
    gethostname(host, sizeof host);
    EXPECT_TEXT(name, host);
    EXPECT(value, strlen(host));
    double before = MPI_Wtime();
    usleep(2000);
    EXPECT_TRUE(MPI_Wtime() - before >= 0.002 && MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);
    EXPECT(MPI_Pcontrol(1, "ignored"), MPI_SUCCESS);
    int status = end();
    expect_phase(1, 1);
    return status;
}
