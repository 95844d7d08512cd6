/* A rank's side of the checkpoint protocol, as a state machine without I/O. */
#ifndef RP_CR_MEMBER_H
#define RP_CR_MEMBER_H

#include <stdbool.h>

/* Snapshots hold ranks that speak these numbers, so they never change. */
typedef enum {
    RP_ORDER_ATTACH = 1,   /* the whole job has joined: set up the transports and run */
    RP_ORDER_QUIESCE = 2,  /* take the library from the program, and post nothing more */
    RP_ORDER_CONTINUE = 3, /* never mind */
    RP_ORDER_DETACH = 4,   /* all have quiesced: drain, let go of everything outside, and join again afterwards */
    RP_ORDER_RELEASE = 5,  /* all are in MPI_Finalize */
    RP_ORDER_CONNECT = 6,  /* here is a connection to another rank */
    RP_ORDER_ANSWER = 7,   /* a checkpoint that it asked for is over */
    RP_ORDER_UNPLUG = 8,   /* all have quiesced: drain and detach, and wait to attach with more ranks */
    RP_ORDER_REPLY = 9,    /* to its petition */
} rp_order;

typedef enum {
    RP_REPORT_JOIN = 101,
    RP_REPORT_QUIESCED = 102,
    RP_REPORT_DETACHED = 103,
    RP_REPORT_FINALIZING = 104,
    RP_REPORT_ABORT = 105,
    RP_REPORT_DIAL = 106,      /* it wants a connection to another rank */
    RP_REPORT_LOST = 107,      /* such a connection has broken */
    RP_REPORT_SIGNALLED = 108, /* it has been sent a checkpoint signal */
    RP_REPORT_HOLDING = 109,   /* it has quiesced, but its program is holding checkpoints off */
    RP_REPORT_REQUEST = 110,   /* its program asks for a checkpoint */
    RP_REPORT_UNPLUGGED = 111,
    RP_REPORT_PETITION = 112, /* it asks something of the launcher */
} rp_report;

/* How a rank has come to the host that attaches it. */
typedef enum { RP_STAYED = 0, RP_RESTARTED = 1, RP_MOVED = 2 } rp_provenance;

typedef enum {
    RP_ACT_HOLD, /* keep the program out of the library */
    RP_ACT_LET_GO,
    RP_ACT_ATTACH,
    RP_ACT_CONNECT,
    RP_ACT_CATCH_UP, /* send what the transports have held back */
    RP_ACT_ASSIST,   /* make progress for a program that is computing */
    RP_ACT_QUIESCE,
    RP_ACT_CONTINUE,
    RP_ACT_DRAIN,
    RP_ACT_UNPLUG, /* drain and detach, with no checkpoint to follow */
    RP_ACT_DETACH,
    RP_ACT_REJOIN, /* hang up, wait until the job goes on, here or elsewhere, and report JOIN */
    RP_ACT_LEAVE,  /* hang up for good */
} rp_act;

/* A member starts out joined, with the library held. */
typedef struct rp_member {
    void (*act)(struct rp_member *member, rp_act act);
    void (*report)(struct rp_member *member, rp_report report);
    enum { RP_MEMBER_JOINED, RP_MEMBER_RUNNING, RP_MEMBER_QUIESCED, RP_MEMBER_RELEASED } state;
    bool finalizing;
} rp_member;

/* Returns false, having done nothing, if the order makes no sense now. */
bool rp_member_obey(rp_member *member, rp_order order);

/* Acts on the transports, keeping the program out meanwhile. Returns false if they are not attached. */
bool rp_member_interpose(rp_member *member, rp_act act);

/* The program, inside the library, has called MPI_Finalize. */
void rp_member_finalize(rp_member *member);

#endif
