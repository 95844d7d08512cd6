#include "runtime/node/ranks.h"

#include "cr/code.h"
#include "cr/limits.h"
#include "cr/sandbox.h"
#include "cr/shield.h"
#include "runtime/loop.h"
#include "runtime/node/binding.h"
#include "runtime/node/foreign.h"
#include "runtime/node/members.h"
#include "runtime/node/seating.h"
#include "runtime/node/streams.h"
#include "runtime/wire.h"
#include "util/file.h"
#include "util/install.h"
#include "util/memory.h"
#include "util/process.h"
#include "util/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long the helpers of ranks that have all exited may take to finish, such as a tee that is still writing. */
static const double STRAGGLER_PATIENCE = 2;

static void set_number(const char *name, int64_t value)
{
    RP_AUTO char *text = rp_format("%d", (int)value);
    setenv(name, text, true);
}

typedef struct {
    const rp_rank *rank;
    const rp_json *world; /* the launch or a spawn */
    int program;
    const char *faces;
} newborn;

static void put_first(const char *name, const char *ours, const char *separator)
{
    const char *theirs = rp_variable(name);
    RP_AUTO char *both = rp_format("%s%s%s", ours, theirs ? separator : "", theirs ? theirs : "");
    setenv(name, both, true);
}

/* An auditor has two side effects. glibc sizes static thread-local storage before it has seen the program's libraries,
 * which leaves too little for jemalloc's. And Valgrind blames the program for what glibc frees at the exit. */
static void redirect(const char *faces)
{
    RP_AUTO char *auditor = rp_format("%s/redirect.so", faces);
    put_first("LD_AUDIT", auditor, ":");
    put_first("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=8192", ":");
    put_first("VALGRIND_OPTS", "--run-libc-freeres=no", " ");
    setenv("REPRISE_FACES", faces, true);
}

/* After the user's own, so that it also sees what those do. */
static void preload(const char *faces)
{
    const char *others = getenv("LD_PRELOAD");
    RP_AUTO char *list =
        rp_format("%s%s%s/" RP_PRELOAD_LIBRARY, others ? others : "", others && *others ? ":" : "", faces);
    setenv("LD_PRELOAD", list, true);
    set_number(RP_ENV_SHIELD, rp_node.signal);
}

static int prepare(void *context, rp_why *why)
{
    (void)why;
    const newborn *child = context;
    int seat = rp_seat_of(child->rank);
    int64_t size = rp_json_int(child->world, "size"), first = rp_json_int(child->world, "first");
    redirect(child->faces);
    setenv(RP_ENV_DAEMON, rp_members_address(), true);
    set_number(RP_ENV_RANK, child->rank->number);
    set_number(RP_ENV_SIZE, size);
    set_number(RP_ENV_PROGRAM, child->program);
    set_number(RP_ENV_FIRST, first);
    set_number(RP_ENV_PARENT, rp_json_int(child->world, "rank"));
    set_number("OMPI_COMM_WORLD_RANK", child->rank->number - first);
    set_number("OMPI_COMM_WORLD_SIZE", size - first);
    set_number("OMPI_COMM_WORLD_LOCAL_RANK", seat);
    set_number("OMPI_COMM_WORLD_NODE_RANK", seat);
    set_number("OMPI_COMM_WORLD_LOCAL_SIZE", rp_node.count);
    rp_foreign_set_guard(size);
    if (rp_node.checkpointable) preload(child->faces);
    rp_limits_reset(0);
    rp_binding_apply(seat, 0);
    if (!rp_node.checkpointable) prctl(PR_SET_PDEATHSIG, SIGKILL); /* in the sandbox, the kernel sees to that */
    return 0;
}

static int start(rp_rank *rank, const rp_json *world, const char *faces, rp_why *why)
{
    rp_json *programs = rp_json_field(world, "programs");
    newborn child = {rank, world, 0, faces};
    while (rank->number >= rp_json_int(rp_json_at(programs, child.program), "end")) child.program++;
    rp_json *program = rp_json_at(programs, child.program);
    RP_AUTO char **argv = rp_json_to_vector(rp_json_field(program, "argv"));
    RP_AUTO char **environment = rp_json_to_vector(rp_json_field(program, "environment"));
    rp_spawn_spec spec = {argv, environment, rp_json_text(program, "directory"), 3, {0}, prepare, .context = &child};
    /* CRIU needs a session for each. But Linux may share processors out by session, and then a rank that yields does
     * not go to the end of the line. */
    spec.shares_session = !rp_node.checkpointable;
    pid_t pid = rp_streams_open(rank, spec.fds, why) ? -1 : rp_spawn(&spec, why);
    for (int i = 0; i < 3; i++) rp_close(&spec.fds[i]);
    rank->root = RP_MAX(pid, 0);
    return pid < 0 ? -1 : 0;
}

void rp_ranks_census(const rp_mail *mail)
{
    rp_json *ranks = json_object_new_array(), *answer = RP_MESSAGE("census", "ranks", ranks);
    for (const rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++) {
        rp_json *record = json_object_new_object();
        rp_json_set(record, "rank", rank->number);
        rp_json_set(record, "pid", rp_sandbox_outer_pid(rank->root));
        rp_json_set(record, "state",
                    rank->exited                          ? "exited"
                    : !rank->root                         ? "starting"
                    : rank->frozen.thread_count           ? "frozen"
                    : rp_process_state(rank->root) == 'T' ? "stopped"
                                                          : "running");
        rp_json_push(ranks, record);
    }
    rp_json_set(answer, "number", rp_json_int(mail->record, "number"));
    rp_node_send(answer);
}

static void start_world(const rp_json *world, rp_checksum code)
{
    rp_why why;
    RP_AUTO char *faces =
        *code.text ? rp_format(RP_SANDBOX_HOME "/%s", code.text) : rp_strdup(rp_install_path(RP_PKGLIBDIR));
    for (rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++) {
        if (rank->number < rp_json_int(world, "first")) continue;
        rank->code = code;
        if (start(rank, world, faces, &why))
            return rp_node_fatal(errno == ENOENT ? 127 : 126, false, "rank %d on %s: %s", rank->number, rp_node.host,
                                 why.text);
    }
    if (rp_json_int(world, "size") > 1) rp_foreign_start_scans();
}

/* They run on the same copy of Reprise as the ranks that they are to talk to. */
void rp_ranks_spawn(const rp_json *spawn) { start_world(spawn, rp_node.ranks[0].code); }

void rp_ranks_start(void)
{
    rp_why why;
    rp_checksum code = {""};
    if (rp_node.checkpointable &&
        (rp_code_copy(rp_install_path(RP_PKGLIBDIR), RP_SANDBOX_HOME, &code, &why) || rp_seating_choose_pids(&why)))
        return rp_node_fatal(1, false, "on %s, %s", rp_node.host, why.text);
    start_world(rp_node.launch, code);
}

static int retired(void)
{
    int count = 0;
    for (int seat = 0; seat < rp_node.count; seat++) count += rp_node.ranks[seat].exited;
    return count;
}

static void clean_up(void)
{
    rp_kill_descendants(NULL);
    for (int seat = 0; seat < rp_node.count; seat++) rp_streams_flush(&rp_node.ranks[seat]);
}

static void finish(void *unused)
{
    (void)unused;
    if (rp_node.roster.all_exited || retired() < rp_node.count) return;
    if (rp_node.roster.holding || rp_node.roster.working) return rp_after(0.01, finish, NULL); /* spare the workers */
    clean_up();
    rp_roster_exit(&rp_node.roster);
}

static void leave(void *unused)
{
    (void)unused;
    clean_up();
    rp_channel_flush(rp_node.parent);
    _exit(0);
}

void rp_ranks_settle(void)
{
    siginfo_t any;
    if (!waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT)) return;
    if (rp_node.ending) leave(NULL);
    else finish(NULL);
}

void rp_ranks_retire(rp_rank *rank, int status)
{
    rank->exited = true;
    rank->status = status;
    rp_json *message = RP_MESSAGE("exited", "rank", rank->number);
    rp_json_set(message, "status", status);
    if (retired() == 1 || status) rp_node_send(json_object_get(message));
    json_object_put(message);
    if (retired() == rp_node.count) rp_after(STRAGGLER_PATIENCE, finish, NULL);
}

void rp_ranks_reaped(pid_t pid, int wait_status)
{
    rp_rank *rank = rp_node.ranks;
    while (rank < rp_node.ranks + rp_node.count && rank->root != pid) rank++;
    if (rank == rp_node.ranks + rp_node.count) return;
    rank->root = 0;
    rp_members_catch_up(rank);
    rp_streams_flush(rank);
    if (rp_node.ending) return;
    int status = rp_exit_status(wait_status);
    bool in_mpi = rp_node.roster.seats[rp_seat_of(rank)].in_mpi, killed = WIFSIGNALED(wait_status);
    /* After MPI_Finalize, one rank's status is no reason to cut the others short. */
    if (!killed && !in_mpi && (!status || rank->finalized)) return rp_ranks_retire(rank, status);
    RP_AUTO char *end = rp_describe_end(wait_status);
    rp_node_fatal(status ? status : 1, killed || status == 128 + SIGKILL, "rank %d on %s %s%s", rank->number,
                  rp_node.host, end, in_mpi && !killed ? " without calling MPI_Finalize" : "");
}

void rp_ranks_signal(int number)
{
    for (int seat = 0; seat < rp_node.count; seat++)
        if (rp_node.ranks[seat].root) kill(-rp_node.ranks[seat].root, number);
}

void rp_ranks_end(double grace)
{
    rp_node.ending = true;
    if (grace <= 0 || rp_node.roster.holding) leave(NULL);
    rp_ranks_signal(rp_node.checkpointable ? RP_STAND_IN_FOR_TERM : SIGTERM);
    rp_ranks_signal(SIGCONT);
    rp_after(grace, leave, NULL);
    rp_ranks_settle();
}
