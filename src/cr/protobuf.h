/* Just enough of the encoding of CRIU's images. One is two magic numbers, and then protobuf messages, each after its
 * length in 32 bits. */
#ifndef RP_CR_PROTOBUF_H
#define RP_CR_PROTOBUF_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define RP_UNKNOWN_IMAGE "this CRIU writes %s in a form that Reprise does not know"

enum { RP_IMAGE_MAGIC_SIZE = 2 * sizeof(uint32_t) };

static inline bool rp_take_varint(const unsigned char **at, const unsigned char *end, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(**at & 0x7f) << shift;
        if (!(*(*at)++ & 0x80)) return true;
    }
    return false;
}

/* Advances `*at` to the start of the next message, and sets `*message_end`. Returns false if that is beyond `end`. */
static inline bool rp_take_message_length(const unsigned char **at, const unsigned char *end,
                                          const unsigned char **message_end)
{
    uint32_t length;
    if ((size_t)(end - *at) < sizeof length) return false;
    memcpy(&length, *at, sizeof length);
    *at += sizeof length;
    if (length > (size_t)(end - *at)) return false;
    *message_end = *at + length;
    return true;
}

#endif
