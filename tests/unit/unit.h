/* The unit tests, on Check. Each file is one suite. CK_RUN_SUITE picks one, and "unit --list" names them. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <check.h>
#include <stdint.h>

void enroll(const char *file, const TTest *test, int seeds);

/* A test that runs once for each seed, with the numbers of draw() set going from it. */
#define PROPERTY(name, seeds)                                                                                          \
    static void name##_body(void);                                                                                     \
    START_TEST(name)                                                                                                   \
    {                                                                                                                  \
        seed_draws(_i);                                                                                                \
        name##_body();                                                                                                 \
    }                                                                                                                  \
    END_TEST                                                                                                           \
    __attribute__((constructor)) static void enroll_##name(void) { enroll(__FILE__, name, seeds); }                    \
    static void name##_body(void)
#define EXAMPLE(name) PROPERTY(name, 1)

/* As ck_assert, which is too slow for a long loop because it reports every pass. */
#define REQUIRE(condition) ((condition) ? (void)0 : (void)(ck_abort_msg("failed: %s", #condition)))

void seed_draws(int seed);

/* From 0 to bound - 1. */
int draw(int bound);

/* One of the arguments, which are strings. */
#define ONE_OF(...) ((const char *[]){__VA_ARGS__}[draw(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))])

/* Up to `most` characters out of `alphabet`, to be freed. */
char *draw_text(const char *alphabet, int most);

/* The path of a file with these contents, which lasts until the next call. */
const char *file_with(const void *bytes, size_t size);

#endif
