/* Files as objects, and their pointers. They are ordinary descriptors, which a restart rolls back like any other. */
#ifndef RP_MPI_IO_FILE_H
#define RP_MPI_IO_FILE_H

#include "mpi/io/posix.h"
#include "mpi/rma/window.h"

#define RP_FILE_HINTS RP_MEMORY_KINDS "access_style\nmpi_assert_memory_alloc_kinds"

typedef struct {
    rp_object object;
    rp_errhandler *errhandler;
    rp_descriptor descriptor;
    int mode;
    uint32_t cache_mode_epoch; /* of the transports, when the descriptor's cache mode was chosen */
    bool atomic;
    rp_info *hints;
    rp_view view;
    int64_t position;
    int64_t shared_position; /* counts at rank 0, which has it to itself between two collectives */
    rp_comm *comm;           /* that of the window */
    rp_win *window;          /* over that; rank 0's lock also makes accesses atomic */
    bool window_busy;        /* another thread has it */
    rp_status split;         /* filled between the two halves of a split collective */
} rp_file;

/* Where the handler of a file is, or for NULL that of MPI_FILE_NULL. */
rp_errhandler **rp_file_handler(rp_file *file);

int rp_file_open(rp_comm *comm, const char *name, int mode, const rp_info *info, rp_file **file);
int rp_file_close(rp_file *file);
int rp_file_delete(const char *name);
int rp_file_sync(rp_file *file);

/* Before each access: a restart may have put the file on another kind of file system. */
int rp_file_update_cache_mode(rp_file *file);

int rp_file_resize(rp_file *file, int64_t size, bool allocating);
int rp_file_info(const rp_file *file, rp_info **info);
int rp_file_set_atomicity(rp_file *file, bool atomic);

/* `at_pointer` stands for MPI_DISPLACEMENT_CURRENT. */
int rp_file_set_view(rp_file *file, bool at_pointer, int64_t displacement, rp_datatype *etype, rp_datatype *filetype,
                     const char *representation, const rp_info *info);
int rp_file_get_view(const rp_file *file, int64_t *displacement, rp_datatype **etype, rp_datatype **filetype,
                     char *representation);

int rp_file_seek(rp_file *file, int64_t offset, int whence, bool shared);

/* Whether the mode allows access at a chosen place, and reading or writing. */
int rp_file_check_seekable(const rp_file *file);
int rp_file_check_mode(const rp_file *file, bool writing);

/* Between these two, no other rank or thread has the file's lock. The first moves the shared pointer, and gives its old
 * value. */
int rp_file_lock(rp_file *file, int64_t advance, int64_t *pointer);
int rp_file_unlock(rp_file *file);

static inline int rp_file_advance(rp_file *file, int64_t advance, int64_t *pointer)
{
    RP_TRY(rp_file_lock(file, advance, pointer));
    return rp_file_unlock(file);
}

#endif
