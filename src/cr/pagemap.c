/* All fields of this image are varints. */
#include "cr/pagemap.h"

#include "cr/protobuf.h"
#include "cr/workbench.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

enum { PRESENT = 1 << 2 }; /* the only flag that matters without lazy or incremental dumps */
enum { PAGES_ID = 1 };
enum { ADDRESS = 1, SHORT_COUNT = 2, IN_PARENT = 3, FLAGS = 4, LONG_COUNT = 5, FIELDS };

static const uint32_t magic[] = {0x54564319, 0x56084025};

/* A field that a later CRIU may add could change the meaning of the rest, so it is not passed over. */
static bool take_message(const unsigned char **at, const unsigned char *end, uint64_t fields[FIELDS])
{
    if (!rp_take_message_length(at, end, &end)) return false;
    memset(fields, 0, FIELDS * sizeof *fields);
    for (uint64_t key; *at < end;)
        if (!rp_take_varint(at, end, &key) || key % 8 || key / 8 >= FIELDS ||
            !rp_take_varint(at, end, &fields[key / 8]))
            return false;
    return true;
}

typedef struct {
    uint64_t pages_id;
    rp_page_run *runs;
    size_t count;
    bool lacks_short_counts;
} pagemap;

#define AUTO_PAGEMAP __attribute__((cleanup(free_pagemap)))
static void free_pagemap(pagemap *map) { free(map->runs); }

static int load_pagemap(const char *path, pagemap *map, rp_why *why)
{
    size_t size;
    RP_AUTO unsigned char *image = (unsigned char *)rp_read_file(path, SIZE_MAX, &size);
    if (!image) return rp_fail(why, "cannot read %s: %m", path);
    const unsigned char *at = image + sizeof magic, *end = image + size;
    uint64_t fields[FIELDS];
    if (size < sizeof magic || memcmp(image, magic, sizeof magic) != 0 || !take_message(&at, end, fields))
        return rp_fail(why, RP_UNKNOWN_IMAGE, path);
    map->pages_id = fields[PAGES_ID];
    while (at < end) {
        if (!take_message(&at, end, fields) || !(fields[FLAGS] & PRESENT) || fields[IN_PARENT])
            return rp_fail(why, RP_UNKNOWN_IMAGE, path);
        uint64_t page_count = fields[LONG_COUNT] ? fields[LONG_COUNT] : fields[SHORT_COUNT];
        map->lacks_short_counts |= page_count != fields[SHORT_COUNT];
        RP_APPEND(map->runs, map->count, (rp_page_run){.address = fields[ADDRESS], .size = page_count * RP_PAGE});
    }
    return 0;
}

static unsigned char *put_field(unsigned char *at, int field, uint64_t value)
{
    *at++ = field * 8;
    for (; value >= 0x80; value >>= 7) *at++ = (value & 0x7f) | 0x80;
    *at++ = value;
    return at;
}

/* Writes the length of the message from after `start` to `end`, and returns `end`. */
static unsigned char *finish_message(unsigned char *start, unsigned char *end)
{
    uint32_t length = end - start - sizeof length;
    memcpy(start, &length, sizeof length);
    return end;
}

/* Returns the ID of the pages, or -1. */
static int store_pagemap(const char *path, const pagemap *map, rp_why *why)
{
    enum { LENGTH_SIZE = sizeof(uint32_t), MAX_MESSAGE_SIZE = LENGTH_SIZE + 11 * FIELDS };
    RP_AUTO unsigned char *image = rp_alloc(sizeof magic + (map->count + 1) * MAX_MESSAGE_SIZE);
    unsigned char *at = mempcpy(image, magic, sizeof magic);
    at = finish_message(at, put_field(at + LENGTH_SIZE, PAGES_ID, map->pages_id));
    for (size_t i = 0; i < map->count; i++) {
        uint64_t page_count = map->runs[i].size / RP_PAGE;
        unsigned char *end = put_field(at + LENGTH_SIZE, ADDRESS, map->runs[i].address);
        end = put_field(end, SHORT_COUNT, (uint32_t)page_count);
        end = put_field(end, FLAGS, PRESENT);
        at = finish_message(at, put_field(end, LONG_COUNT, page_count));
    }
    return rp_work_write_file(path, O_TRUNC, image, at - image, why) ? -1 : (int)map->pages_id;
}

int rp_pagemap_filter(const char *path, rp_run_filter *keeps, void *context, rp_why *why)
{
    AUTO_PAGEMAP pagemap map = {0};
    if (load_pagemap(path, &map, why)) return -1;
    size_t kept_count = 0;
    for (size_t i = 0; i < map.count; i++)
        if (keeps(context, map.runs[i].address, map.runs[i].size)) map.runs[kept_count++] = map.runs[i];
    map.count = kept_count;
    return store_pagemap(path, &map, why);
}

int rp_pagemap_replace(const char *path, const rp_page_run *runs, size_t count, rp_why *why)
{
    AUTO_PAGEMAP pagemap old = {0};
    if (load_pagemap(path, &old, why)) return -1;
    return store_pagemap(path, &(pagemap){.pages_id = old.pages_id, .runs = (rp_page_run *)runs, .count = count}, why);
}

int rp_pagemap_make_portable(const char *directory, rp_why *why)
{
    RP_AUTO char **names = rp_list_directory(directory);
    if (!names) return rp_fail(why, "cannot list %s: %m", directory);
    for (char **name = names; *name; name++) {
        if (fnmatch("pagemap-*.img", *name, 0) != 0) continue;
        RP_AUTO char *path = rp_format("%s/%s", directory, *name);
        AUTO_PAGEMAP pagemap map = {0};
        if (load_pagemap(path, &map, why) || (map.lacks_short_counts && store_pagemap(path, &map, why) < 0)) return -1;
    }
    return 0;
}
