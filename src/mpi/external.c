#include "mpi/external.h"

#include "mpi/device.h"
#include "mpi/pack.h"
#include "mpi/scalar.h"
#include "mpi/typemap.h"

int64_t rp_external_size(const rp_datatype *type)
{
    int id = type->holder.object.id;
    int64_t size = 0;
    for (const rp_run *run = type->runs; run < type->runs + type->run_count; run++)
        size += run->blocks * run->length * rp_external_size(run->type);
    return type->run_count                                 ? size
           : id == RP_ID_LONG || id == RP_ID_UNSIGNED_LONG ? 4
           : id == RP_ID_WCHAR                             ? 2
                                                           : type->size;
}

typedef struct {
    char *external;
    bool packing;
} converter;

static void reverse(char *to, const char *from, int64_t size)
{
    for (int64_t i = 0; i < size; i++) to[i] = from[size - 1 - i];
}

static void convert_long_double(char *native, char *external, bool packing)
{
    long double ours = 0;
    rp_quad theirs;
    if (packing) memcpy(&ours, native, sizeof ours), theirs = ours, reverse(external, (char *)&theirs, sizeof theirs);
    else
        reverse((char *)&theirs, external, sizeof theirs), ours = (long double)theirs,
                                                           memcpy(native, &ours, sizeof ours);
}

/* This host is little-endian, so the bytes that a shorter form lacks come last. */
static void convert(void *context, char *native, int64_t size, const rp_datatype *type)
{
    converter *work = context;
    int parts = (type->scalar >= RP_SCALAR_FLOAT_COMPLEX && type->scalar <= RP_SCALAR_QUAD_COMPLEX) ||
                        type->holder.object.id == RP_ID_COMPLEX4
                    ? 2
                    : 1;
    int64_t ours = type->size / parts, theirs = rp_external_size(type) / parts;
    for (char *end = native + size; native < end; native += ours, work->external += theirs) {
        if (type->scalar == RP_SCALAR_LONG_DOUBLE || type->scalar == RP_SCALAR_LONG_DOUBLE_COMPLEX) {
            convert_long_double(native, work->external, work->packing);
        } else if (work->packing) {
            reverse(work->external, native, theirs);
        } else {
            reverse(native, work->external, theirs);
            memset(native + theirs, type->scalar == RP_SCALAR_I64 && *work->external & 0x80 ? -1 : 0, ours - theirs);
        }
    }
}

static void convert_device_range(void *context, char *native, int64_t size, const rp_datatype *type)
{
    const converter *work = context;
    RP_AUTO char *host_copy = rp_alloc(size);
    if (work->packing) rp_device_copy_bytes(host_copy, native, size);
    convert(context, host_copy, size, type);
    if (!work->packing) rp_device_copy_bytes(native, host_copy, size);
}

void rp_external_convert(rp_data data, char *external, bool packing)
{
    rp_walk_elements(data, rp_is_device_view(data.type) ? convert_device_range : convert,
                     &(converter){external, packing});
}

int rp_external_check_name(const char *representation)
{
    if (!strcmp(representation, "external32")) return RP_SUCCESS;
    return rp_error(RP_ERR_UNSUPPORTED_DATAREP, "the representation is \"%s\", but must be \"external32\"",
                    representation);
}

int rp_external_pack_at(const char *representation, rp_data data, const void *packed, int64_t room, int64_t *position,
                        bool packing)
{
    RP_TRY(rp_external_check_name(representation));
    RP_TRY(rp_data_check(data));
    int64_t size = data.count * rp_external_size(data.type);
    RP_TRY(rp_pack_check(packed, room, *position, size));
    char *external = (char *)packed + *position;
    RP_AUTO char *host_copy = size > 0 && rp_is_device_memory(external) ? rp_alloc(size) : NULL;
    if (host_copy && !packing) rp_device_copy_bytes(host_copy, external, size);
    rp_external_convert(data, host_copy ? host_copy : external, packing);
    if (host_copy && packing) rp_device_copy_bytes(external, host_copy, size);
    *position += size;
    return RP_SUCCESS;
}
