#include "cr/lazy_binder.h"

#include "cr/puppet.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"
#include "util/process.h"

#include <cpuid.h>
#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>

enum {
    XSAVE_LEAF = 0xd,
    XSAVE_ALIGNMENT = 64,
    GENERAL_REGISTER_BYTES = 128, /* below the XSAVE area in the frame; glibc needs up to 88 */
};

/* "and $-64, %rsp" and "sub SIZE(%rip), %rsp", which the 32-bit displacement of the variable SIZE follows. The variable
 * is private, and its position differs between releases of glibc, but these instructions do not. */
static const char frame_allocation[] = {0x48, (char)0x83, (char)0xe4, (char)0xc0, 0x48, 0x2b, 0x25};

static long get_frame_size(void)
{
    unsigned area_size = 0, unused;
    __get_cpuid_count(XSAVE_LEAF, 0, &unused, &area_size, &unused, &unused);
    return (long)(area_size + GENERAL_REGISTER_BYTES + XSAVE_ALIGNMENT - 1) & -XSAVE_ALIGNMENT;
}

/* Sets `*base` to the address of the dynamic linker, or to 0 if the program has none. */
static int read_linker_base(pid_t pid, uint64_t *base, rp_why *why)
{
    size_t size;
    RP_AUTO char *path = rp_format("/proc/%d/auxv", pid);
    RP_AUTO Elf64_auxv_t *entries = (Elf64_auxv_t *)rp_read_file(path, SIZE_MAX, &size);
    *base = 0;
    if (!entries) return rp_fail(why, "cannot read %s: %m", path);
    for (size_t i = 0; i < size / sizeof *entries; i++)
        if (entries[i].a_type == AT_BASE) *base = entries[i].a_un.a_val;
    return 0;
}

/* The variable is on a read-only page, which only a tracer can write. */
static bool raise_variable(pid_t pid, uint64_t address, long min_value)
{
    long value;
    rp_puppet tracee;
    if (!rp_process_copy(pid, false, &value, address, sizeof value)) return false;
    if (value >= min_value) return true;
    if (!rp_puppet_grasp(&tracee, pid)) return false;
    bool is_written = !ptrace(PTRACE_POKEDATA, pid, address, min_value);
    rp_puppet_let_go(&tracee);
    return is_written;
}

static bool enlarge_frames_of_code(pid_t pid, const rp_mapping *mapping)
{
    size_t size = mapping->end - mapping->start;
    RP_AUTO char *code = rp_alloc(size);
    if (!rp_process_copy(pid, false, code, mapping->start, size)) return false;
    int32_t displacement;
    const char *end = code + size - sizeof displacement;
    for (const char *at = code; (at = memmem(at, end - at, frame_allocation, sizeof frame_allocation));) {
        at += sizeof frame_allocation;
        memcpy(&displacement, at, sizeof displacement);
        uint64_t next_instruction = mapping->start + (at - code) + sizeof displacement;
        if (!raise_variable(pid, next_instruction + displacement, get_frame_size())) return false;
    }
    return true;
}

int rp_lazy_binder_enlarge_frame(pid_t pid, rp_why *why)
{
    uint64_t base;
    if (read_linker_base(pid, &base, why)) return -1;
    RP_AUTO_MAPS rp_maps maps = rp_maps_read(pid);
    const rp_mapping *linker = rp_maps_find(&maps, base);
    for (const rp_mapping *each = linker; each && each < maps.mappings + maps.count; each++) {
        if (each->inode != linker->inode) break;
        if (each->executable && !enlarge_frames_of_code(pid, each))
            return rp_fail(why, "cannot adapt the dynamic linker of process %d to this host's processor: %m", pid);
    }
    return 0;
}
