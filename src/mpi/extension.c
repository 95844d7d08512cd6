#include "mpi/extension.h"

#include "mpi/coll/collective.h"
#include "mpi/progress.h"
#include "runtime/client.h"
#include "runtime/gate.h"
#include "util/clock.h"

/* The launcher tries again sooner than this, however long it has been trying. */
static const double LINGER_PER_ATTEMPT = 0.05, LONGEST_LINGER = 2;

typedef struct {
    rp_item item;
    rp_checkpoint_callback *callback;
    void *state;
} listener;

static rp_list listeners;
static int holds, attempts; /* since the last checkpoint */
static int lingers_left, lingering;
static bool prepared, asking;

static int ask(bool stop)
{
    long nap = 0;
    while (asking) rp_progress_doze(&nap); /* another thread is */
    if (!rp_client_request(stop)) return RP_CHECKPOINT_FAILED;
    for (asking = true; rp_client_request_state() == RP_REQUEST_PENDING;) rp_progress_doze(&nap);
    asking = false;
    rp_request_state state = rp_client_request_state();
    return state == RP_REQUEST_DONE     ? RP_CHECKPOINT_CONTINUED
           : state == RP_REQUEST_FAILED ? RP_CHECKPOINT_FAILED
                                        : RP_CHECKPOINT_RESTARTED;
}

int rp_checkpoint(rp_comm *comm, bool stop, int *outcome)
{
    if (holds) return rp_error(RP_ERR_OTHER, "this rank is holding checkpoints off, and would wait for itself");
    comm = rp_comm_both(comm);
    RP_TRY(rp_barrier(comm, RP_FORM_BLOCKING));
    if (!comm->rank) *outcome = ask(stop);
    return rp_bcast(RP_DATA(outcome, sizeof *outcome, rp_byte), 0, comm, RP_FORM_BLOCKING);
}

/* Ranks that are nearly always holding would never all be free by chance, so one that knows of a waiting checkpoint
 * lingers. It cannot wait for good: a rank that is holding may need it to go on. It does so twice, so that ranks which
 * heard of it on either side of a hold come to linger together. */
int rp_checkpoint_hold(void)
{
    long nap = 0;
    double until = rp_now() + RP_MIN(attempts * LINGER_PER_ATTEMPT, LONGEST_LINGER);
    for (lingering++; lingers_left && !holds && rp_now() < until;) rp_progress_doze(&nap);
    lingering--;
    if (!holds++ && lingers_left) lingers_left--;
    return RP_SUCCESS;
}

int rp_checkpoint_release(void)
{
    return holds ? (holds--, RP_SUCCESS) : rp_error(RP_ERR_OTHER, "this rank is not holding checkpoints off");
}

int rp_checkpoint_add_callback(rp_checkpoint_callback *callback, void *state)
{
    rp_list_append(&listeners, rp_memdup(&(listener){.callback = callback, state}, sizeof(listener)));
    return RP_SUCCESS;
}

int rp_checkpoint_remove_callback(rp_checkpoint_callback *callback, void *state)
{
    RP_EACH (item, &listeners)
        if (((listener *)item)->callback == callback && ((listener *)item)->state == state)
            return rp_list_remove(&listeners, item), free(item), RP_SUCCESS;
    return rp_error(RP_ERR_ARG, "that callback has not been added with that state");
}

void rp_extension_close(void)
{
    for (holds = 0; listeners.first;) free(rp_list_take(&listeners));
}

bool rp_extension_is_holding(void) { return holds; }

void rp_extension_called_off(void)
{
    attempts++;
    if (!lingering) lingers_left = 2;
}

static void notify(int event)
{
    bool backwards = event == RP_CHECKPOINT_BEFORE;
    rp_gate_forbid(true);
    for (rp_item *item = backwards ? listeners.last : listeners.first; item;
         item = backwards ? item->previous : item->next)
        ((listener *)item)->callback(event, ((listener *)item)->state);
    rp_gate_forbid(false);
}

void rp_extension_before(void)
{
    lingers_left = attempts = 0;
    prepared = true;
    notify(RP_CHECKPOINT_BEFORE);
}

void rp_extension_after(bool restarted)
{
    if (prepared) notify(restarted ? RP_CHECKPOINT_RESTARTED : RP_CHECKPOINT_CONTINUED);
    prepared = false;
}
