/* The state of the node daemon, which runs one job's ranks on one host, and its way of speaking to the launcher. */
#ifndef RP_RUNTIME_NODE_NODE_H
#define RP_RUNTIME_NODE_NODE_H

#include "cr/checksum.h"
#include "cr/freeze.h"
#include "cr/roster.h"
#include "runtime/channel.h"

typedef struct {
    int number;  /* in the job */
    pid_t root;  /* the process that we started or restored; 0 before that and after its exit */
    pid_t inner; /* the process that called MPI_Init: the root, or one of its descendants */
    bool exited, finalized;
    rp_provenance provenance; /* until it is next attached */
    int answer;               /* the last one to its own requests, or 0 */
    bool vacant;              /* it is yet to be started or restored here */
    int status;
    rp_checksum code; /* the copy of Reprise that it runs on */
    rp_frozen frozen;
    struct rp_connection *connection;
    struct rp_output *outputs;
} rp_rank;

extern struct rp_node {
    rp_channel *parent;
    char host[256];
    rp_json *launch; /* the launcher's message */
    bool checkpointable, ending;
    int signal;     /* the one that means what SIGTERM does, or 0 */
    rp_rank *ranks; /* in ascending order; an index here is also a seat of the roster */
    int count;
    int first_seat, machine_ranks; /* among the ranks of all the job's nodes on this machine */
    int ranks_before;              /* on the hosts that come before this one */
    uint32_t epoch;                /* of the ranks' latest attachment */
    rp_roster roster;
} rp_node;

/* NULL for a rank that is not here. The result is valid until the seating changes. */
rp_rank *rp_node_rank(int number);

static inline int rp_seat_of(const rp_rank *rank) { return (int)(rank - rp_node.ranks); }
static inline void rp_node_send(rp_json *record) { rp_channel_send(rp_node.parent, record); }

/* Tells the launcher that the current round has failed. */
void rp_node_fail(const rp_why *failure);

/* Asks the launcher to end the job with this status, and to give this reason. `accident` means
 * that the program is not to blame, so that going back to a snapshot may help. */
RP_PRINTF(3) void rp_node_fatal(int status, bool accident, const char *format, ...);

#endif
