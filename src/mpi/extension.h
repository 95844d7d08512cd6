/* What mpi-ext.h offers: checkpoints that the program asks for, holds off, or wants to hear of. */
#ifndef RP_MPI_EXTENSION_H
#define RP_MPI_EXTENSION_H

#include "mpi/comm.h"

/* As in mpi-ext.h. */
enum { RP_CHECKPOINT_BEFORE = 1, RP_CHECKPOINT_CONTINUED, RP_CHECKPOINT_RESTARTED, RP_CHECKPOINT_FAILED };

typedef void rp_checkpoint_callback(int event, void *state);

int rp_checkpoint(rp_comm *comm, bool stop, int *outcome);
int rp_checkpoint_hold(void);
int rp_checkpoint_release(void);
int rp_checkpoint_add_callback(rp_checkpoint_callback *callback, void *state);
int rp_checkpoint_remove_callback(rp_checkpoint_callback *callback, void *state);

/* The program is done with MPI. */
void rp_extension_close(void);

/* These are for the service thread, with the gate closed. */
bool rp_extension_is_holding(void);
void rp_extension_called_off(void); /* an attempt at a checkpoint has been given up */
void rp_extension_before(void);
void rp_extension_after(bool restarted);

#endif
