/* Tells the journal of a change to a file before the program makes it. */
#ifndef RP_PRELOAD_CHANGES_H
#define RP_PRELOAD_CHANGES_H

#include "cr/files/journal.h"

#include <stdbool.h>

/* From the first of the calls below to the end of the scope, the thread takes no signal and is not checkpointed, so
 * they pass over whatever could block. All preserve errno. */
#define RP_GUARD __attribute__((cleanup(rp_guard_drop))) rp_guard guard = {0}

typedef struct {
    bool raised;
    uint64_t mask;
} rp_guard;

void rp_guard_drop(rp_guard *guard);

/* Replaces a function of libc. `before` is one of the calls below. */
#define ANNOUNCED(type, name, parameters, before, ...)                                                                 \
    REPLACES(name)                                                                                                     \
    EXPORT type name parameters                                                                                        \
    {                                                                                                                  \
        RP_GUARD;                                                                                                      \
        before;                                                                                                        \
        return NEXT(name)(__VA_ARGS__);                                                                                \
    }

/* Paths are as for openat. */
typedef struct {
    int directory;
    const char *path;
} rp_name;

enum { RP_AT_POSITION = -1 };

/* `size` bytes are about to be written at `offset`, or at the descriptor's own position. */
void rp_before_write(rp_guard *guard, int fd, off_t offset, uint64_t size);

/* They are about to change in another way, which O_APPEND does not affect. */
void rp_before_edit(rp_guard *guard, int fd, off_t offset, uint64_t size);

void rp_before_truncate(rp_guard *guard, rp_name name, off_t length);
void rp_before_open(rp_guard *guard, rp_name name, int flags);
void rp_before_create(rp_guard *guard, rp_name name);
void rp_before_remove(rp_guard *guard, rp_name name, bool only_directory);
void rp_before_link(rp_guard *guard, rp_name old, rp_name added);
void rp_before_rename(rp_guard *guard, rp_name from, rp_name to);

/* For a name that is known only afterwards. */
void rp_before_inventing(rp_guard *guard);
void rp_after_inventing(const rp_guard *guard, const char *path);

#endif
