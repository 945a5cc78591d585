// Allocated memory has the alignment that its hint asks for, even past a page, and its window reports the hint.
// ranks: 2
// halyard: other libraries ignore the hint
#include "rma.h"

int main(void) {
    MPI_Info info, used;
    MPI_Win win;
    char *block, *base, text[16] = "";
    int found;
    begin();
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
    MPI_Alloc_mem(10, info, &block);
    MPI_Win_allocate(10, 1, info, WORLD, &base, &win);
    EXPECT(((uintptr_t)block | (uintptr_t)base) % 65536, 0);
    MPI_Win_get_info(win, &used);
    MPI_Info_get_string(used, "mpi_minimum_memory_alignment", &(int){sizeof text}, text, &found);
    EXPECT_TEXT(text, "65536");
    MPI_Info_free(&used);
    MPI_Win_fence(0, win);
    fill(block, 10, rank);
    MPI_Put(block, 10, MPI_BYTE, NEXT, 0, 10, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    EXPECT_FILLED(base, 10, PREVIOUS);
    MPI_Win_free(&win);
    MPI_Free_mem(block);
    MPI_Info_free(&info);
    return end();
}
