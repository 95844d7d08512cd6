#include "cr/cores.h"

#include "cr/protobuf.h"
#include "cr/shield.h"
#include "cr/workbench.h"
#include "util/file.h"
#include "util/memory.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

enum { VARINT = 0, FIXED_64 = 1, BYTES = 2, FIXED_32 = 5, HEAD = 3 * sizeof(uint32_t) };

/* The messages of CRIU's core.proto and creds.proto on the way, and what to do with a field that is none of them. */
typedef enum { KEEP, DROP, DROP_IF_SIGNAL, CORE, TASK, THREAD, LIMITS, CREDENTIALS, QUEUE } role;

static role role_of(role message, uint64_t field)
{
    static const struct {
        role message;
        unsigned field;
        role its;
    } fields[] = {{CORE, 3, TASK},           {CORE, 5, THREAD},       {TASK, 8, LIMITS},
                  {TASK, 10, QUEUE},         {THREAD, 9, QUEUE},      {LIMITS, 1, DROP},
                  {THREAD, 10, CREDENTIALS}, {CREDENTIALS, 14, DROP}, {QUEUE, 1, DROP_IF_SIGNAL}};
    for (size_t i = 0; i < RP_LENGTH(fields); i++)
        if (fields[i].message == message && fields[i].field == field) return fields[i].its;
    return KEEP;
}

/* The entry's only field is a siginfo_t, which starts with the number. */
static bool is_among(const unsigned char *at, const unsigned char *end, uint64_t signals)
{
    uint64_t key, size;
    return rp_take_varint(&at, end, &key) && rp_take_varint(&at, end, &size) && at < end && *at && *at <= 64 &&
           signals & RP_SIGNAL_BIT(*at);
}

/* Copies a message to `out`, which is not beyond it, and returns the end of the copy or NULL. A length keeps its number
 * of bytes, as the encoding allows. */
static unsigned char *strip(role message, const unsigned char *at, const unsigned char *end, unsigned char *out,
                            uint64_t signals)
{
    for (const unsigned char *start = at; out && at < end; start = at) {
        uint64_t key, value = 0;
        if (!rp_take_varint(&at, end, &key)) return NULL;
        size_t key_size = at - start;
        if ((key % 8 == VARINT || key % 8 == BYTES) && !rp_take_varint(&at, end, &value)) return NULL;
        uint64_t size = key % 8 == BYTES ? value : key % 8 == FIXED_64 ? 8 : key % 8 == FIXED_32 ? 4 : 0;
        if (size > (size_t)(end - at)) return NULL;
        const unsigned char *body = at;
        at += size;
        role its = role_of(message, key / 8);
        if (its == DROP || (its == DROP_IF_SIGNAL && is_among(body, at, signals))) continue;
        unsigned char *length = out + key_size, *inner = out + (body - start);
        memmove(out, start, (its < CORE ? at : body) - start);
        if (its < CORE) {
            out += at - start;
        } else if ((out = strip(its, body, at, inner, signals))) {
            for (size = out - inner; length < inner; size >>= 7, length++)
                *length = (size & 0x7f) | (length + 1 < inner) << 7;
        }
    }
    return out;
}

static int strip_file(const char *path, uint64_t signals, rp_why *why)
{
    size_t size;
    RP_AUTO unsigned char *image = (unsigned char *)rp_read_file(path, SIZE_MAX, &size);
    if (!image) return rp_fail(why, "cannot read %s: %m", path);
    uint32_t *length = (uint32_t *)image + 2;
    unsigned char *end =
        size >= HEAD && *length == size - HEAD ? strip(CORE, image + HEAD, image + size, image + HEAD, signals) : NULL;
    if (!end) return rp_fail(why, RP_UNKNOWN_IMAGE, path);
    *length = end - image - HEAD;
    return rp_work_write_file(path, O_TRUNC, image, end - image, why);
}

int rp_cores_strip(const char *directory, uint64_t signals, rp_why *why)
{
    RP_AUTO char **names = rp_list_directory(directory);
    if (!names) return rp_fail(why, "cannot list %s: %m", directory);
    for (char **name = names; *name; name++) {
        RP_AUTO char *path = rp_format("%s/%s", directory, *name);
        if (!fnmatch("core-*.img", *name, 0) && strip_file(path, signals, why)) return -1;
    }
    return 0;
}
