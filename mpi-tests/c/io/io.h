// What the tests of files share. They work in the job's own directory.
#ifndef IO_H
#define IO_H

#include "../check.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#ifndef NAME
#define NAME "data"
#endif
#define SELF MPI_COMM_SELF
#define NO_INFO MPI_INFO_NULL
#define NO_STATUS MPI_STATUS_IGNORE
#define NEXT ((rank + 1) % size)
#define SCRATCH (MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)

// Ends the job unless a status counts this many items of a type.
#define EXPECT_COUNT(status, type, want) expect(count_of(&(status), type), want, "the status's count", __LINE__)
// Ends the job unless the file NAME, read without MPI, is exactly these bytes.
#define EXPECT_CONTENTS(want, bytes) expect_contents(want, bytes, __LINE__)
// Ends the job unless the directory has gained this many entries since the start. Collective.
#define EXPECT_FILES(want) expect(new_files(), want, "the number of new files", __LINE__)

static int files_at_start;

static inline MPI_Count count_of(const MPI_Status *status, MPI_Datatype type) {
    int count = -1;
    MPI_Get_count(status, type, &count);
    return count;
}

static inline void expect_same(const void *got, const void *want, size_t bytes, const char *what, int line) {
    const unsigned char *left = got, *right = want;
    if (memcmp(got, want, bytes) == 0) return;
    size_t at = 0;
    while (left[at] == right[at]) at++;
    printf("rank %d line %d: byte %zu of %zu in %s is %d, want %d\n", rank, line, at, bytes, what, left[at], right[at]);
    fail();
}

static inline void expect_contents(const void *want, size_t bytes, int line) {
    char *got = malloc(bytes + 1);
    FILE *stream = fopen(NAME, "r");
    expect(stream != NULL, 1, "whether the file opens", line);
    size_t length = fread(got, 1, bytes + 1, stream);
    expect_same(got, want, length < bytes ? length : bytes, "the file", line);
    expect(length, bytes, "the file's length", line);
    fclose(stream), free(got);
}

// Makes the file NAME hold these bytes, without MPI. Collective.
static inline void put_contents(MPI_Comm comm, const void *data, size_t bytes) {
    MPI_Barrier(comm);
    if (rank == 0) {
        unlink(NAME);
        FILE *stream = fopen(NAME, "w");
        EXPECT_TRUE(stream && fwrite(data, 1, bytes, stream) == bytes && fclose(stream) == 0);
    }
    MPI_Barrier(comm);
}

static inline int new_files(void) {
    int count = 0;
    MPI_Barrier(WORLD);
    DIR *directory = opendir(".");
    while (readdir(directory)) count++;
    closedir(directory);
    MPI_Barrier(WORLD);
    return count - files_at_start;
}

// Follows begin or begin_threads.
static inline void watch_directory(void) { files_at_start = new_files(); }

static inline void begin_io(void) {
    begin();
    watch_directory();
}

// As end, once it is clear that no file is left.
static inline int end_io(void) {
    EXPECT_FILES(0);
    return end();
}

static inline MPI_File open_file(MPI_Comm comm, const char *name, int mode) {
    MPI_File file;
    OK(MPI_File_open(comm, name, mode, NO_INFO, &file));
    return file;
}

// An empty file NAME that all ranks have open, and that goes when it is closed.
static inline MPI_File scratch(void) { return open_file(WORLD, NAME, SCRATCH); }

static inline void close_file(MPI_File *file) {
    MPI_Barrier(WORLD);
    OK(MPI_File_close(file));
    EXPECT_TRUE(*file == MPI_FILE_NULL);
    MPI_Barrier(WORLD);
}

static inline void delete_file(const char *name) {
    MPI_Barrier(WORLD);
    if (rank == 0) OK(MPI_File_delete(name, NO_INFO));
    MPI_Barrier(WORLD);
}

// Lets each rank see what the others have written.
static inline void settle(MPI_File file) {
    OK(MPI_File_sync(file));
    MPI_Barrier(WORLD);
    OK(MPI_File_sync(file));
}

static inline void set_hint(MPI_File file, const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    OK(MPI_File_set_info(file, info));
    MPI_Info_free(&info);
}

static inline MPI_Offset size_of(MPI_File file) {
    MPI_Offset bytes = -1;
    OK(MPI_File_get_size(file, &bytes));
    return bytes;
}

static inline MPI_Offset position_of(MPI_File file) {
    MPI_Offset position = -1;
    OK(MPI_File_get_position(file, &position));
    return position;
}

static inline MPI_Offset shared_position_of(MPI_File file) {
    MPI_Offset position = -1;
    OK(MPI_File_get_position_shared(file, &position));
    return position;
}

static inline MPI_Offset byte_offset_of(MPI_File file, MPI_Offset offset) {
    MPI_Offset byte = -1;
    OK(MPI_File_get_byte_offset(file, offset, &byte));
    return byte;
}

// `count` items side by side, and then a hole up to `extent` bytes.
static inline MPI_Datatype padded(int count, MPI_Datatype item, MPI_Aint extent) {
    MPI_Datatype block, type;
    MPI_Type_contiguous(count, item, &block);
    MPI_Type_create_resized(block, 0, extent, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&block);
    return type;
}

static inline void view_plain(MPI_File file, MPI_Datatype etype) {
    OK(MPI_File_set_view(file, 0, etype, etype, "native", NO_INFO));
}

// From byte `start` on, deals blocks of `count` items to the ranks in turn.
static inline void view_in_turn(MPI_File file, MPI_Offset start, int count, MPI_Datatype etype) {
    int bytes;
    MPI_Type_size(etype, &bytes);
    MPI_Datatype tile = padded(count, etype, (MPI_Aint)size * count * bytes);
    OK(MPI_File_set_view(file, start + (MPI_Offset)rank * count * bytes, etype, tile, "native", NO_INFO));
    MPI_Type_free(&tile);
}

// Where this rank's item `index` lies among everyone's, under view_in_turn.
static inline long place_in_turn(long index, int count) {
    return (index / count * size + rank) * count + index % count;
}

#endif
