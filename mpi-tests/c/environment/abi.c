// ranks: 1
// only: shm abi
// Each library reports the interface that its header describes, and remembers what Fortran bindings tell it.
#include "check.h"

int main(void) {
    char text[8];
    int major, minor, room = sizeof text, found, yes = -1, no = 0;
    MPI_Info info, known;
    MPI_Abi_get_version(&major, &minor);
#ifdef MPI_ABI_VERSION
    EXPECT_TRUE(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION && sizeof(MPI_Comm) == sizeof(void *));
#elif defined(OPEN_MPI_ABI)
    EXPECT_TRUE(major == -1 && minor == -1);
#else
    EXPECT_TRUE(major == -1 && minor == -1 && sizeof(MPI_Comm) == sizeof(int));
#endif
    begin();
    return_errors();
    MPI_Abi_get_info(&info);
    MPI_Info_get_string(info, "mpi_count_size", &room, text, &found);
    EXPECT(atoi(text), sizeof(MPI_Count));

    MPI_Abi_get_fortran_info(&known);
    EXPECT_TRUE(known == MPI_INFO_NULL);
    MPI_Info_set(info, "mpi_integer_size", "4");
    EXPECT(MPI_Abi_set_fortran_info(info), MPI_SUCCESS);
    EXPECT_CLASS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    MPI_Abi_get_fortran_info(&known);
    MPI_Info_get_string(known, "mpi_integer_size", &room, text, &found);
    EXPECT_TEXT(text, "4");

    MPI_Abi_get_fortran_booleans(4, &major, &minor, &found);
    EXPECT(found, 0);
    MPI_Abi_set_fortran_booleans(4, &yes, &no);
    MPI_Abi_get_fortran_booleans(4, &no, &yes, &found);
    EXPECT_TRUE(found && no == -1 && yes == 0);
    return end();
}
