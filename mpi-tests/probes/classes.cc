// Makes C calls in C++, and uses the few members of the MPI:: classes that are not inline.
#include <cassert>
#include <cstdio>
#include <mpi.h>

int main() {
    MPI_Init(nullptr, nullptr);
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI::Datatype datatype(pair);
    datatype.Free();
    assert((MPI_Datatype)datatype == MPI_DATATYPE_NULL);

    MPI_Win handle;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &handle);
    MPI::Win win(handle);
    win.Free();
    assert((MPI_Win)win == MPI_WIN_NULL);

    MPI::Intracomm none, world(MPI_COMM_WORLD);
    assert((MPI_Comm)none == MPI_COMM_NULL && world.Get_size() == 2);
    world.Barrier();
    if (world.Get_rank() == 0) std::puts("ok");
    return MPI_Finalize();
}
