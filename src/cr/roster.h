/* A host's side of the checkpoint protocol, as a state machine without I/O: turns the job's steps into orders for
 * the host's ranks, and their reports into readiness. A rank before MPI_Init or after MPI_Finalize is simply away,
 * and is saved without its help. */
#ifndef RP_CR_ROSTER_H
#define RP_CR_ROSTER_H

#include "cr/member.h"
#include "cr/step.h"

typedef enum {
    RP_SEAT_AWAY,
    RP_SEAT_JOINED,
    RP_SEAT_RUNNING,
    RP_SEAT_QUIESCED,  /* or told to be */
    RP_SEAT_DETACHING, /* told to */
    RP_SEAT_LEAVING,   /* about to hang up */
    RP_SEAT_STATES,
} rp_seat_state;

typedef struct {
    rp_seat_state state;
    bool finalizing;
    bool in_mpi; /* from its first JOIN until its RELEASE, checkpoints included */
} rp_seat;

typedef struct rp_roster rp_roster;

typedef struct {
    void (*order)(rp_roster *roster, int seat, rp_order order);

    /* Starts the host's own part of a step, which ends with rp_roster_worked unless it fails. Work for DEPART or
     * RESUME replaces any that is unfinished. */
    void (*work)(rp_roster *roster, rp_step step);

    /* Tells the parent, for the current round. */
    void (*ready)(rp_roster *roster, rp_step step);
} rp_roster_ops;

/* The caller sets `ops`, and `holding` if the ranks are to come from a snapshot. */
struct rp_roster {
    const rp_roster_ops *ops;
    rp_seat *seats;
    int count;

    uint32_t round;
    rp_step step; /* not yet reported ready */
    bool working, holding, detaching, all_exited;
    bool announced[RP_STEPS];
    int in_state[RP_SEAT_STATES], unanswered, finalizing, dialling;
};

/* Gives the roster new seats, while no rank is attached. */
void rp_roster_seat(rp_roster *roster, rp_seat *seats, int count);

void rp_roster_step(rp_roster *roster, rp_step step, uint32_t round);
void rp_roster_worked(rp_roster *roster);

/* The connection that a DIAL asked for has been handed over, or is not needed. */
void rp_roster_dialled(rp_roster *roster);

/* Both return false if the rank is out of line; for a hang-up, that means it has died. */
bool rp_roster_report(rp_roster *roster, int seat, rp_report report);
bool rp_roster_hang_up(rp_roster *roster, int seat);

/* The host's last rank has exited, and all its output has gone out. */
void rp_roster_exit(rp_roster *roster);

#endif
