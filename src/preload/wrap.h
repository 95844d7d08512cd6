/* The library that every process of a job with checkpoints has preloaded: how its functions replace libc's. They may
 * be called in a signal handler or after vfork, so they take no lock and do not allocate. */
#ifndef RP_PRELOAD_WRAP_H
#define RP_PRELOAD_WRAP_H

#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))

/* Declares that NEXT(name) is the function that ours has replaced. */
#define REPLACES(name)                                                                                                 \
    static __typeof__(name) *next_##name;                                                                              \
    __attribute__((constructor(101))) static void find_##name(void) { next_##name = dlsym(RTLD_NEXT, #name); }
#define NEXT(name) (next_##name ? next_##name : (find_##name(), next_##name))

#define ALIAS(name, other) EXPORT __typeof__(other)(other) __attribute__((alias(#name)))

#endif
