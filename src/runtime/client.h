/* A rank's connection to its job. A service thread sleeps on it, and takes the library over for a checkpoint, so
 * none ever waits for the program to call MPI. A program started without mpirun is a job of one rank. */
#ifndef RP_RUNTIME_CLIENT_H
#define RP_RUNTIME_CLIENT_H

#include "cr/member.h"
#include "util/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where the rank lives until the next checkpoint. Valid only during the hook. */
typedef struct {
    uint32_t epoch;
    int local_count;
    const int *local_ranks;
    int shared_memory, daemon;
    bool crowded;
    const char *nearest_devices;
    rp_provenance provenance;
} rp_placement;

/* The life cycle of the transports. All run with the gate closed. */
typedef struct {
    int (*attach)(const rp_placement *placement, rp_why *why);
    void (*adopt)(int rank, int fd);
    void (*catch_up)(void), (*quiesce)(void), (*resume)(void), (*drain)(void), (*detach)(void), (*unplug)(void);
    bool (*is_holding)(void); /* whether the program wants no checkpoint now */
    bool (*assist)(void);     /* makes progress for the program, and returns whether there was any */
} rp_client_hooks;

/* Reads the environment and the parameters. */
int rp_client_prepare(rp_why *why);

/* These hold for the life of the job, and can be asked at any time. */
int rp_client_rank(void);
int rp_client_size(void); /* only this grows, with a spawn */

/* The ranks that were started together with this one. */
typedef struct {
    int first, size;
    int parent; /* the rank that has spawned them, unless `first` is 0 */
} rp_world_span;
const rp_world_span *rp_client_world(void);

int rp_client_program(void); /* which of the programs on mpirun's command line this is */

/* Joins the job, from outside the gate. The gate stays closed until all ranks have joined. */
int rp_client_start(const rp_client_hooks *hooks, rp_why *why);

/* From inside the gate, for the transports; see rp_site. */
void rp_client_dial(int rank);
void rp_client_lost(int rank);
void rp_client_remind(bool on);
void rp_client_watch(int fd);

/* From inside the gate: whether the service thread is to assist while the program computes. */
void rp_client_assist(bool on);

/* From inside the gate: asks for a checkpoint, after which the job may stop. Returns false if it can have none. */
bool rp_client_request(bool stop);

typedef enum { RP_REQUEST_PENDING, RP_REQUEST_DONE, RP_REQUEST_FAILED, RP_REQUEST_RESTARTED } rp_request_state;
rp_request_state rp_client_request_state(void);

/* From inside the gate, one at a time: asks something of the launcher, and looks whether its reply has come. */
int rp_client_petition(const char *const *words, size_t count, rp_why *why);
bool rp_client_reply(bool *granted, rp_why *text);

/* From inside the gate: say so, wait until released, and stop. The transports are detached by then. */
void rp_client_finalize(void);
bool rp_client_is_released(void);
void rp_client_stop(void);

/* Ends the job. `explained` means that the rank has already said why. */
_Noreturn void rp_client_abort(int code, bool explained);

#endif
