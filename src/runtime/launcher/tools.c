#include "runtime/launcher/tools.h"

#include "runtime/desk.h"
#include "runtime/launcher/census.h"
#include "runtime/launcher/checkpoints.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/requests.h"
#include "runtime/loop.h"
#include "util/memory.h"

#include <sys/socket.h>
#include <unistd.h>

static int listener;

static const char *objection(const rp_mail *mail)
{
    if (rp_json_int(mail->record, "version") != RP_DESK_VERSION)
        return "the job was started by another release of Reprise; use the commands of that release";
    if (rp_mail_is(mail, "status")) return NULL;
    if (!rp_job.checkpointable)
        return "the job was started without --checkpoint, so it cannot be checkpointed or moved";
    return rp_job.stopped ? "the job is stopped; send SIGCONT to its mpirun first" : NULL;
}

static void on_request(const rp_mail *mail)
{
    if (objection(mail)) rp_channel_send(mail->channel, RP_MESSAGE("failed", "text", objection(mail)));
    else if (rp_mail_is(mail, "status")) rp_census_serve(mail);
    else rp_checkpoints_serve(mail);
}

static void on_closed(void *context)
{
    rp_requests_forget(*(rp_channel **)context);
    rp_census_forget(*(rp_channel **)context);
    free(context);
}

static void on_call(void *unused)
{
    static const rp_route routes[] = {
        {"checkpoint", on_request}, {"migrate", on_request}, {"status", on_request}, {NULL, NULL}};
    static const rp_channel_ops ops = {routes, on_closed, NULL};
    (void)unused;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0) return;
    if (!rp_peer_is_us(fd, NULL)) return (void)close(fd);
    rp_channel **tool = rp_alloc(sizeof(rp_channel *));
    *tool = rp_channel_open(fd, &ops, tool);
}

int rp_tools_listen(rp_why *why)
{
    if ((listener = rp_desk_open(why)) < 0) return -1;
    rp_event_enable(rp_watch_new(listener, EV_READ, on_call, NULL), true);
    return 0;
}
