#include "mpi/io/view.h"

#include "mpi/device.h"
#include "mpi/external.h"
#include "mpi/pack.h"
#include "mpi/typemap.h"
#include "runtime/gate.h"

typedef int converter(void *memory, uintptr_t type, int64_t count, void *stored, int64_t position, void *extra);
typedef int measurer(uintptr_t type, int64_t *extent, void *extra);

struct rp_representation {
    const char *name;
    const rp_representation *next;
    converter *read, *write; /* the rest is for the program's own */
    measurer *extent;
    void *extra;
    bool large;
};

static const rp_representation native = {.name = "native"}, internal = {.name = "internal", &native},
                               external = {.name = "external32", &internal}, *newest = &external;

static const rp_representation *find(const char *name)
{
    const rp_representation *each = newest;
    while (each && strcasecmp(each->name, name) != 0) each = each->next;
    return each;
}

int rp_representation_register(bool large, const char *name, void *read, void *write, void *extent, void *extra)
{
    if (!*name || strlen(name) >= RP_MAX_DATAREP_STRING) return rp_error(RP_ERR_ARG, "the name is empty or too long");
    if (find(name)) return rp_error(RP_ERR_DUP_DATAREP, "there is a representation called %s already", name);
    if (rp_face_language() != RP_C) return rp_error(RP_ERR_CONVERSION, "conversion functions must be written in C");
    newest =
        rp_memdup(&(rp_representation){rp_strdup(name), newest, read, write, extent, extra, large}, sizeof *newest);
    return RP_SUCCESS;
}

const char *rp_view_representation(const rp_view *view) { return view->representation->name; }
bool rp_view_converts(const rp_view *view)
{
    return view->representation != &native && view->representation != &internal;
}

static int basic_in_file(const rp_representation *how, const rp_datatype *type, rp_datatype **stored)
{
    int64_t size = rp_external_size(type);
    if (how->extent) {
        uintptr_t handle = rp_face_handle(type->holder.object.id, RP_C);
        rp_gate_leave();
        int code = how->extent(handle, &size, how->extra);
        rp_gate_enter();
        if (code || size < 1) return rp_error(RP_ERR_CONVERSION, "the extent function of %s has failed", how->name);
    }
    return rp_datatype_build(rp_memdup(&(rp_run){.type = rp_byte, .length = size, .blocks = 1}, sizeof(rp_run)), 1,
                             stored);
}

static bool counts_in_bytes(const rp_datatype *type)
{
    int combiner = type->recipe.combiner;
    return combiner == RP_COMBINER_HVECTOR || combiner == RP_COMBINER_HINDEXED ||
           combiner == RP_COMBINER_HINDEXED_BLOCK || combiner == RP_COMBINER_STRUCT || combiner == RP_COMBINER_RESIZED;
}

/* Returns a reference. Displacements that were given in elements grow and shrink with them. */
static int type_in_file(const rp_view *view, rp_datatype *type, rp_datatype **stored)
{
    if (!rp_view_converts(view) || !type->size) return *stored = rp_retain(type), RP_SUCCESS;
    if (rp_is_predefined(type) || !type->run_count) return basic_in_file(view->representation, type, stored);
    RP_AUTO rp_run *runs = rp_memdup(type->runs, type->run_count * sizeof *runs);
    int64_t done = 0, before = 1, after = 1;
    int error = RP_SUCCESS;
    for (; done < type->run_count && !(error = type_in_file(view, type->runs[done].type, &runs[done].type)); done++) {
        if (!counts_in_bytes(type) && type->runs[done].type->extent)
            before = type->runs[done].type->extent, after = runs[done].type->extent;
        runs[done].displacement = (int64_t)((__int128)runs[done].displacement * after / before);
        runs[done].stride = (int64_t)((__int128)runs[done].stride * after / before);
    }
    if (!error) error = rp_datatype_build(rp_memdup(runs, done * sizeof *runs), done, stored);
    if (!error && type->resized)
        rp_datatype_set_bounds(*stored, (int64_t)((__int128)type->lb * after / before),
                               (int64_t)((__int128)type->extent * after / before));
    while (done--) rp_datatype_release(runs[done].type);
    return error;
}

int rp_view_measure(const rp_view *view, rp_datatype *type, int64_t *size, int64_t *extent)
{
    rp_datatype *stored;
    RP_TRY(type_in_file(view, type, &stored));
    if (size) *size = stored->size;
    if (extent) *extent = stored->extent;
    rp_datatype_release(stored);
    return RP_SUCCESS;
}

typedef struct {
    bool may_overlap, wrong;
    char *least;
} order_check;

static void check_stretch(void *context, char *address, int64_t size, const rp_datatype *type)
{
    (void)type;
    order_check *check = context;
    check->wrong |= (intptr_t)address < (intptr_t)check->least;
    check->least = check->may_overlap ? address : address + size;
}

int rp_view_check_order(rp_datatype *type, bool may_overlap)
{
    order_check check = {.may_overlap = may_overlap};
    if (type->size) rp_walk_bytes(RP_DATA(NULL, 1, type), 0, type->size, check_stretch, &check);
    return check.wrong
               ? rp_error(RP_ERR_IO,
                          "a view's displacements must not be negative or fall, nor overlap if the file can be written")
               : RP_SUCCESS;
}

int rp_view_make(int64_t displacement, rp_datatype *etype, rp_datatype *filetype, const char *representation,
                 rp_view *view)
{
    *view = (rp_view){.displacement = displacement, .representation = find(representation)};
    if (!view->representation)
        return rp_error(RP_ERR_UNSUPPORTED_DATAREP, "there is no representation called %s", representation);
    if (displacement < 0) return rp_error(RP_ERR_ARG, "the displacement is negative");
    if (!etype->committed || !filetype->committed)
        return rp_error(RP_ERR_TYPE, "the etype or filetype is not committed");
    if (etype->size ? filetype->size % etype->size : filetype->size)
        return rp_error(RP_ERR_TYPE, "the filetype is not made of etypes");
    RP_TRY(rp_view_measure(view, etype, &view->unit, NULL));
    RP_TRY(type_in_file(view, filetype, &view->layout));
    view->unit = RP_MAX(view->unit, 1);
    view->etype = rp_retain(etype);
    view->filetype = rp_retain(filetype);
    return RP_SUCCESS;
}

void rp_view_release(rp_view *view)
{
    rp_datatype_release(view->etype), rp_datatype_release(view->filetype), rp_datatype_release(view->layout);
}

static void add_piece(void *context, char *address, int64_t size, const rp_datatype *type)
{
    (void)type;
    rp_pieces *pieces = context;
    rp_piece *last = pieces->count ? &pieces->items[pieces->count - 1] : NULL;
    if (last && last->offset + last->size == (int64_t)address) last->size += size;
    else RP_APPEND(pieces->items, pieces->count, (rp_piece){(int64_t)address, size});
}

rp_pieces rp_view_pieces(const rp_view *view, int64_t start, int64_t size)
{
    rp_pieces pieces = {0};
    if (size && view->layout->size)
        rp_walk_bytes(RP_DATA(view->displacement, 1, view->layout), start, size, add_piece, &pieces);
    return pieces;
}

int64_t rp_view_offset(const rp_view *view, int64_t position)
{
    RP_AUTO rp_piece *piece = rp_view_pieces(view, position * view->unit, 1).items;
    return piece ? piece->offset : view->displacement;
}

int64_t rp_view_position(const rp_view *view, int64_t offset)
{
    if (!view->layout->size || view->layout->extent <= 0) return 0;
    int64_t low = 0, high = (offset / view->layout->extent + 1) * (view->layout->size / view->unit);
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (rp_view_offset(view, middle) < offset) low = middle + 1;
        else high = middle;
    }
    return low;
}

int rp_view_convert(const rp_view *view, rp_data data, char *stored, bool writing)
{
    const rp_representation *how = view->representation;
    converter *convert = writing ? how->write : how->read;
    int64_t items = data.count * data.type->elements, size;
    if (!how->extent) return rp_external_convert(data, stored, writing), RP_SUCCESS;
    if (!convert) {
        RP_TRY(rp_view_measure(view, data.type, &size, NULL));
        if (size != data.type->size)
            return rp_error(RP_ERR_CONVERSION, "%s changes sizes, but has no function to convert", how->name);
        if (writing) rp_pack(data, 0, stored, rp_data_size(data));
        else rp_unpack(data, 0, stored, rp_data_size(data));
        return RP_SUCCESS;
    }
    if (items > INT32_MAX && !how->large)
        return rp_error(RP_ERR_VALUE_TOO_LARGE, "%s takes no more items than an int counts", how->name);
    uintptr_t handle = rp_face_handle(rp_get_host_type(data.type)->holder.object.id, RP_C);
    rp_gate_leave();
    int code = convert(data.base, handle, items, stored, 0, how->extra);
    rp_gate_enter();
    return code ? rp_error(RP_ERR_CONVERSION, "a conversion function of %s returned %d", how->name, code) : RP_SUCCESS;
}
