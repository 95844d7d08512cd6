/* The self-checking MPI programs. Each is one round of work, which the harness repeats so that a test can
 * checkpoint in the middle of it. They use only the standard's interface, and so run on any MPI. */
#ifndef TESTS_PROGRAMS_HARNESS_H
#define TESTS_PROGRAMS_HARNESS_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof(__typeof__(*(array)))))

extern int rank, size, next, previous, turn;

_Noreturn void check_failed(const char *file, int line, const char *condition);
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

/* Checks that a call, under MPI_ERRORS_RETURN, fails with this class. */
#define FAILS(class, call) CHECK(class_of(call) == (class))
int class_of(int code);

void enroll(const char *name, void (*run)(void), int thread_level);

#define THREADED_SCENARIO(name, level)                                                                                 \
    static void name(void);                                                                                            \
    __attribute__((constructor)) static void enroll_##name(void) { enroll(#name, name, level); }                       \
    static void name(void)
#define SCENARIO(name) THREADED_SCENARIO(name, MPI_THREAD_SINGLE)

/* Seeded numbers. */
uint64_t mix(uint64_t value);
static inline int draw(uint64_t *state, int bound) { return (int)((*state = mix(*state)) % bound); }

void *allocate(size_t bytes);

/* Contents that depend on the seed, the turn and the position. */
void fill(void *buffer, size_t bytes, uint64_t seed);
bool holds(const void *buffer, size_t bytes, uint64_t seed);

/* Prints "held TURN" and makes no MPI call until the test creates the file go-TURN or stop. */
void hold(bool busy);

#endif
