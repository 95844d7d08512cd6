#include "util/maps.h"

#include "util/memory.h"
#include "util/process.h"

#include <string.h>
#include <sys/sysmacros.h>

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static rp_mapping parse(char *at)
{
    rp_mapping mapping = {.start = strtoull(at, &at, 16)};
    mapping.end = strtoull(at + 1, &at, 16);
    mapping.writable = at[2] == 'w';
    mapping.executable = at[3] == 'x';
    mapping.shared = at[4] == 's';
    mapping.offset = strtoull(at + 6, &at, 16);
    unsigned major_number = strtoul(at, &at, 16), minor_number = strtoul(at + 1, &at, 16);
    mapping.device = makedev(major_number, minor_number);
    mapping.inode = strtoull(at, &at, 10);
    mapping.path = at + strspn(at, " ");
    return mapping;
}

rp_maps rp_maps_read(pid_t pid)
{
    rp_maps maps = {.text = rp_proc_read(pid, "maps")};
    for (char *rest = maps.text; rest && *rest;) RP_APPEND(maps.mappings, maps.count, parse(strsep(&rest, "\n")));
    return maps;
}

void rp_maps_free(rp_maps *maps)
{
    free(maps->mappings);
    free(maps->text);
}

const rp_mapping *rp_maps_find(const rp_maps *maps, uint64_t address)
{
    for (size_t i = 0; i < maps->count; i++)
        if (address >= maps->mappings[i].start && address < maps->mappings[i].end) return &maps->mappings[i];
    return NULL;
}

bool rp_path_is_deleted(const char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path);
    return length >= sizeof mark && !strcmp(path + length - (sizeof mark - 1), mark);
}
