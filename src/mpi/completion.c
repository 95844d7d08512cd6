#include "mpi/completion.h"

#include "mpi/outbox.h"
#include "mpi/progress.h"

static bool is_active(const rp_request *request) { return request && request->active; }

/* The caller stays until the request is done. */
static inline void attend(rp_request *request)
{
    if (!is_active(request) || request->done) return;
    request->attentive = true;
    if (request->overlooked) rp_outbox_attend(request, true);
}

static inline int collect(rp_completion how, rp_request **slot, rp_status *status)
{
    if (slot && *slot == &rp_request_sent && how != RP_PEEK && !status) return *slot = NULL, RP_SUCCESS;
    if (!slot || !is_active(*slot)) {
        if (status) *status = RP_STATUS_EMPTY, status->with_error = true;
        return RP_SUCCESS;
    }
    int refusal = rp_unlikely((*slot)->class->collect) ? (*slot)->class->collect(*slot, how != RP_PEEK) : RP_SUCCESS;
    int error = rp_request_outcome(*slot, status);
    if (refusal) error = refusal;
    if (refusal && status) status->error = refusal;
    if (how == RP_PEEK) return error;
    if ((*slot)->persistent) (*slot)->active = false;
    else rp_request_delete(*slot), *slot = NULL;
    return error;
}

/* The index of a request that is done. If there is none: -1, or `count` if none is active either. */
static int find_done(int count, rp_request *const *requests)
{
    int found = count;
    for (int i = 0; i < count; i++) {
        if (!is_active(requests[i])) continue;
        if (requests[i]->done) return i;
        found = -1;
    }
    return found;
}

static int await_one(rp_completion how, int count, rp_request *const *requests)
{
    int found = find_done(count, requests);
    if (found < 0 && how != RP_WAIT) return rp_progress_test(), find_done(count, requests);
    for (; found < 0; found = find_done(count, requests)) rp_progress_turn();
    return found;
}

int rp_complete_any(rp_completion how, int count, rp_request **requests, int *index, int *flag, rp_status *status)
{
    if (how == RP_WAIT && count == 1) attend(*requests);
    int found = await_one(how, count, requests);
    if (index) *index = found < 0 || found == count ? RP_UNDEFINED : found;
    if (flag) *flag = found >= 0;
    return found < 0 ? RP_SUCCESS : collect(how, found < count ? &requests[found] : NULL, status);
}

static int report_many(int error, int count, rp_status *statuses)
{
    if (!error) return RP_SUCCESS;
    char text[sizeof(rp_why)];
    int length;
    for (int i = 0; statuses && i < count; i++) statuses[i].with_error = true;
    rp_error_string(error, text, sizeof text, &length);
    return rp_error(RP_ERR_IN_STATUS, "%s", text);
}

int rp_complete_all(rp_completion how, int count, rp_request **requests, int *flag, rp_status *statuses)
{
    bool tested = false;
    for (int i = 0; how == RP_WAIT && i < count; i++) attend(requests[i]);
    for (int i = 0; i < count; i++) {
        if (!is_active(requests[i]) || requests[i]->done) continue;
        if (how == RP_WAIT) rp_progress_until(&requests[i]->done);
        else if (!tested) rp_progress_test(), tested = true;
        if (!requests[i]->done) return *flag = false, RP_SUCCESS;
    }
    if (flag) *flag = true;
    int error = RP_SUCCESS;
    for (int i = 0; i < count; i++) {
        int outcome = collect(how, &requests[i], statuses ? &statuses[i] : NULL);
        if (outcome) error = outcome;
    }
    return report_many(error, count, statuses);
}

int rp_complete_some(rp_completion how, int count, rp_request **requests, int *done, int *indexes, rp_status *statuses)
{
    if (count && !indexes) return rp_error(RP_ERR_ARG, "the array of indices is null");
    /* Also when one is done already, so that a busy partner cannot starve the others. */
    if (how == RP_WAIT) rp_progress_test();
    int first = await_one(how, count, requests), error = RP_SUCCESS;
    *done = first == count ? RP_UNDEFINED : 0;
    for (int i = first; i >= 0 && i < count; i++) {
        if (!is_active(requests[i]) || !requests[i]->done) continue;
        int outcome = collect(how, &requests[i], statuses ? &statuses[*done] : NULL);
        if (outcome) error = outcome;
        indexes[(*done)++] = i;
    }
    return report_many(error, *done, statuses);
}
