/* Helpers for the tests of files. */
#include "check.h"

/* An empty file that goes when it is closed. */
static inline MPI_File temporary(MPI_Comm comm, const char *name, MPI_Info info) {
    MPI_File file;
    int amode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    OK(MPI_File_open(comm, name, amode, info, &file));
    return file;
}

static inline int count_in(MPI_Status status, MPI_Datatype type) {
    int count;
    OK(MPI_Get_count(&status, type, &count));
    return count;
}

static inline MPI_Offset file_size(MPI_File file) {
    MPI_Offset size;
    OK(MPI_File_get_size(file, &size));
    return size;
}

/* Reads the first bytes of a file without MPI. Returns how many there were. */
static inline size_t raw_contents(const char *name, void *into, size_t most) {
    FILE *stream = fopen(name, "rb");
    CHECK(stream != NULL);
    size_t length = fread(into, 1, most, stream);
    fclose(stream);
    return length;
}

/* `block` ints out of every `period`. */
static inline MPI_Datatype comb(int block, int period) {
    MPI_Datatype teeth, type;
    OK(MPI_Type_contiguous(block, MPI_INT, &teeth));
    OK(MPI_Type_create_resized(teeth, 0, period * sizeof(int), &type));
    OK(MPI_Type_commit(&type));
    OK(MPI_Type_free(&teeth));
    return type;
}

/* A view of `block` ints out of every `period`, from int number `first`. */
static inline void view_comb(MPI_File file, int first, int block, int period, const char *datarep) {
    MPI_Datatype type = comb(block, period);
    OK(MPI_File_set_view(file, first * sizeof(int), MPI_INT, type, datarep, MPI_INFO_NULL));
    OK(MPI_Type_free(&type));
}
