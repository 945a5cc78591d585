// Opens each of its arguments, as Python and R do, and prints which MPI comes with it.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    for (int index = 1; index < argc; index++) {
        static char text[8192];
        int length;
        void *library = dlopen(argv[index], RTLD_NOW);
        if (library) ((int (*)(char *, int *))dlsym(library, "MPI_Get_library_version"))(text, &length);
        puts(library ? text : "Absent");
    }
    // Fortran's names must not have become global, where they would replace other libraries' functions.
    return dlsym(dlopen(NULL, RTLD_NOW), "mpi_init") != NULL;
}
