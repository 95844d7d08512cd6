#include "cr/carried.h"
#include "cr/clocks.h"
#include "cr/code.h"
#include "cr/cores.h"
#include "cr/criu.h"
#include "cr/image.h"
#include "cr/limits.h"
#include "cr/obstacles.h"
#include "cr/parts.h"
#include "cr/processor.h"
#include "cr/record.h"
#include "cr/sandbox.h"
#include "cr/swaps.h"
#include "cr/sysv.h"
#include "cr/timers.h"
#include "cr/twin.h"
#include "cr/workbench.h"
#include "util/fault.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What rp_image_save leaves for rp_image_flush. */
#define RECORD "record"
#define INDEX "index"

static char *pack_name(const rp_draft *draft, int rank) { return rp_format("%d.%d.pack", rank, draft->sequence); }

/* Without one, everything is written. */
static rp_json *base_record(const rp_draft *draft, int rank)
{
    rp_why ignored;
    return *draft->base ? rp_image_load(draft->base, rank, &ignored) : NULL;
}

static int store(const rp_draft *draft, int rank, const rp_json *record, rp_index *index, bool only_urgent, rp_why *why)
{
    rp_why ignored;
    RP_AUTO_INDEX rp_index base = {0};
    RP_AUTO_JSON rp_json *earlier = base_record(draft, rank);
    if (rp_json_field(earlier, "index") && rp_index_load(draft->base, earlier, &base, &ignored)) rp_index_free(&base);
    RP_AUTO char *work = rp_work_path(rank, "");
    rp_chunk_source source =
        rp_parts_source(&(rp_part_access){work, .parts = rp_json_field(record, "parts")}, !only_urgent);
    return rp_pack_store(draft->path, index, only_urgent, draft->base, &base, &source, why);
}

/* If there can be no twin, the pages are stored at once. */
static int list_pages(const rp_image_source *source, rp_json *parts, rp_index *index, rp_why *why)
{
    RP_AUTO char *work = rp_work_path(source->rank, "");
    const rp_frozen *frozen = source->frozen;
    for (const pid_t *pid = frozen->processes; pid < frozen->processes + frozen->process_count; pid++) {
        pid_t twin = source->timing == RP_PAGES_FROM_TWINS && !rp_fault("twin", why) ? rp_twin_make(*pid, why) : 0;
        if (twin > 0 && rp_work_note_twin(source->rank, twin, why)) return -1;
        size_t first = index->count;
        if (rp_parts_add_process(work, frozen, *pid, RP_MAX(twin, 0), parts, index, why)) return -1;
        while (twin <= 0 && source->timing != RP_PAGES_AT_FLUSH && first < index->count)
            index->chunks[first++].urgent = true;
    }
    return 0;
}

static void describe(const rp_image_source *source, rp_json *record)
{
    rp_clocks clocks = rp_clocks_read();
    rp_json *pipes = json_object_new_array();
    for (int i = 0; i < 3; i++) rp_json_push(pipes, (int64_t)source->pipes[i]);
    rp_json_set(record, "pid", source->root);
    rp_json_set(record, "code", source->code);
    rp_json_set(record, "pipes", pipes);
    rp_json_set(record, "monotonic", clocks.monotonic);
    rp_json_set(record, "boottime", clocks.boottime);
    rp_json_set(record, "threads", rp_frozen_to_json(source->frozen));
    RP_AUTO char *features = rp_processor_features();
    rp_json_set(record, "processor", features);
    rp_json_set(record, "criu", rp_criu_get_version());
    rp_json_set(record, "timers", rp_timers_save(source->holdings.own));
    rp_json_set(record, "limits", rp_limits_save(source->frozen));
}

static bool put(rp_json *record, const char *key, rp_json *value) { return value && !rp_json_set(record, key, value); }

/* All that the rank holds and CRIU is not to deal with. */
static int save_surroundings(const rp_draft *draft, const rp_image_source *source, rp_json *record, rp_why *why)
{
    const rp_neighbourhood *holdings = &source->holdings;
    RP_AUTO_JSON rp_json *earlier = base_record(draft, source->rank);
    rp_held_target target = {
        draft->path, draft->store, source->host, draft->base, rp_json_field(earlier, "files"), draft->base_generation};
    if ((source->moving && rp_obstacles_to_moving(holdings->own, why)) ||
        rp_obstacles_clear(holdings->own, source->frozen, why) ||
        !put(record, "processor_state", rp_processor_save_state(source->frozen, why)) ||
        !put(record, "sysv", rp_sysv_save(holdings, draft->path, why)) ||
        !put(record, "carried", rp_carried_save(holdings->own, why)) ||
        !put(record, "files", rp_held_save(holdings, rp_json_field(record, "carried"), &target, why)))
        return -1;
    if (!source->moving || rp_sysv_can_move(rp_json_field(record, "sysv"))) return 0;
    return rp_fail(why, "it has System V objects; move it by a checkpoint and a restart");
}

static int save_processes(const rp_draft *draft, const rp_image_source *source, bool divert, rp_json *record,
                          rp_why *why)
{
    RP_AUTO char *work = rp_work_path(source->rank, ""), *name = pack_name(draft, source->rank);
    RP_AUTO char *swaps = rp_swaps_directory(source->rank);
    RP_AUTO_INDEX rp_index index = {.packs = json_object_new_array()};
    if (rp_clocks_share(source->root, why)) return -1;
    describe(source, record);
    rp_json *parts = json_object_new_array(), *own = json_object_new_object();
    rp_json_set(own, "name", name);
    rp_json_push(index.packs, own);
    rp_json_set(record, "parts", parts);
    rp_json_set(record, "packs", json_object_get(index.packs));
    RP_AUTO_SHARED_RUNS rp_shared_runs shared = {0};
    if (save_surroundings(draft, source, record, why) || rp_shared_memory_prepare(source->holdings.own, &shared, why) ||
        (source->input_size && rp_work_append(source->rank, RP_WORK_INPUT, source->input, source->input_size, why)) ||
        (divert && rp_parts_divert_pages(work, source->frozen->process_count, why)) || rp_fault("dump", why) ||
        rp_criu_dump(source->root, source->frozen, work, swaps, why) || rp_cores_strip(work, source->shielded, why) ||
        (divert && list_pages(source, parts, &index, why)) ||
        rp_parts_add_shared_memory(work, &shared, parts, &index, why) || rp_parts_add_files(work, parts, &index, why))
        return -1;
    bool urgent = false;
    for (size_t i = 0; i < index.count; i++) urgent |= index.chunks[i].urgent;
    if (urgent && store(draft, source->rank, record, &index, true, why)) return -1;
    return rp_work_append(source->rank, INDEX, index.chunks, index.count * sizeof(rp_chunk), why);
}

/* CRIU puts the contents of nameless files into its images. Those of an open memfd come before the process's own pages,
 * which then cannot be told apart in advance, and so are written too. */
int rp_image_save(const rp_draft *draft, const rp_image_source *source, rp_why *why)
{
    RP_AUTO_JSON rp_json *record = json_object_get(source->notes);
    bool nameless = false, memfd = false;
    RP_EACH_HOLDING (held, source->holdings.own)
        nameless |= held->gone && (held->writes || held->how == RP_HELD_OPEN),
            memfd |= held->how == RP_HELD_OPEN && !strncmp(held->path, "/memfd:", 7);
    rp_json_set(record, "host", source->host);
    if (rp_work_open(source->rank, nameless ? draft->path : NULL, why)) return -1;
    if (source->root && save_processes(draft, source, !memfd, record, why)) return -1;
    const char *text = json_object_to_json_string(record);
    return rp_work_append(source->rank, RECORD, text, strlen(text), why);
}

static int flush_code(const char *snapshot, const char *name, rp_why *why)
{
    RP_AUTO char *stored = rp_code_in_store(snapshot, name), *parent = rp_code_in_store(snapshot, "");
    RP_AUTO char *running = rp_format(RP_SANDBOX_HOME "/%s", name);
    rp_checksum copied;
    if (!access(stored, F_OK)) return 0;
    if (errno != ENOENT) return rp_fail(why, "cannot access %s: %m", stored);
    return rp_code_copy(running, parent, &copied, why);
}

static int flush_processes(const rp_draft *draft, int rank, rp_json *record, rp_why *why)
{
    RP_AUTO char *path = rp_work_path(rank, INDEX);
    size_t size = 0;
    RP_AUTO_INDEX rp_index index = {(rp_chunk *)rp_read_file(path, SIZE_MAX, &size), 0,
                                    json_object_get(rp_json_field(record, "packs"))};
    if (!index.chunks) return rp_fail(why, "cannot read %s: %m", path);
    index.count = size / sizeof(rp_chunk);
    if (store(draft, rank, record, &index, false, why) || rp_pack_seal(draft->path, &index, record, why)) return -1;
    RP_JSON_EACH (part, rp_json_field(record, "parts")) json_object_object_del(part, "source");
    if (flush_code(draft->path, rp_json_text(record, "code"), why) ||
        rp_carried_flush(rp_json_field(record, "carried"), draft->path, why))
        return -1;
    return rp_held_flush(rp_json_field(record, "files"), draft->path, why);
}

int rp_image_flush(const rp_draft *draft, int rank, rp_why *why)
{
    RP_AUTO char *left = rp_work_path(rank, RECORD), *path = rp_format("%s/%d.json", draft->path, rank);
    RP_AUTO_JSON rp_json *record = rp_fault("flush", why) ? NULL : rp_json_load(left, why);
    if (!record || (rp_json_int(record, "pid") && flush_processes(draft, rank, record, why))) return -1;
    return rp_record_store(path, record, why);
}

int64_t rp_image_bytes(const rp_draft *draft, int rank)
{
    RP_AUTO char *name = pack_name(draft, rank), *path = rp_format("%s/%s", draft->path, name);
    struct stat info;
    return stat(path, &info) ? 0 : info.st_size;
}
