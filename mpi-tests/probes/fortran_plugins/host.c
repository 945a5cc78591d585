// Opens each library that it is given with RTLD_LOCAL, as Python does, and calls them in turn. It links no MPI.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void call(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void (*procedure)(void) = library ? (void (*)(void))dlsym(library, name) : NULL;
    if (!procedure) {
        puts(dlerror());
        exit(1);
    }
    procedure();
}

int main(int argc, char **argv) {
    call(argv[1], "start");
    for (int round = 0; round < 2; round++)
        for (int i = 1; i < argc; i++) call(argv[i], "work");
    call(argv[argc - 1], "stop");
}
