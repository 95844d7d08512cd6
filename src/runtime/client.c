#include "runtime/client.h"

#include "cr/shield.h"
#include "runtime/gate.h"
#include "runtime/wire.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/singleton_guard.h"
#include "util/text.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* What a transport has held back goes out this soon. If the other end is not reading, we look less and less often. */
enum { FIRST_REMINDER_NS = 200000, LAST_REMINDER_NS = 50000000 };

/* The same for looking whether other ranks need something of a program that is computing. */
enum { FIRST_ASSIST_NS = 50000, LAST_ASSIST_NS = 3200000 };

static struct {
    rp_member member;
    const rp_client_hooks *hooks;
    int rank, size, program;
    rp_world_span world;
    char *daemon; /* NULL without mpirun */
    int socket, reminder, watched, signals;
    uint64_t shielded;
    _Atomic long reminder_ns; /* 0 while none is wanted */
    _Atomic bool assisting;
    long assist_ns;
    pthread_t service;
    _Atomic int request; /* the last, as it was sent */
    _Atomic rp_request_state request_state;
    _Atomic bool replied;
    bool granted;
    rp_why reply;

    /* The order that is being obeyed. */
    rp_note *order;
    int order_fd;
} client = {.socket = -1, .reminder = -1, .watched = -1, .signals = -1};

static int number_from(const char *variable, int otherwise)
{
    const char *text = getenv(variable);
    int64_t value;
    return text && rp_parse_integer(text, 0, INT32_MAX, &value) ? (int)value : otherwise;
}

__attribute__((constructor)) static void identify(void)
{
    bool launched = getenv(RP_ENV_DAEMON);
    client.rank = launched ? number_from(RP_ENV_RANK, 0) : 0;
    client.size = launched ? number_from(RP_ENV_SIZE, 1) : 1;
    int first = launched ? number_from(RP_ENV_FIRST, 0) : 0;
    client.world = (rp_world_span){first, client.size - first, number_from(RP_ENV_PARENT, 0)};
    client.program = launched ? number_from(RP_ENV_PROGRAM, 0) : 0;
    /* Standard output is a pipe to mpirun, but users expect to see each line as it is printed. */
    if (launched && lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0) setvbuf(stdout, NULL, _IOLBF, 0);
}

int rp_client_rank(void) { return client.rank; }
int rp_client_size(void) { return client.size; }
const rp_world_span *rp_client_world(void) { return &client.world; }
int rp_client_program(void) { return client.program; }

static void remove_singleton_guard(void)
{
    static const char *const names[] = {RP_GUARD_NAMES};
    for (size_t i = 0; i < RP_LENGTH(names); i++) {
        const char *value = getenv(names[i]);
        if (value && !strcmp(value, RP_GUARD_VALUE)) unsetenv(names[i]);
    }
}

int rp_client_prepare(rp_why *why)
{
    static const char *const foreign_sizes[] = {"SLURM_STEP_NUM_TASKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"};
    if (getenv(RP_ENV_DAEMON)) {
        if (getenv(RP_ENV_SHIELD)) client.shielded = rp_shield_mask(number_from(RP_ENV_SHIELD, 0));
        client.daemon = rp_strdup(getenv(RP_ENV_DAEMON));
        unsetenv(RP_ENV_DAEMON); /* an MPI program that this one starts is a job of its own */
        remove_singleton_guard();
        return rp_params_read_environment(why);
    }
    for (size_t i = 0; i < RP_LENGTH(foreign_sizes) && !getenv(RP_ENV_SIZE); i++)
        if (number_from(foreign_sizes[i], 1) > 1)
            return rp_fail(why,
                           "another launcher started this program as several tasks (%s=%s), and each would run "
                           "alone; start it with Reprise's mpirun",
                           foreign_sizes[i], getenv(foreign_sizes[i]));
    return rp_params_load(SYSCONFDIR, why);
}

_Noreturn static void lose_daemon(void)
{
    /* The job is over, and mpirun has said why if it still could. */
    raise(SIGKILL);
    _exit(1);
}

static void tell_daemon(rp_report kind, int rank)
{
    if (rp_wire_send(client.socket, kind, rank, NULL, 0, -1)) lose_daemon();
}

static void report(rp_member *member, rp_report kind)
{
    (void)member;
    tell_daemon(kind, client.rank);
}

void rp_client_dial(int rank) { tell_daemon(RP_REPORT_DIAL, rank); }
void rp_client_lost(int rank) { tell_daemon(RP_REPORT_LOST, rank); }

bool rp_client_request(bool stop)
{
    if (!client.daemon || *client.daemon != '/') return false;
    client.request = (client.request | 1) + 1 + stop;
    client.request_state = RP_REQUEST_PENDING;
    tell_daemon(RP_REPORT_REQUEST, client.request);
    return true;
}

rp_request_state rp_client_request_state(void) { return client.request_state; }

int rp_client_petition(const char *const *words, size_t count, rp_why *why)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += strlen(words[i]) + 1;
    if (!client.daemon) return rp_fail(why, "this needs a launcher; start the program with mpirun");
    if (size > RP_WIRE_LIMIT - sizeof(rp_note))
        return rp_fail(why, "the arguments are longer than %d bytes in all", RP_WIRE_LIMIT);
    RP_AUTO char *body = rp_alloc(size);
    char *end = body;
    for (size_t i = 0; i < count; i++) end = stpcpy(end, words[i]) + 1;
    client.replied = false;
    if (rp_wire_send(client.socket, RP_REPORT_PETITION, client.rank, body, size, -1)) lose_daemon();
    return 0;
}

bool rp_client_reply(bool *granted, rp_why *text)
{
    if (!client.replied) return false;
    *granted = client.granted;
    *text = client.reply;
    return true;
}

static void settle_request(rp_request_state state)
{
    if (client.request_state == RP_REQUEST_PENDING) client.request_state = state;
}

static void on_signal(void)
{
    struct signalfd_siginfo which;
    if (read(client.signals, &which, sizeof which) > 0) tell_daemon(RP_REPORT_SIGNALLED, (int)which.ssi_signo);
}

static void set_reminder(long delay_ns)
{
    timerfd_settime(client.reminder, 0, &(struct itimerspec){.it_value.tv_nsec = delay_ns}, NULL);
}

void rp_client_remind(bool on)
{
    long delay = on ? FIRST_REMINDER_NS : 0;
    client.reminder_ns = delay;
    set_reminder(delay);
}

void rp_client_watch(int fd) { client.watched = fd; }

/* A program that is inside the library may be about to leave it, so we come back. */
static void on_reminder(void)
{
    uint64_t expiries;
    if (read(client.reminder, &expiries, sizeof expiries) < 0) return;
    if (!rp_gate_is_occupied()) rp_member_interpose(&client.member, RP_ACT_CATCH_UP);
    long delay = client.reminder_ns, patience = RP_MIN(4 * delay, LAST_REMINDER_NS);
    if (delay && atomic_compare_exchange_strong(&client.reminder_ns, &delay, patience)) set_reminder(patience);
}

void rp_client_assist(bool on)
{
    client.assisting = on;
    if (on) set_reminder(FIRST_ASSIST_NS); /* wakes the thread */
}

static void assist(void)
{
    client.assist_ns = RP_MIN(2 * client.assist_ns + FIRST_ASSIST_NS, LAST_ASSIST_NS);
    if (client.member.state == RP_MEMBER_RUNNING && !rp_gate_is_occupied())
        rp_member_interpose(&client.member, RP_ACT_ASSIST);
}

static void hang_up(void)
{
    rp_close(&client.socket);
    rp_close(&client.reminder);
    rp_close(&client.signals);
}

static int join(rp_why *why)
{
    if (*client.daemon == '/') {
        char turnstile[sizeof(struct sockaddr_un) + sizeof RP_WIRE_TURNSTILE];
        snprintf(turnstile, sizeof turnstile, "%s" RP_WIRE_TURNSTILE, client.daemon);
        RP_AUTO_FD int passed = open(turnstile, O_RDONLY | O_CLOEXEC);
        if (passed < 0) return rp_fail(why, "cannot open %s: %m", turnstile);
    }
    struct sockaddr_un address;
    client.socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    client.reminder = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (client.shielded) client.signals = signalfd(-1, &(sigset_t){{client.shielded}}, SFD_CLOEXEC | SFD_NONBLOCK);
    if (client.socket < 0 || client.reminder < 0 ||
        connect(client.socket, (struct sockaddr *)&address, rp_wire_address(client.daemon, &address)))
        return rp_fail(why, "cannot reach the job's daemon at %s: %m", client.daemon);
    report(&client.member, RP_REPORT_JOIN);
    return 0;
}

static int attach(rp_why *why)
{
    rp_attach_body *body = (rp_attach_body *)(client.order + 1);
    int *ranks = (int *)(body + 1);
    struct ucred daemon;
    if (getsockopt(client.socket, SOL_SOCKET, SO_PEERCRED, &daemon, &(socklen_t){sizeof daemon}))
        return rp_fail(why, "cannot identify the job's daemon: %m");
    client.size = client.order->value;
    char *devices = (char *)(ranks + body->local_count);
    if (rp_params_parse(devices + strlen(devices) + 1, "the restart", RP_FROM_OVERRIDE_FILE, why)) return -1;
    rp_placement placement = {body->epoch, body->local_count, ranks,   client.order_fd,
                              daemon.pid,  body->crowded,     devices, body->provenance};
    if (body->provenance == RP_RESTARTED) settle_request(RP_REQUEST_RESTARTED);
    /* The answer may have gone to the old host. */
    if (body->provenance == RP_MOVED && client.request && client.request_state == RP_REQUEST_PENDING)
        tell_daemon(RP_REPORT_REQUEST, client.request);
    return client.hooks->attach(&placement, why);
}

static void act(rp_member *member, rp_act what)
{
    (void)member;
    rp_why why;
    int failed = 0;
    switch (what) {
    case RP_ACT_HOLD: rp_gate_close(); break;
    case RP_ACT_LET_GO: rp_gate_open(); break;
    case RP_ACT_ATTACH: failed = attach(&why), rp_close(&client.order_fd); break;
    case RP_ACT_CONNECT:
        if (client.order_fd < 0)
            failed =
                rp_fail(&why, "too many open files for a connection to rank %d; raise ulimit -n", client.order->value);
        else client.hooks->adopt(client.order->value, client.order_fd);
        break;
    case RP_ACT_CATCH_UP: client.hooks->catch_up(); break;
    case RP_ACT_ASSIST:
        if (client.hooks->assist()) client.assist_ns = FIRST_ASSIST_NS;
        break;
    case RP_ACT_QUIESCE:
        client.hooks->quiesce();
        if (client.hooks->is_holding()) report(member, RP_REPORT_HOLDING);
        break;
    case RP_ACT_CONTINUE: client.hooks->resume(); break;
    case RP_ACT_DRAIN: client.hooks->drain(); break;
    case RP_ACT_UNPLUG: client.hooks->unplug(); break;
    case RP_ACT_DETACH: client.hooks->detach(); break;
    case RP_ACT_REJOIN: hang_up(), failed = join(&why); break;
    case RP_ACT_LEAVE: hang_up(); break;
    }
    if (failed) rp_die("rank %d: %s", client.rank, why.text);
}

static void *serve(void *unused)
{
    (void)unused;
    rp_why why;
    pthread_setname_np(pthread_self(), "reprise");
    RP_AUTO rp_note *order = client.order = rp_alloc(RP_WIRE_LIMIT);
    if (join(&why)) rp_die("rank %d: %s", client.rank, why.text);
    while (client.member.state != RP_MEMBER_RELEASED) {
        struct pollfd waits[] = {{client.socket, POLLIN, 0},
                                 {client.reminder, POLLIN, 0},
                                 {client.watched, POLLIN, 0},
                                 {client.signals, POLLIN, 0}};
        if (!ppoll(waits, RP_LENGTH(waits), client.assisting ? &(struct timespec){0, client.assist_ns} : NULL, NULL))
            assist();
        if (waits[1].revents) on_reminder();
        if (waits[2].revents) rp_member_interpose(&client.member, RP_ACT_CATCH_UP);
        if (waits[3].revents) on_signal();
        if (!waits[0].revents) continue;
        if (rp_wire_receive(client.socket, order, RP_WIRE_LIMIT, &client.order_fd) < (ssize_t)sizeof *order)
            lose_daemon();
        if (order->kind == RP_ORDER_ANSWER) {
            if (order->value / 2 == client.request / 2)
                settle_request(order->value % 2 ? RP_REQUEST_DONE : RP_REQUEST_FAILED);
        } else if (order->kind == RP_ORDER_REPLY) {
            client.granted = order->value;
            rp_explain(&client.reply, "%s", (char *)(order + 1));
            client.replied = true;
        } else if (order->version != RP_WIRE_VERSION || !rp_member_obey(&client.member, order->kind))
            rp_die("rank %d cannot follow order %d of control protocol %d", client.rank, order->kind, order->version);
    }
    return NULL;
}

int rp_client_start(const rp_client_hooks *hooks, rp_why *why)
{
    client.hooks = hooks;
    client.member = (rp_member){.act = act, .report = report};
    if (!client.daemon) return hooks->attach(&(rp_placement){1, 1, &client.rank, -1, 0, false, "", RP_STAYED}, why);

    /* The thread starts with every signal blocked, so that none meant for the program lands on it. */
    sigset_t all, before;
    sigfillset(&all);
    rp_gate_close();
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&client.service, NULL, serve, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) return rp_gate_open(), rp_fail(why, "cannot start a thread: %s", strerror(error));
    pthread_atfork(NULL, NULL, hang_up); /* a child's copy would hide this rank's hang-ups from the daemon */
    return 0;
}

void rp_client_finalize(void)
{
    if (client.daemon) rp_member_finalize(&client.member);
}

bool rp_client_is_released(void) { return !client.daemon || client.member.state == RP_MEMBER_RELEASED; }

void rp_client_stop(void)
{
    if (client.daemon) pthread_join(client.service, NULL);
    else client.hooks->detach();
}

void rp_client_abort(int code, bool explained)
{
    int status = code % 256 || !code ? code & 255 : 1;
    if (!explained) rp_say("rank %d called MPI_Abort with error code %d", client.rank, code);
    fflush(stdout);
    if (client.socket >= 0) rp_wire_send(client.socket, RP_REPORT_ABORT, status, NULL, 0, -1);
    _exit(status);
}
