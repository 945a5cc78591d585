// Stands for another MPI's library.
#include <string.h>

int MPI_Get_library_version(char *text, int *length) {
    *length = strlen(strcpy(text, "Other"));
    return 0;
}
