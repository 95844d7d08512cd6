#include "runtime/launcher/requests.h"

#include "runtime/launcher/hosts.h"
#include "util/list.h"

#include <string.h>

typedef struct {
    rp_item item;
    enum { OWN, TOOL, RANK } source;
    rp_plan plan;
    rp_channel *tool; /* NULL once it has gone */
    rp_json *message;
} request;

static rp_list queued, served;

#define EACH_REQUEST(name, list)                                                                                       \
    RP_EACH (name##_item, list)                                                                                        \
        for (request * (name) = (request *)name##_item; name; (name) = NULL)

static void add(request made) { rp_list_append(&queued, rp_memdup(&made, sizeof made)); }

static void move(request *moved, rp_list *from, rp_list *to)
{
    rp_list_remove(from, &moved->item);
    rp_list_append(to, &moved->item);
}

/* A signal that reaches every process of the job is one request. */
void rp_requests_add_own(rp_plan plan)
{
    for (int i = 0; i < 2; i++)
        EACH_REQUEST (each, i ? &served : &queued)
            if (each->source == OWN && each->plan == plan) return;
    add((request){.source = OWN, plan});
}

void rp_requests_add_tool(const rp_mail *mail)
{
    const char *then = rp_json_text(mail->record, "then");
    rp_plan plan = rp_mail_is(mail, "migrate") ? RP_PLAN_MIGRATE
                   : !strcmp(then, "term")     ? RP_PLAN_TERM
                   : !strcmp(then, "stop")     ? RP_PLAN_PAUSE
                                               : RP_PLAN_CONTINUE;
    add((request){.source = TOOL, plan, mail->channel, json_object_get(mail->record)});
}

void rp_requests_add_rank(const rp_mail *mail)
{
    rp_plan plan = rp_json_int(mail->record, "value") % 2 ? RP_PLAN_TERM : RP_PLAN_CONTINUE;
    add((request){.source = RANK, plan, .message = json_object_get(mail->record)});
}

void rp_requests_forget(rp_channel *tool)
{
    for (int i = 0; i < 2; i++)
        EACH_REQUEST (each, i ? &served : &queued)
            if (each->tool == tool) each->tool = NULL;
}

/* Checkpoints share a round, and go first. A migration has one to itself. */
bool rp_requests_take(void)
{
    if (served.first || !queued.first) return false;
    EACH_REQUEST (each, &queued)
        if (each->plan != RP_PLAN_MIGRATE) move(each, &queued, &served);
    if (!served.first) rp_list_append(&served, rp_list_take(&queued));
    return true;
}

bool rp_requests_are_served(void) { return served.first; }

rp_wish rp_requests_wish(void)
{
    rp_wish wish = {RP_PLAN_CONTINUE, .automatic = true};
    EACH_REQUEST (each, &served) {
        wish.plan = RP_MAX(wish.plan, each->plan);
        wish.automatic &= each->source != TOOL;
        wish.unheard |= !each->tool;
        if (each->plan == RP_PLAN_MIGRATE) wish.migration = each->message;
    }
    return wish;
}

void rp_requests_tell(rp_json *message)
{
    EACH_REQUEST (each, &served)
        if (each->tool) rp_channel_send(each->tool, json_object_get(message));
    json_object_put(message);
}

static void answer_rank(const rp_json *asked, bool succeeded)
{
    rp_json *answer = RP_MESSAGE("answer", "value", rp_json_int(asked, "value") / 2 * 2 + succeeded);
    rp_json_set(answer, "rank", rp_json_int(asked, "rank"));
    rp_hosts_broadcast(answer);
}

void rp_requests_answer(rp_json *message)
{
    bool succeeded = rp_mail_is(&(rp_mail){.record = message}, "done");
    rp_requests_tell(message);
    for (request *done; (done = (request *)rp_list_take(&served)); free(done)) {
        if (done->tool) rp_channel_flush(done->tool);
        if (done->source == RANK) answer_rank(done->message, succeeded);
        json_object_put(done->message);
    }
}

void rp_requests_put_back(bool only_stops)
{
    EACH_REQUEST (each, &served)
        if (!only_stops || each->plan == RP_PLAN_TERM) move(each, &served, &queued);
}

void rp_requests_close(rp_json *message)
{
    while (rp_requests_take())
        rp_requests_answer(rp_requests_wish().migration
                               ? RP_MESSAGE("failed", "text", "the job ended before the migration began")
                               : json_object_get(message));
    json_object_put(message);
}
