/* The part of processor.h that deals with the XSAVE area. CRIU saves neither AMX's registers nor the permission to use
 * them, and does not notice that the area is larger on the new host. */
#include "cr/processor.h"

#include "cr/lazy_binder.h"
#include "cr/puppet.h"
#include "util/process.h"

#include <cpuid.h>
#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The requests of arch_prctl from Linux 5.16, which older headers lack. */
enum { GET_SUPPORTED = 0x1021, GET_PERMITTED = 0x1022, REQUEST_PERMISSION = 0x1023 };

/* The numbers of state components, which are also their bits in XCR0 and in an area's header. */
enum { TILE_CONFIG = 17, TILE_DATA = 18 };

static bool has_component(uint64_t components, int component) { return components >> component & 1; }

static uint64_t get_enabled_components(void)
{
    unsigned low, high, features = 0, unused;
    if (!__get_cpuid(1, &unused, &unused, &features, &unused) || !(features & bit_OSXSAVE)) return 0;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (uint64_t)high << 32 | low;
}

static bool host_has_tiles(void)
{
    uint64_t supported = 0;
    return !syscall(SYS_arch_prctl, GET_SUPPORTED, &supported) && has_component(supported, TILE_DATA);
}

const char *rp_processor_find_unsaved_registers(pid_t thread)
{
    struct {
        char legacy_area[512];
        uint64_t in_use;
    } area = {0};
    ptrace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, &(struct iovec){.iov_base = &area, .iov_len = sizeof area});
    return has_component(area.in_use, TILE_CONFIG) || has_component(area.in_use, TILE_DATA) ? "AMX tile" : NULL;
}

static int read_permitted_components(pid_t pid, uint64_t *components, rp_why *why)
{
    rp_puppet puppet;
    if (!rp_puppet_grasp(&puppet, pid)) return rp_fail(why, "cannot stop process %d: %m", pid);
    uint64_t address = rp_puppet_map_memory(&puppet, sizeof *components, MAP_PRIVATE);
    bool succeeded = address && !rp_puppet_call(&puppet, SYS_arch_prctl, GET_PERMITTED, address, 0) &&
                     rp_process_copy(pid, false, components, address, sizeof *components);
    if (address) rp_puppet_call(&puppet, SYS_munmap, address, sizeof *components, 0);
    rp_puppet_let_go(&puppet);
    return succeeded ? 0 : rp_fail(why, "cannot find out whether process %d may use AMX", pid);
}

rp_json *rp_processor_save_state(const rp_frozen *frozen, rp_why *why)
{
    RP_AUTO_JSON rp_json *state = json_object_new_object();
    rp_json *tile_pids = json_object_new_array();
    rp_json_set(state, "amx_pids", tile_pids);
    for (size_t i = 0; i < frozen->process_count; i++) {
        uint64_t permitted = 0;
        if (host_has_tiles() && read_permitted_components(frozen->processes[i], &permitted, why)) return NULL;
        if (has_component(permitted, TILE_DATA)) rp_json_push(tile_pids, frozen->processes[i]);
    }
    rp_json_set(state, "xsave_components", (int64_t)get_enabled_components());
    return json_object_get(state);
}

int rp_processor_check_state(const rp_json *record, rp_why *why)
{
    const rp_json *state = rp_json_field(record, "processor_state");
    if (rp_json_length(rp_json_field(state, "amx_pids")) && !host_has_tiles())
        return rp_fail(why, "it uses AMX, which this host's processor or kernel lacks; restart it on one like the old");
    return 0;
}

static int enlarge_binder_frames(const rp_frozen *threads, rp_why *why)
{
    for (size_t i = 0; i < threads->thread_count; i++) {
        pid_t id = threads->threads[i].id;
        bool is_leader = !syscall(SYS_tgkill, id, id, 0);
        if (is_leader && rp_lazy_binder_enlarge_frame(id, why)) return -1;
    }
    return 0;
}

int rp_processor_restore_state(const rp_json *record, const rp_frozen *threads, rp_why *why)
{
    const rp_json *state = rp_json_field(record, "processor_state");
    RP_JSON_EACH (pid, rp_json_field(state, "amx_pids")) {
        long result = rp_call_in(json_object_get_int(pid), SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA, 0);
        if (result) return rp_fail(why, "cannot let it use AMX again: %s", strerror((int)-result));
    }
    /* A record of 0.2.0 does not say who had the permission. A process that is refused now cannot have had it. */
    if (!state && host_has_tiles() && strstr(rp_json_text(record, "processor"), "AMX_TILE "))
        for (size_t i = 0; i < threads->thread_count; i++)
            rp_call_in(threads->threads[i].id, SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA, 0);
    /* Such a record has no components either, so all count as new. */
    bool has_new_components = get_enabled_components() & ~(uint64_t)rp_json_int(state, "xsave_components");
    return has_new_components ? enlarge_binder_frames(threads, why) : 0;
}
