#include "runtime/tree/agents.h"

#include "runtime/loop.h"
#include "runtime/tree/srun.h"
#include "util/install.h"
#include "util/list.h"
#include "util/params.h"
#include "util/process.h"
#include "util/text.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <fcntl.h>

#include <string.h>
#include <unistd.h>

enum { START_TIMEOUTS = 4, LINE_LIMIT = 1 << 20 };
static const double EXIT_PATIENCE = 1;

typedef struct {
    rp_item item;
    struct bufferevent *input, *output;
    struct event *overdue;
    rp_json *waiting; /* the hosts that have yet to answer, by name */
    bool srun;
    rp_started *done; /* NULL once called */
    void *context;
    rp_why said, trouble;
} agent;

static rp_list agents;
static void (*after_dismissal)(void);
static struct event *dismissal;

bool rp_agents_use_srun(void)
{
    const char *choice = rp_params.plm;
    bool named = strstr(choice, "slurm");
    return getenv("SLURM_JOB_ID") && (!*choice || (*choice == '^' ? !named : named));
}

static void conclude(agent *its, const rp_json *culprit, const char *failure)
{
    rp_started *done = its->done;
    its->done = NULL;
    event_del(its->overdue);
    if (done) done(its->context, culprit, failure);
}

static rp_json *first_waiting(const agent *its)
{
    json_object_object_foreach (its->waiting, name, host) return (void)name, host;
    return NULL;
}

static void fail(void *context)
{
    agent *its = context;
    RP_AUTO char *text = rp_format("%s%s%s", its->trouble.text, *its->said.text ? ":" : "", its->said.text);
    conclude(its, first_waiting(its), text);
}

static void take_line(agent *its, char *line)
{
    const char *mark = strstr(line, RP_RELAY_MARK);
    RP_AUTO_JSON rp_json *answer = mark ? json_tokener_parse(mark + strlen(RP_RELAY_MARK)) : NULL;
    rp_json *host = !answer     ? NULL
                    : its->srun ? rp_json_field(its->waiting, rp_json_text(answer, "node"))
                                : first_waiting(its);
    if (!host) return *rp_trim(line) ? rp_explain(&its->said, "%s %s", its->said.text, rp_trim(line)) : (void)0;
    if (!rp_json_field(answer, "card")) return conclude(its, host, rp_json_text(answer, "error"));
    RP_AUTO char *name = rp_strdup(rp_json_text(host, "name"));
    rp_json_set(host, "relay", json_object_get(rp_json_field(answer, "card")));
    json_object_object_del(its->waiting, name);
    if (!first_waiting(its)) conclude(its, NULL, NULL);
}

static void on_output(struct bufferevent *stream, void *context)
{
    struct evbuffer *output = bufferevent_get_input(stream);
    for (char *line; (line = evbuffer_readln(output, NULL, EVBUFFER_EOL_CRLF)); free(line)) take_line(context, line);
    if (evbuffer_get_length(output) > LINE_LIMIT) evbuffer_drain(output, LINE_LIMIT);
}

static void forget(agent *its)
{
    rp_list_remove(&agents, &its->item);
    if (its->output) bufferevent_free(its->input), bufferevent_free(its->output);
    rp_event_free(&its->overdue);
    json_object_put(its->waiting);
    free(its);
}

static void finish_dismissal(void *unused)
{
    (void)unused;
    void (*then)(void) = after_dismissal;
    after_dismissal = NULL;
    rp_event_free(&dismissal);
    RP_EACH (item, &agents) forget((agent *)item);
    then();
}

static void on_output_end(struct bufferevent *stream, short what, void *context)
{
    (void)what;
    agent *its = context;
    evbuffer_add(bufferevent_get_input(stream), "\n", 1);
    on_output(stream, its);
    rp_explain(&its->trouble, "%s gave up", its->srun ? "srun" : rp_params.plm_rsh_agent);
    fail(its);
    forget(its);
    if (after_dismissal && !agents.first) rp_timer_start(dismissal, 0);
}

void rp_agents_dismiss(void (*then)(void))
{
    after_dismissal = then;
    dismissal = rp_timer_new(finish_dismissal, NULL);
    bool unanswered = false;
    RP_EACH (item, &agents) {
        unanswered |= first_waiting((agent *)item) != NULL;
        ((agent *)item)->done = NULL;
    }
    rp_timer_start(dismissal, agents.first && !unanswered ? EXIT_PATIENCE : 0);
}

/* The remote shell reads the command. Nothing of the user's is in it but the place of the installation. */
static pid_t start_ssh(const rp_json *host, int input, int output, rp_why *why)
{
    const char *user = rp_json_text(host, "user");
    RP_AUTO char *port = rp_format("-p %d", (int)rp_json_int(host, "port"));
    RP_AUTO char *target = rp_format("%s%s%s", user, *user ? "@" : "", rp_json_text(host, "name"));
    RP_AUTO char *program = rp_format("%s/reprised", rp_install_path(RP_BINDIR)), *quoted = rp_shell_word(program);
    RP_AUTO_JSON rp_json *command = json_object_new_array();
    rp_json_push_words(command, rp_params.plm_rsh_agent);
    rp_json_push_words(command, rp_params.plm_rsh_args);
    if (rp_json_int(host, "port")) rp_json_push_words(command, port);
    rp_json_push(command, target), rp_json_push(command, quoted), rp_json_push(command, "--relay");
    RP_AUTO char **argv = rp_json_to_vector(command);
    return rp_spawn(
        &(rp_spawn_spec){argv, .fd_count = 3, .fds = {input, output, output}, .prepare = rp_die_with_parent}, why);
}

static struct bufferevent *stream_on(int fd)
{
    evutil_make_socket_nonblocking(fd);
    return bufferevent_socket_new(rp_loop(), fd, BEV_OPT_CLOSE_ON_FREE);
}

static int spawn(agent *its, const rp_json *hosts, rp_json *briefing)
{
    int in[2], out[2];
    if (pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC)) return rp_fail(&its->trouble, "cannot make a pipe: %m");
    its->input = stream_on(in[1]);
    its->output = stream_on(out[0]);
    pid_t pid = its->srun ? rp_srun(hosts, "--relay", briefing, in[0], out[1], &its->trouble)
                          : start_ssh(first_waiting(its), in[0], out[1], &its->trouble);
    close(in[0]), close(out[1]);
    if (pid < 0) return -1;
    evbuffer_add_printf(bufferevent_get_output(its->input), "%s\n", json_object_to_json_string(briefing));
    bufferevent_setcb(its->output, on_output, NULL, on_output_end, its);
    return bufferevent_enable(its->output, EV_READ);
}

void rp_agents_start(rp_json *hosts, bool srun, rp_json *briefing, rp_started *done, void *context)
{
    agent *its = RP_NEW(agent);
    *its = (agent){.overdue = rp_timer_new(fail, its), .waiting = json_object_new_object(), srun, done, context};
    rp_list_append(&agents, &its->item);
    RP_JSON_EACH (host, hosts) rp_json_set(its->waiting, rp_json_text(host, "name"), json_object_get(host));
    double patience = START_TIMEOUTS * rp_params.errmgr_host_timeout;
    if (spawn(its, hosts, briefing)) patience = 0;
    else rp_explain(&its->trouble, "there was no answer within %g s", patience);
    rp_timer_start(its->overdue, patience);
}
