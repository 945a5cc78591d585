// Prints which MPI it has. The call is the same in every ABI, so it needs no header.
#include <stdio.h>

int MPI_Get_library_version(char *, int *);

int main(void) {
    static char text[8192];
    int length;
    MPI_Get_library_version(text, &length);
    puts(text);
    return 0;
}
