#include "mpi/typemap.h"

typedef struct {
    rp_visitor *visit;
    void *context;
    bool by_elements;
} walker;

static void walk(const walker *how, char *base, const rp_datatype *type, int64_t offset, int64_t size);

static void walk_run(const walker *how, char *base, const rp_run *run, int64_t offset, int64_t size)
{
    int64_t block_size = run->length * run->type->size;
    base += run->displacement + offset / block_size * run->stride;
    offset %= block_size;
    for (int64_t bytes; (bytes = RP_MIN(size, block_size - offset)); size -= bytes, offset = 0, base += run->stride)
        walk(how, base, run->type, offset, bytes);
}

static void walk(const walker *how, char *base, const rp_datatype *type, int64_t offset, int64_t size)
{
    if (!size) return;
    if (how->by_elements ? !type->run_count : type->dense)
        return how->visit(how->context, base + type->true_lb + offset, size, type);
    base += offset / type->size * type->extent;
    offset %= type->size;
    for (int64_t bytes; (bytes = RP_MIN(size, type->size - offset)); size -= bytes, offset = 0, base += type->extent) {
        if (type->solid && !how->by_elements) {
            how->visit(how->context, base + type->true_lb + offset, bytes, type);
            continue;
        }
        for (const rp_run *run = rp_run_at(type, offset);
             run < type->runs + type->run_count && run->start < offset + bytes; run++) {
            int64_t from = RP_MAX(offset, run->start),
                    to = RP_MIN(offset + bytes, run->start + run->blocks * run->length * run->type->size);
            walk_run(how, base, run, from - run->start, to - from);
        }
    }
}

void rp_walk_bytes(rp_data data, int64_t offset, int64_t size, rp_visitor *visit, void *context)
{
    walk(&(walker){visit, context, false}, data.base, data.type, offset, size);
}

void rp_walk_elements(rp_data data, rp_visitor *visit, void *context)
{
    walk(&(walker){visit, context, true}, data.base, data.type, 0, rp_data_size(data));
}

/* A predefined type is its number. Any other is minus one more than the number of its runs, its bounds, and the runs,
 * whose type is 0 where it is that of the run before. */
void rp_type_describe(const rp_datatype *type, rp_words *out)
{
    if (rp_is_predefined(type)) return RP_APPEND(out->words, out->count, type->holder.object.id);
    const int64_t head[] = {-type->run_count - 1, type->lb, type->extent};
    for (size_t i = 0; i < RP_LENGTH(head); i++) RP_APPEND(out->words, out->count, head[i]);
    for (const rp_run *run = type->runs; run < type->runs + type->run_count; run++) {
        const int64_t numbers[] = {run->displacement, run->length, run->blocks, run->stride};
        for (size_t i = 0; i < RP_LENGTH(numbers); i++) RP_APPEND(out->words, out->count, numbers[i]);
        if (run > type->runs && run[-1].type == run->type) RP_APPEND(out->words, out->count, 0);
        else rp_type_describe(run->type, out);
    }
}

rp_datatype *rp_type_from_description(const int64_t **words)
{
    const int64_t *head = (*words)++;
    if (*head > 0) return rp_retain(rp_datatype_numbered(*head));
    int64_t count = -*head - 1;
    RP_AUTO rp_run *runs = rp_zalloc(count, sizeof *runs);
    *words += 2;
    for (int64_t i = 0; i < count; i++) {
        const int64_t *numbers = *words;
        *words += numbers[4] ? 4 : 5;
        runs[i] = (rp_run){numbers[4] || !i ? rp_type_from_description(words) : rp_retain(runs[i - 1].type),
                           numbers[0],
                           numbers[1],
                           numbers[2],
                           numbers[3],
                           0};
    }
    rp_datatype *type = NULL;
    if (rp_datatype_build(rp_memdup(runs, count * sizeof *runs), count, &type))
        rp_die("a rank has described an impossible datatype");
    for (int64_t i = 0; i < count; i++) rp_datatype_release(runs[i].type);
    rp_datatype_set_bounds(type, head[1], head[2]);
    type->committed = true;
    return type;
}

void rp_data_span(rp_data data, int64_t *low, int64_t *high)
{
    int64_t across = (data.count - 1) * data.type->extent;
    *low = data.type->true_lb + RP_MIN(across, 0);
    *high = data.type->true_lb + data.type->true_extent + RP_MAX(across, 0);
}
