#include "mpi/io/file.h"

#include "mpi/coll/collective.h"
#include "mpi/constructors.h"
#include "mpi/io/two_phase.h"
#include "mpi/rma/access.h"
#include "mpi/rma/epoch.h"
#include "runtime/gate.h"
#include "transport/fabric.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static rp_errhandler *default_handler = &rp_errors_return;

rp_errhandler **rp_file_handler(rp_file *file) { return file ? &file->errhandler : &default_handler; }

/* Programs written for other libraries name the kind of file system first. */
static const char *path_of(const char *name)
{
    static const char *const prefixes[] = {"ufs:", "nfs:", "lustre:", "gpfs:", "xfs:"};
    for (size_t i = 0; i < RP_LENGTH(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i]))) return name + strlen(prefixes[i]);
    return name;
}

static int check_same(int64_t value, const char *what, rp_comm *comm)
{
    int64_t least, greatest;
    RP_TRY(rp_range_of(value, &least, &greatest, comm));
    return least == greatest ? RP_SUCCESS : rp_error(RP_ERR_NOT_SAME, "the ranks give different %s", what);
}

static int check_open_mode(int mode)
{
    if (mode < 0 || __builtin_popcount(mode & (RP_MODE_RDONLY | RP_MODE_RDWR | RP_MODE_WRONLY)) != 1)
        return rp_error(RP_ERR_AMODE, "the mode needs just one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY");
    if (mode & RP_MODE_RDONLY && mode & (RP_MODE_CREATE | RP_MODE_EXCL))
        return rp_error(RP_ERR_AMODE, "a read-only file cannot be created");
    if (mode & RP_MODE_RDWR && mode & RP_MODE_SEQUENTIAL)
        return rp_error(RP_ERR_AMODE, "a sequential file is either read or written");
    return RP_SUCCESS;
}

int rp_file_update_cache_mode(rp_file *file)
{
    if (file->cache_mode_epoch == rp_fabric.epoch) return RP_SUCCESS;
    RP_TRY(rp_io_choose_cache_mode(file->descriptor));
    file->cache_mode_epoch = rp_fabric.epoch;
    return RP_SUCCESS;
}

static int open_here(rp_file *file, bool first)
{
    int mode = file->mode, flags = O_CLOEXEC | (mode & RP_MODE_RDONLY ? O_RDONLY
                                                : mode & RP_MODE_RDWR ? O_RDWR
                                                                      : O_WRONLY);
    if (mode & RP_MODE_CREATE) flags |= O_CREAT | (first && mode & RP_MODE_EXCL ? O_EXCL : 0);
    rp_gate_leave();
    file->descriptor.fd = open(file->descriptor.name, flags, 0666);
    int error = file->descriptor.fd < 0 ? rp_io_error("open", file->descriptor.name) : RP_SUCCESS;
    rp_gate_enter();
    if (!error) error = rp_file_update_cache_mode(file);
    return error || !(mode & RP_MODE_APPEND) ? error : rp_io_size(file->descriptor, &file->position);
}

static int open_everywhere(rp_file *file, rp_comm *comm)
{
    void *pointer = &file->shared_position;
    RP_TRY(rp_io_agree(comm->rank ? RP_SUCCESS : open_here(file, true), comm));
    RP_TRY(rp_io_agree(comm->rank ? open_here(file, false) : RP_SUCCESS, comm));
    file->shared_position = file->position;
    RP_TRY(rp_win_make(RP_WIN_FLAVOR_CREATE, &pointer, sizeof(int64_t), 1, NULL, comm, &file->window));
    file->comm = file->window->comm;
    return RP_SUCCESS;
}

static void destroy(rp_file *file)
{
    if (file->descriptor.fd >= 0) close(file->descriptor.fd);
    rp_info_free(file->hints);
    free(file->descriptor.name), free(file);
}

int rp_file_open(rp_comm *comm, const char *name, int mode, const rp_info *info, rp_file **file)
{
    RP_TRY(rp_comm_check_kind(comm, false));
    RP_TRY(check_same(mode, "modes", comm));
    RP_TRY(check_open_mode(mode));
    rp_file *made = RP_NEW(rp_file);
    *made = (rp_file){.descriptor = {-1, rp_strdup(path_of(name))}, mode};
    int error = open_everywhere(made, comm);
    if (error) return destroy(made), error;
    made->errhandler = rp_retain(default_handler);
    rp_view_make(0, rp_byte, rp_byte, "native", &made->view);
    rp_object_register(&made->object, RP_KIND_FILE);
    *file = made;
    return rp_hints_set(&made->hints, info, RP_FILE_HINTS);
}

/* A network file system may report a failed write only now. The handle then stays, so that its handler can be called,
 * and a second close frees it. */
int rp_file_close(rp_file *file)
{
    int fd = file->descriptor.fd;
    bool needs_sync = fd >= 0 && !(file->mode & (RP_MODE_RDONLY | RP_MODE_DELETE_ON_CLOSE));
    int error = needs_sync ? rp_file_sync(file) : RP_SUCCESS;
    if (fd >= 0 && close(fd) && !error) error = rp_io_error("close", file->descriptor.name);
    file->descriptor.fd = -1;
    RP_TRY(rp_io_agree(error, file->comm));
    if (file->mode & RP_MODE_DELETE_ON_CLOSE && !file->comm->rank) unlink(file->descriptor.name);
    RP_TRY(rp_win_free(file->window));
    rp_object_unregister(&file->object);
    rp_errhandler_release(file->errhandler);
    rp_view_release(&file->view);
    destroy(file);
    return RP_SUCCESS;
}

int rp_file_delete(const char *name) { return unlink(path_of(name)) ? rp_io_error("delete", name) : RP_SUCCESS; }

int rp_file_sync(rp_file *file) { return rp_io_sync(file->descriptor); }

int rp_file_check_seekable(const rp_file *file)
{
    return file->mode & RP_MODE_SEQUENTIAL
               ? rp_error(RP_ERR_UNSUPPORTED_OPERATION, "the file is open for sequential access")
               : RP_SUCCESS;
}

int rp_file_check_mode(const rp_file *file, bool writing)
{
    if (writing && file->mode & RP_MODE_RDONLY) return rp_error(RP_ERR_READ_ONLY, "the file is open only for reading");
    if (!writing && file->mode & RP_MODE_WRONLY) return rp_error(RP_ERR_ACCESS, "the file is open only for writing");
    return RP_SUCCESS;
}

int rp_file_resize(rp_file *file, int64_t size, bool allocating)
{
    RP_TRY(check_same(size, "sizes", file->comm));
    if (size < 0) return rp_error(RP_ERR_ARG, "the size is negative");
    RP_TRY(rp_file_check_mode(file, true));
    int fd = file->descriptor.fd, error = RP_SUCCESS;
    if (!file->comm->rank && (allocating ? size && (errno = posix_fallocate(fd, 0, size)) : ftruncate(fd, size)))
        error = rp_io_error("resize", file->descriptor.name);
    return rp_io_agree(error, file->comm);
}

int rp_file_info(const rp_file *file, rp_info **info)
{
    rp_hints_get(file->hints, RP_FILE_HINTS, info);
    rp_info_put(*info, "filename", file->descriptor.name);
    return RP_SUCCESS;
}

int rp_file_set_atomicity(rp_file *file, bool atomic)
{
    RP_TRY(check_same(atomic, "flags", file->comm));
    file->atomic = atomic;
    return RP_SUCCESS;
}

int rp_file_lock(rp_file *file, int64_t advance, int64_t *pointer)
{
    rp_datatype *type = rp_datatype_numbered(RP_ID_INT64_T);
    while (file->window_busy) rp_progress_turn();
    file->window_busy = true;
    int error = rp_win_lock(RP_LOCK_EXCLUSIVE, 0, 0, file->window);
    if (!error)
        error = rp_accumulate(RP_DATA(&advance, 1, type), &RP_DATA(pointer, 1, type), (rp_target){0, 0, 1, type},
                              rp_object_find(RP_ID_SUM, RP_KIND_OP), file->window, NULL);
    if (!error) error = rp_win_flush(0, true, file->window);
    if (error) rp_file_unlock(file);
    return error;
}

int rp_file_unlock(rp_file *file)
{
    int error = rp_win_unlock(0, file->window);
    file->window_busy = false;
    return error;
}

static int check_view(const rp_file *file, bool at_pointer, rp_datatype *etype, rp_datatype *filetype)
{
    if (at_pointer && !(file->mode & RP_MODE_SEQUENTIAL))
        return rp_error(RP_ERR_ARG, "MPI_DISPLACEMENT_CURRENT is for sequential files");
    RP_TRY(rp_view_check_order(etype, file->mode & RP_MODE_RDONLY));
    return rp_view_check_order(filetype, file->mode & RP_MODE_RDONLY);
}

/* A view that one rank refuses changes nothing at any. */
int rp_file_set_view(rp_file *file, bool at_pointer, int64_t displacement, rp_datatype *etype, rp_datatype *filetype,
                     const char *representation, const rp_info *info)
{
    rp_view view;
    RP_TRY(rp_barrier(file->comm, RP_FORM_BLOCKING));
    int64_t pointer = file->shared_position;
    if (file->mode & RP_MODE_SEQUENTIAL)
        RP_TRY(rp_bcast(RP_BYTES(&pointer, sizeof pointer), 0, file->comm, RP_FORM_BLOCKING));
    int own = check_view(file, at_pointer, etype, filetype);
    if (!own)
        own = rp_view_make(at_pointer ? rp_view_offset(&file->view, pointer) : displacement, etype, filetype,
                           representation, &view);
    file->shared_position = 0;
    int error = rp_io_agree(own, file->comm);
    if (own || error) {
        file->shared_position = pointer;
        if (!own) rp_view_release(&view);
        RP_TRY(rp_barrier(file->comm, RP_FORM_BLOCKING));
        return error;
    }
    rp_view_release(&file->view);
    file->view = view;
    file->position = 0;
    return rp_hints_set(&file->hints, info, RP_FILE_HINTS);
}

static int give_type(rp_datatype *type, rp_datatype **given)
{
    if (rp_is_predefined(type)) return *given = type, RP_SUCCESS;
    return rp_type_dup(type, given);
}

int rp_file_get_view(const rp_file *file, int64_t *displacement, rp_datatype **etype, rp_datatype **filetype,
                     char *representation)
{
    *displacement = file->view.displacement;
    rp_give_string(rp_view_representation(&file->view), representation, RP_MAX_DATAREP_STRING, &(int){0});
    RP_TRY(give_type(file->view.etype, etype));
    return give_type(file->view.filetype, filetype);
}

static int move_pointer(const rp_file *file, int64_t *pointer, int64_t offset, int whence)
{
    int64_t size = 0;
    if (whence == RP_SEEK_END) RP_TRY(rp_io_size(file->descriptor, &size));
    offset += whence == RP_SEEK_END ? rp_view_position(&file->view, size) : whence == RP_SEEK_CUR ? *pointer : 0;
    if (offset < 0) return rp_error(RP_ERR_ARG, "that position is before the start of the view");
    *pointer = offset;
    return RP_SUCCESS;
}

int rp_file_seek(rp_file *file, int64_t offset, int whence, bool shared)
{
    RP_TRY(rp_file_check_seekable(file));
    if (whence != RP_SEEK_SET && whence != RP_SEEK_CUR && whence != RP_SEEK_END)
        return rp_error(RP_ERR_ARG, "whence is not one of the standard's");
    if (!shared) return move_pointer(file, &file->position, offset, whence);
    RP_TRY(check_same(offset, "offsets", file->comm));
    return rp_io_agree(file->comm->rank ? RP_SUCCESS : move_pointer(file, &file->shared_position, offset, whence),
                       file->comm);
}
