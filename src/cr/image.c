#include "cr/image.h"

#include "cr/carried.h"
#include "cr/clocks.h"
#include "cr/code.h"
#include "cr/criu.h"
#include "cr/limits.h"
#include "cr/pagemap.h"
#include "cr/parts.h"
#include "cr/processor.h"
#include "cr/record.h"
#include "cr/sandbox.h"
#include "cr/swaps.h"
#include "cr/sysv.h"
#include "cr/timers.h"
#include "cr/workbench.h"
#include "util/fault.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <unistd.h>

enum { IMAGES_IN_MEMORY = 16 << 20 };

rp_json *rp_image_load(const char *snapshot, int rank, rp_why *why)
{
    RP_AUTO char *path = rp_format("%s/%d.json", snapshot, rank);
    return rp_record_load(path, why);
}

char *rp_image_input(int rank, size_t *size, rp_why *why)
{
    RP_AUTO char *path = rp_work_path(rank, RP_WORK_INPUT);
    *size = 0;
    char *input = rp_read_file(path, SIZE_MAX, size);
    if (!input && errno == ENOENT) return rp_strdup("");
    if (!input) rp_explain(why, "cannot read %s: %m", path);
    return input;
}

static int fetch(const char *snapshot, const rp_json *record, rp_chunk_sink sink, rp_why *why)
{
    RP_AUTO_INDEX rp_index index = {0};
    return rp_index_load(snapshot, record, &index, why) ? -1 : rp_pack_fetch(snapshot, &index, &sink, why);
}

static bool wants_all(void *context, const rp_chunk *chunk) { return (void)context, (void)chunk, true; }

static int discard(void *context, const rp_chunk *chunk, const char *bytes, rp_why *why)
{
    return (void)context, (void)chunk, (void)bytes, (void)why, 0;
}

int rp_image_verify(const char *snapshot, int rank, rp_why *why)
{
    RP_AUTO_JSON rp_json *record = rp_image_load(snapshot, rank, why);
    if (!record || !rp_json_int(record, "pid")) return record ? 0 : -1;
    if (rp_code_verify(snapshot, rp_json_text(record, "code"), why) ||
        rp_carried_verify(rp_json_field(record, "carried"), snapshot, why) ||
        rp_sysv_verify(rp_json_field(record, "sysv"), snapshot, why) ||
        rp_held_verify(rp_json_field(record, "files"), snapshot, why))
        return -1;
    return fetch(snapshot, record, (rp_chunk_sink){wants_all, discard, NULL}, why);
}

static int bring_code(const char *snapshot, const char *name, rp_why *why)
{
    RP_AUTO char *stored = rp_code_in_store(snapshot, name), *running = rp_format(RP_SANDBOX_HOME "/%s", name);
    rp_checksum copied;
    if (!access(running, F_OK)) return 0;
    if (errno != ENOENT) return rp_fail(why, "cannot access %s: %m", running);
    return rp_code_verify(snapshot, name, why) ? -1 : rp_code_copy(stored, RP_SANDBOX_HOME, &copied, why);
}

int rp_image_check(const rp_held_origin *origin, int rank, const char *scratch, rp_why *why)
{
    const char *snapshot = origin->snapshot;
    RP_AUTO_JSON rp_json *record = rp_image_load(snapshot, rank, why);
    if (!record || !rp_json_int(record, "pid")) return record ? 0 : -1;
    RP_AUTO char *work = rp_work_path(rank, "");
    rp_part_access access = {work, .parts = rp_json_field(record, "parts")};
    int64_t size = 0;
    RP_JSON_EACH (part, access.parts) size += rp_json_int(part, "size");
    if (rp_processor_check(rp_json_text(record, "processor"), why) || rp_processor_check_state(record, why) ||
        rp_criu_check_version(rp_json_text(record, "criu"), why) ||
        rp_work_open(rank, size > IMAGES_IN_MEMORY ? scratch : NULL, why) ||
        rp_parts_create_files(work, access.parts, why) || fetch(snapshot, record, rp_parts_sink(&access), why) ||
        rp_pagemap_make_portable(work, why) || bring_code(snapshot, rp_json_text(record, "code"), why) ||
        rp_carried_bring(rp_json_field(record, "carried"), snapshot, rank, why) ||
        rp_sysv_create(rp_json_field(record, "sysv"), snapshot, rank, origin->ranks, why))
        return -1;
    return rp_held_check(rp_json_field(record, "files"), origin, why);
}

int rp_image_restore(const char *snapshot, int rank, const int streams[3], rp_why *why)
{
    RP_AUTO char *work = rp_work_path(rank, ""), *swaps = rp_swaps_directory(rank);
    RP_AUTO_JSON rp_json *record = rp_fault("restore", why) ? NULL : rp_image_load(snapshot, rank, why);
    if (!record || !rp_json_int(record, "pid")) return record ? 0 : -1;
    rp_criu_pipe pipes[3];
    for (int i = 0; i < 3; i++) {
        uint64_t inode = json_object_get_int64(rp_json_at(rp_json_field(record, "pipes"), i));
        pipes[i] = (rp_criu_pipe){inode, inode ? streams[i] : -1};
    }
    RP_AUTO_FROZEN rp_frozen tree = {0};
    if (rp_frozen_from_json(rp_json_field(record, "threads"), &tree, why) ||
        rp_clocks_continue((rp_clocks){rp_json_int(record, "monotonic"), rp_json_int(record, "boottime")}, why) ||
        rp_criu_restore(&tree, work, swaps, pipes, why) || rp_processor_restore_state(record, &tree, why) ||
        rp_sysv_attach(rp_json_field(record, "sysv"), snapshot, why) ||
        rp_timers_restore(rp_json_field(record, "timers"), why))
        return -1;
    rp_limits_restore(rp_json_field(record, "limits"));
    return 0;
}

int rp_image_fill_memory(const char *snapshot, int rank, rp_why *why)
{
    RP_AUTO char *work = rp_work_path(rank, "");
    RP_AUTO_JSON rp_json *record = rp_image_load(snapshot, rank, why);
    if (!record || !rp_json_int(record, "pid")) return record ? 0 : -1;
    return fetch(snapshot, record, rp_parts_sink(&(rp_part_access){work, rp_json_field(record, "parts"), true}), why);
}
