// Loads, runs and unloads the plug-in that its argument names, on a thread that then ends.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static int rank = -1;

static void *run(void *file) {
    void *plugin = dlopen(file, RTLD_NOW);
    if (!plugin) return puts(dlerror()), NULL;
    rank = ((int (*)(void))dlsym(plugin, "work"))();
    dlclose(plugin);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, argv[argc - 1]);
    pthread_join(thread, NULL);
    if (rank == 0) puts("ok");
    return rank < 0;
}
