#include "runtime/node/members.h"

#include "cr/sandbox.h"
#include "runtime/desk.h"
#include "runtime/loop.h"
#include "runtime/node/binding.h"
#include "runtime/node/streams.h"
#include "runtime/wire.h"
#include "util/file.h"
#include "util/list.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define SANDBOX_ADDRESS RP_SANDBOX_HOME "/daemon"

/* How long a wrapper script may take to exit after its MPI process has died, and to give us a status. */
static const double WRAPPER_PATIENCE = 0.5;

/* An order that found the socket full. */
typedef struct {
    rp_item item;
    int kind, value, fd;
    char text[]; /* of a reply */
} letter;

typedef struct rp_connection {
    int fd;
    pid_t pid;
    struct event *readable, *writable;
    rp_list unsent;
    rp_rank *rank; /* once it has joined */
} connection;

static struct {
    char *address;
    int listener, turnstile, shared_memory;

    int connections;
    int exited_rank;
    rp_pair_report *dial, *lost;
} members = {.turnstile = -1, .shared_memory = -1, .exited_rank = -1};

static void report_loss(void *number)
{
    rp_node_fatal(1, true, "rank %d on %s lost its MPI process, which did not call MPI_Finalize", (int)(intptr_t)number,
                  rp_node.host);
}

static void hang_up(connection *caller)
{
    if (caller->rank) {
        caller->rank->connection = NULL;
        if (!rp_roster_hang_up(&rp_node.roster, rp_seat_of(caller->rank)))
            rp_after(WRAPPER_PATIENCE, report_loss, (void *)(intptr_t)caller->rank->number);
    }
    members.connections--;
    for (letter *each; (each = (letter *)rp_list_take(&caller->unsent)); free(each)) rp_close(&each->fd);
    rp_event_free(&caller->readable);
    rp_event_free(&caller->writable);
    close(caller->fd);
    free(caller);
}

static void refuse_hopeless_init(const rp_rank *rank)
{
    if (members.exited_rank >= 0 && rp_node.roster.seats[rp_seat_of(rank)].in_mpi)
        rp_node_fatal(1, false, "rank %d exited without calling MPI_Init, where rank %d on %s waits for it",
                      members.exited_rank, rank->number, rp_node.host);
}

void rp_members_note_exit(int rank)
{
    members.exited_rank = rank;
    for (int seat = 0; seat < rp_node.count; seat++) refuse_hopeless_init(&rp_node.ranks[seat]);
}

static bool admit(connection *caller, const rp_note *note)
{
    rp_rank *rank = rp_node_rank(note->value);
    if (note->kind != RP_REPORT_JOIN || !rank) return false;
    if (note->version != RP_WIRE_VERSION) {
        rp_node_fatal(1, false,
                      "rank %d on %s speaks control protocol %d, but this release knows only %d; use the mpirun of "
                      "the release that its library came from",
                      rank->number, rp_node.host, note->version, RP_WIRE_VERSION);
        return false;
    }
    rp_members_catch_up(rank); /* the hang-up before this call may not have been seen yet */
    if (rank->connection) {
        rp_node_fatal(1, false, "two processes of rank %d on %s have called MPI_Init", rank->number, rp_node.host);
        return false;
    }
    rank->connection = caller;
    caller->rank = rank;
    rank->inner = caller->pid;
    return true;
}

static void pass_petition(const rp_rank *rank, char *body, size_t size)
{
    rp_json *words = json_object_new_array(), *petition = RP_MESSAGE("petition", "words", words);
    body[size] = '\0';
    for (char *word = body; word < body + size; word += strlen(word) + 1) rp_json_push(words, word);
    rp_json_set(petition, "rank", rank->number);
    rp_node_send(petition);
}

/* Returns false if there was nothing more to read, or the connection is gone. */
static bool read_note(connection *caller)
{
    static struct {
        rp_note note;
        char body[RP_WIRE_LIMIT];
    } packet;
    RP_AUTO_FD int stray = -1;
    ssize_t size = rp_wire_receive(caller->fd, &packet, RP_WIRE_LIMIT, &stray);
    rp_note note = packet.note;
    if (size < 0 && errno == EAGAIN) return false;
    if (size < (ssize_t)sizeof note || (!caller->rank && !admit(caller, &note))) return hang_up(caller), false;
    if (note.kind == RP_REPORT_ABORT) {
        rp_streams_flush(caller->rank);
        rp_node_fatal(note.value, false, "rank %d on %s aborted the job", caller->rank->number, rp_node.host);
    } else if (note.kind == RP_REPORT_LOST) {
        members.lost(caller->rank->number, note.value);
    } else if (note.kind == RP_REPORT_SIGNALLED) {
        rp_node_send(RP_MESSAGE("signalled", "number", SIGTERM));
    } else if (note.kind == RP_REPORT_HOLDING) {
        rp_why why;
        rp_set_error(&why, RP_ERROR_HELD, "rank %d on %s is holding checkpoints off", caller->rank->number,
                     rp_node.host);
        rp_node_fail(&why);
    } else if (note.kind == RP_REPORT_REQUEST) {
        rp_json *request = RP_MESSAGE("request", "rank", caller->rank->number);
        rp_json_set(request, "value", note.value);
        rp_node_send(request);
    } else if (note.kind == RP_REPORT_PETITION) {
        pass_petition(caller->rank, packet.body, size - sizeof note);
    } else if (!rp_roster_report(&rp_node.roster, rp_seat_of(caller->rank), note.kind)) {
        return hang_up(caller), false;
    }
    if (note.kind == RP_REPORT_DIAL) members.dial(caller->rank->number, note.value);
    refuse_hopeless_init(caller->rank);
    return true;
}

static void on_readable(void *caller)
{
    while (read_note(caller)) continue;
}

void rp_members_catch_up(const rp_rank *rank)
{
    if (rank->connection) on_readable(rank->connection);
}

static void complain(const connection *caller)
{
    if (errno != EPIPE && errno != ECONNRESET) /* else it has died, and that is being reported */
        rp_node_fatal(1, false, "cannot reach rank %d on %s: %m", caller->rank->number, rp_node.host);
}

static void send_letters(void *context)
{
    connection *caller = context;
    for (letter *first; (first = (letter *)caller->unsent.first); free(rp_list_take(&caller->unsent))) {
        bool failed =
            rp_wire_send(caller->fd, first->kind, first->value, first->text, strlen(first->text) + 1, first->fd);
        if (failed && errno == EAGAIN) break;
        if (failed) complain(caller);
        rp_close(&first->fd);
    }
    rp_event_enable(caller->writable, caller->unsent.first);
}

static void post(const rp_rank *rank, int kind, int value, int fd, const char *text)
{
    if (!rank->connection) return rp_close(&fd);
    letter *order = rp_alloc(sizeof *order + strlen(text) + 1);
    *order = (letter){.kind = kind, value, fd};
    memcpy(order->text, text, strlen(text) + 1);
    rp_list_append(&rank->connection->unsent, &order->item);
    send_letters(rank->connection);
}

void rp_members_reply(const rp_mail *mail)
{
    const rp_rank *rank = rp_node_rank((int)rp_json_int(mail->record, "rank"));
    if (rank)
        post(rank, RP_ORDER_REPLY, (int)rp_json_int(mail->record, "granted"), -1, rp_json_text(mail->record, "text"));
}

void rp_members_reseat(void)
{
    for (rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++)
        if (rank->connection) rank->connection->rank = rank;
}

void rp_members_hand_over(const rp_rank *rank, int peer, int fd) { post(rank, RP_ORDER_CONNECT, peer, fd, ""); }

/* A rank that is between two connections gets it when it is attached. */
static void repeat_answer(const rp_rank *rank)
{
    if (rank->answer) post(rank, RP_ORDER_ANSWER, rank->answer, -1, "");
}

void rp_members_answer(const rp_mail *mail)
{
    rp_rank *rank = rp_node_rank((int)rp_json_int(mail->record, "rank"));
    if (rank) rank->answer = (int)rp_json_int(mail->record, "value"), repeat_answer(rank);
}

static void on_call(void *unused)
{
    (void)unused;
    for (int fd; (fd = accept4(members.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        pid_t pid;
        if (!rp_peer_is_us(fd, &pid)) {
            close(fd);
            continue;
        }
        connection *caller = RP_NEW(connection);
        *caller = (connection){fd, pid, .readable = rp_watch_new(fd, EV_READ, on_readable, caller),
                               .writable = rp_watch_new(fd, EV_WRITE, send_letters, caller)};
        rp_event_enable(caller->readable, true);
        members.connections++;
    }
    if (errno == EMFILE)
        rp_node_fatal(1, false, "%s allows too few open files for %d ranks; raise ulimit -n", rp_node.host,
                      rp_node.count);
}

int rp_members_listen(rp_pair_report *dial, rp_pair_report *lost, rp_why *why)
{
    members.dial = dial;
    members.lost = lost;
    uint64_t name = 0;
    (void)!getrandom(&name, sizeof name, 0);
    members.address = rp_node.checkpointable ? rp_strdup(SANDBOX_ADDRESS) : rp_format("@reprise-%016" PRIx64, name);

    struct sockaddr_un address;
    members.listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (members.listener < 0 ||
        bind(members.listener, (struct sockaddr *)&address, rp_wire_address(members.address, &address)) ||
        listen(members.listener, SOMAXCONN) ||
        (rp_node.checkpointable && mkfifo(SANDBOX_ADDRESS RP_WIRE_TURNSTILE, 0600)))
        return rp_fail(why, "cannot listen for ranks: %m");
    rp_event_enable(rp_watch_new(members.listener, EV_READ, on_call, NULL), true);
    return 0;
}

const char *rp_members_address(void) { return members.address; }

void rp_members_turnstile(bool open_it)
{
    if (!open_it) rp_close(&members.turnstile);
    else if (members.turnstile < 0) members.turnstile = open(SANDBOX_ADDRESS RP_WIRE_TURNSTILE, O_RDWR | O_CLOEXEC);
}

bool rp_members_present(void)
{
    return members.connections || poll(&(struct pollfd){members.listener, POLLIN, 0}, 1, 0) != 0;
}

/* All seats get this order in turn. The memory lives on only in their mappings. */
static int order_attach(int socket, int seat)
{
    if (!seat) members.shared_memory = memfd_create("reprise-shm", MFD_CLOEXEC);
    const char *settings = rp_json_text(rp_node.launch, "overrides");
    RP_AUTO char *devices = rp_binding_nearest_devices(seat);
    size_t size = sizeof(rp_attach_body) + rp_node.count * sizeof(int32_t) + strlen(devices) + strlen(settings) + 2;
    RP_AUTO rp_attach_body *body = rp_alloc(size);
    *body = (rp_attach_body){rp_node.epoch, rp_node.count, rp_node.machine_ranks > rp_binding_threads(),
                             rp_node.ranks[seat].provenance};
    rp_node.ranks[seat].provenance = RP_STAYED;
    int32_t *ranks = (int32_t *)(body + 1);
    for (int i = 0; i < rp_node.count; i++) ranks[i] = rp_node.ranks[i].number;
    stpcpy(stpcpy((char *)(ranks + rp_node.count), devices) + 1, settings);
    int result = rp_wire_send(socket, RP_ORDER_ATTACH, (int)rp_json_int(rp_node.launch, "size"), body, size,
                              members.shared_memory);
    if (seat == rp_node.count - 1) rp_close(&members.shared_memory);
    return result;
}

void rp_members_order(rp_roster *roster, int seat, rp_order order)
{
    (void)roster;
    rp_rank *rank = &rp_node.ranks[seat];
    if (order == RP_ORDER_RELEASE) rank->finalized = true, rank->answer = 0; /* a script may run another program */
    if (order != RP_ORDER_ATTACH) post(rank, order, 0, -1, "");
    else if (rank->connection && order_attach(rank->connection->fd, seat)) complain(rank->connection);
    else repeat_answer(rank);
}
