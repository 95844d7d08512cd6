#include "mpi/io/access.h"

#include "mpi/coll/collective.h"
#include "mpi/io/two_phase.h"
#include "mpi/pack.h"

/* Each rank's share begins where that of the one before ends. */
static int take_in_order(rp_file *file, int64_t length, int64_t *position)
{
    rp_comm *comm = file->comm;
    int64_t end = length, start = 0;
    RP_TRY(rp_scan(RP_IN_PLACE, RP_DATA(&end, 1, rp_datatype_numbered(RP_ID_INT64_T)),
                   rp_object_find(RP_ID_SUM, RP_KIND_OP), false, comm, RP_FORM_BLOCKING));
    if (comm->rank == comm->size - 1) RP_TRY(rp_file_advance(file, end, &start));
    RP_TRY(rp_bcast(RP_BYTES(&start, sizeof start), comm->size - 1, comm, RP_FORM_BLOCKING));
    *position = start + end - length;
    return RP_SUCCESS;
}

/* Moves the bytes as the file has them. A read that meets the end of the file lowers *size. */
static int move(rp_file *file, int how, int64_t position, char *bytes, int64_t *size)
{
    bool writing = how & RP_IO_WRITE;
    int64_t file_size = INT64_MAX;
    rp_pieces pieces = rp_view_pieces(&file->view, position * file->view.unit, *size);
    RP_AUTO void *list = pieces.items;
    RP_TRY(rp_file_update_cache_mode(file));
    if (!writing) RP_TRY(rp_io_size(file->descriptor, &file_size));
    *size = rp_pieces_clip(&pieces, file_size);
    if (how & RP_IO_ALL && !file->atomic)
        return rp_io_move_together(file->descriptor, pieces, bytes, writing, file->comm);
    return rp_io_move(file->descriptor, pieces, bytes, writing);
}

static int move_atomically(rp_file *file, int how, int64_t position, char *bytes, int64_t *size)
{
    RP_TRY(rp_file_lock(file, 0, &(int64_t){0}));
    int error = move(file, how, position, bytes, size);
    RP_TRY(rp_file_unlock(file));
    return error;
}

/* `item` is the size of one of the data's elements in the file. */
static int transfer(rp_file *file, int how, int64_t position, rp_data data, int64_t item, int64_t *size)
{
    bool writing = how & RP_IO_WRITE, converting = rp_view_converts(&file->view);
    RP_AUTO char *staging = converting || !rp_data_is_contiguous(data) ? rp_alloc(*size) : NULL;
    if (writing && converting) RP_TRY(rp_view_convert(&file->view, data, staging, true));
    else if (writing && staging) rp_pack(data, 0, staging, *size);
    RP_TRY((file->atomic ? move_atomically : move)(file, how, position, staging ? staging : rp_data_start(data), size));
    if (!writing && converting && *size)
        return rp_view_convert(&file->view, rp_data_slice(data, 0, *size / item), staging, false);
    if (!writing && staging) rp_unpack(data, 0, staging, *size);
    return RP_SUCCESS;
}

int rp_file_access(rp_file *file, int how, int64_t position, rp_data data, rp_status *status)
{
    int64_t item, unit = file->view.unit;
    bool shared = how & (RP_IO_SHARED | RP_IO_ORDERED), own = !shared && !(how & RP_IO_AT);
    RP_TRY(rp_data_check(data));
    RP_TRY(rp_file_check_mode(file, how & RP_IO_WRITE));
    if (!shared) RP_TRY(rp_file_check_seekable(file));
    if (position < 0) return rp_error(RP_ERR_ARG, "the offset is negative");
    RP_TRY(rp_view_measure(&file->view, data.type, &item, NULL));
    int64_t size = data.count * item;
    if (size % unit) return rp_error(RP_ERR_TYPE, "the data is not a whole number of the view's etypes");

    if (how & RP_IO_ORDERED) RP_TRY(take_in_order(file, size / unit, &position));
    else if (shared) RP_TRY(rp_file_advance(file, size / unit, &position));
    else if (own) position = file->position, file->position += size / unit;
    int64_t wanted = size;
    int error = transfer(file, how, position, data, item, &size);
    if (own) file->position -= (wanted - (error ? 0 : size)) / unit;
    if (status)
        rp_status_set(status, RP_ANY_SOURCE, RP_ANY_TAG,
                      item == data.type->size ? size : size / item * data.type->size);
    return error;
}

int rp_file_start(rp_file *file, int how, int64_t position, rp_data data, rp_request **request)
{
    rp_status status;
    RP_TRY(rp_file_access(file, how & ~RP_IO_ALL, position, data, &status));
    return rp_request_finished(file->comm, status, request);
}

int rp_file_begin(rp_file *file, int how, int64_t position, rp_data data)
{
    if (file->split.filled) return rp_error(RP_ERR_IO, "a split collective is under way on this file already");
    int error = rp_file_access(file, how, position, data, &file->split);
    file->split.filled = !error;
    return error;
}

int rp_file_end(rp_file *file, rp_status *status)
{
    if (!file->split.filled) return rp_error(RP_ERR_IO, "no split collective is under way on this file");
    if (status) *status = file->split;
    file->split.filled = false;
    return RP_SUCCESS;
}
