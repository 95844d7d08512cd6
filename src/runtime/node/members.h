/* The daemon's end of the ranks' control connections. What they report goes to the roster. */
#ifndef RP_RUNTIME_NODE_MEMBERS_H
#define RP_RUNTIME_NODE_MEMBERS_H

#include "runtime/node/node.h"

typedef void rp_pair_report(int rank, int peer);

/* The two get the DIAL and LOST reports. */
int rp_members_listen(rp_pair_report *dial, rp_pair_report *lost, rp_why *why);

/* For the ranks' environment. */
const char *rp_members_address(void);

void rp_members_order(rp_roster *roster, int seat, rp_order order);

/* Gives a rank its connection to a peer, and closes ours. */
void rp_members_hand_over(const rp_rank *rank, int peer, int fd);

/* The launcher's answer to a rank's request, and its reply to a petition. */
void rp_members_answer(const rp_mail *mail);
void rp_members_reply(const rp_mail *mail);

/* After the array of ranks has changed. */
void rp_members_reseat(void);

/* While the turnstile is shut, a rank that wants to join waits outside. */
void rp_members_turnstile(bool open);

/* Whether anyone is connected, or waiting to be accepted. */
bool rp_members_present(void);

/* Takes in what a rank has sent so far. */
void rp_members_catch_up(const rp_rank *rank);

/* Some rank of the job has exited, so an MPI_Init can no longer complete. */
void rp_members_note_exit(int rank);

#endif
