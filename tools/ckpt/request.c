#include "ckpt/request.h"

#include "runtime/channel.h"
#include "runtime/desk.h"
#include "runtime/loop.h"
#include "util/text.h"

typedef struct {
    void (*progress)(int step);
    rp_json *answer;
    rp_why *why;
} exchange;

pid_t rp_pid_argument(const char *option, char *const *rest)
{
    const char *text = option ? option : *rest++;
    if (!text || *rest) rp_die("give the PID of the job's mpirun, and nothing else; see --help");
    int64_t pid;
    if (!rp_parse_integer(text, 1, INT32_MAX, &pid))
        rp_die("\"%s\" is not a process ID; give that of the job's mpirun", text);
    return (pid_t)pid;
}

static void on_progress(const rp_mail *mail)
{
    const exchange *state = mail->context;
    if (state->progress) state->progress((int)rp_json_int(mail->record, "step"));
}

static void on_done(const rp_mail *mail)
{
    ((exchange *)mail->context)->answer = json_object_get(mail->record);
    rp_channel_close(mail->channel);
}

static void on_failed(const rp_mail *mail)
{
    rp_explain(((exchange *)mail->context)->why, "%s", rp_json_text(mail->record, "text"));
    rp_channel_close(mail->channel);
}

static void on_closed(void *state) { rp_explain(((exchange *)state)->why, "the job ended before it could answer"); }

rp_json *rp_ask_launcher(pid_t pid, rp_json *request, void (*progress)(int step), rp_why *why)
{
    static const rp_route routes[] = {
        {"progress", on_progress}, {"done", on_done}, {"failed", on_failed}, {NULL, NULL}};
    static const rp_channel_ops ops = {routes, on_closed, NULL};
    exchange state = {progress, NULL, why};
    int fd = rp_desk_connect(pid, why);
    if (fd < 0) return json_object_put(request), NULL;
    rp_json_set(request, "version", RP_DESK_VERSION);
    rp_channel_send(rp_channel_open(fd, &ops, &state), request);
    event_base_dispatch(rp_loop()); /* until the channel, its only event, is gone */
    return state.answer;
}
