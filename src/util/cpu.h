/* What the message path and the hashing need to know of the processor. */
#ifndef RP_UTIL_CPU_H
#define RP_UTIL_CPU_H

#include <stddef.h>

enum { RP_CACHE_LINE = 64 };

/* Attributes for functions that need vector levels 1 and 2, and the fastest header of xxHash. */
#if defined(__x86_64__)
#include <cpuid.h>
#define RP_CPU_WIDE __attribute__((target("avx2")))
#define RP_CPU_WIDEST __attribute__((target("avx512f,avx512dq")))
#define RP_CPU_XXHASH <xxh_x86dispatch.h>
#else
#define RP_CPU_WIDE
#define RP_CPU_WIDEST
#define RP_CPU_XXHASH <xxhash.h>
#endif

/* Asks the processor itself: what libc and the compiler know of it is from before any restart. */
static inline int rp_cpu_vector_level(void)
{
#if defined(__x86_64__)
    enum { AVX_STATE = 0x6, AVX512_STATE = 0xe6 };
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE) || !__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 0;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if ((saved & AVX512_STATE) == AVX512_STATE && b & bit_AVX512F && b & bit_AVX512DQ) return 2;
    return (saved & AVX_STATE) == AVX_STATE && b & bit_AVX2;
#else
    return 0;
#endif
}

/* Belongs in every spin loop: reading a line too eagerly delays the core that is trying to write it. */
static inline void rp_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

/* A copy into lines that another core has. It writes them whole, where plain stores would first fetch each. */
static inline void rp_cpu_copy_away(void *to, const void *from, size_t size)
{
#if defined(__x86_64__)
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#else
    __builtin_memcpy(to, from, size);
#endif
}

/* The barrier keeps the compiler from dropping a loop that does nothing else. */
static inline void rp_cpu_prefetch(const void *address)
{
    __builtin_prefetch(address);
    __asm__ volatile("");
}

/* Starts taking a line from the other cores, ahead of a write to it. */
static inline void rp_cpu_prefetch_for_write(const void *address)
{
#if defined(__x86_64__)
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

#endif
