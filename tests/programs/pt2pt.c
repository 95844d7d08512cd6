/* Point-to-point communication. */
#include "harness.h"

#include <sys/resource.h>
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE

static const int sizes[] = {0, 1, 8, 40, 41, 1000, 16384, 16433, 70001, 300000, 3 << 20};
enum { LARGEST = 3 << 20 };

static int count_of(const MPI_Status *status)
{
    int count;
    MPI_Get_count(status, MPI_BYTE, &count);
    return count;
}

typedef int blocking_send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int request_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

SCENARIO(modes)
{
    blocking_send *const blocking[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
    request_send *const immediate[] = {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend};
    request_send *const persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init};
    int room = 2 * (LARGEST + MPI_BSEND_OVERHEAD), detached;
    char *out = allocate(LARGEST), *in = allocate(LARGEST + 8), *attached = allocate(room), *returned;
    MPI_Buffer_attach(attached, room);
    for (int i = 0; i < LENGTH(sizes) * 12; i++) {
        int bytes = sizes[i / 12], mode = i % 4, form = i / 4 % 3;
        MPI_Request receive, send = MPI_REQUEST_NULL;
        MPI_Status status;
        fill(out, bytes, rank * 1000 + i);
        in[bytes] = 77;
        MPI_Irecv(in, bytes + 8, MPI_BYTE, previous, i, WORLD, &receive);
        MPI_Barrier(WORLD);
        if (form == 0) blocking[mode](out, bytes, MPI_BYTE, next, i, WORLD);
        else (form == 1 ? immediate : persistent)[mode](out, bytes, MPI_BYTE, next, i, WORLD, &send);
        if (form == 2) MPI_Start(&send);
        MPI_Wait(&send, IGNORE);
        MPI_Wait(&receive, &status);
        CHECK(holds(in, bytes, previous * 1000 + i) && in[bytes] == 77);
        CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == i && count_of(&status) == bytes);
        CHECK(receive == MPI_REQUEST_NULL && (send == MPI_REQUEST_NULL) == (form != 2));
        if (form == 2) MPI_Request_free(&send);
    }
    MPI_Buffer_detach(&returned, &detached);
    CHECK(returned == attached && detached == room);
    for (int i = 0; i < LENGTH(sizes); i++) {
        fill(out, sizes[i], rank);
        MPI_Sendrecv(out, sizes[i], MPI_BYTE, next, 1, in, sizes[i], MPI_BYTE, previous, 1, WORLD, IGNORE);
        CHECK(holds(in, sizes[i], previous));
        MPI_Sendrecv_replace(in, sizes[i], MPI_BYTE, previous, 2, next, 2, WORLD, IGNORE);
        CHECK(holds(in, sizes[i], rank));
    }
    free(out), free(in), free(attached);
}

SCENARIO(synchronous_send_waits)
{
    MPI_Request request;
    int done, value = 0;
    MPI_Issend(&turn, 1, MPI_INT, next, 0, WORLD, &request);
    MPI_Probe(previous, 0, WORLD, IGNORE);
    MPI_Barrier(WORLD);
    MPI_Test(&request, &done, IGNORE);
    CHECK(!done);
    MPI_Barrier(WORLD);
    MPI_Recv(&value, 1, MPI_INT, previous, 0, WORLD, IGNORE);
    MPI_Wait(&request, IGNORE);
    CHECK(value == turn);
}

SCENARIO(probes)
{
    MPI_Request sends[LENGTH(sizes)];
    MPI_Message messages[LENGTH(sizes)], none;
    MPI_Status status;
    char *out = allocate(LARGEST), *in = allocate(LARGEST);
    int found;
    fill(out, LARGEST, rank);
    for (int i = 0; i < LENGTH(sizes); i++) MPI_Isend(out, sizes[i], MPI_BYTE, next, i, WORLD, &sends[i]);
    for (int i = 0; i < LENGTH(sizes); i++) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == i && count_of(&status) == sizes[i]);
        if (i % 2) MPI_Mprobe(previous, MPI_ANY_TAG, WORLD, &messages[i], &status);
        else MPI_Improbe(MPI_ANY_SOURCE, i, WORLD, &found, &messages[i], &status), CHECK(found);
        MPI_Iprobe(previous, i, WORLD, &found, IGNORE);
        CHECK(!found && status.MPI_TAG == i);
    }
    for (int i = LENGTH(sizes); i--;) {
        MPI_Request request;
        if (i % 2) MPI_Mrecv(in, LARGEST, MPI_BYTE, &messages[i], &status);
        else MPI_Imrecv(in, LARGEST, MPI_BYTE, &messages[i], &request), MPI_Wait(&request, &status);
        CHECK(messages[i] == MPI_MESSAGE_NULL && count_of(&status) == sizes[i] && holds(in, sizes[i], previous));
    }
    MPI_Waitall(LENGTH(sizes), sends, MPI_STATUSES_IGNORE);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &none, &status);
    CHECK(none == MPI_MESSAGE_NO_PROC && status.MPI_SOURCE == MPI_PROC_NULL);
    MPI_Mrecv(in, 1, MPI_BYTE, &none, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && !count_of(&status));
    free(out), free(in);
}

static bool was_cancelled(MPI_Request *request)
{
    MPI_Status status;
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

SCENARIO(cancel)
{
    MPI_Request first, second, send;
    int values[2] = {-1, -1}, found;
    MPI_Irecv(&values[0], 1, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, &first);
    MPI_Irecv(&values[1], 1, MPI_INT, previous, 5, WORLD, &second);
    CHECK(was_cancelled(&first));
    MPI_Barrier(WORLD);
    MPI_Ssend(&rank, 1, MPI_INT, next, 5, WORLD);
    MPI_Barrier(WORLD);
    CHECK(!was_cancelled(&second) && values[0] == -1 && values[1] == previous);
    MPI_Issend(&rank, 1, MPI_INT, next, 6, WORLD, &send);
    CHECK(was_cancelled(&send));
    MPI_Barrier(WORLD);
    MPI_Iprobe(previous, 6, WORLD, &found, IGNORE);
    CHECK(!found);
}

SCENARIO(completion)
{
    enum { COUNT = 100 };
    MPI_Request requests[COUNT], send;
    MPI_Status statuses[COUNT];
    int values[COUNT], indexes[COUNT], out, flag, index, done;
    for (int i = 0; i < COUNT; i++) MPI_Recv_init(&values[i], 1, MPI_INT, previous, i, WORLD, &requests[i]);
    for (int way = 0; way < 6; way++) {
        MPI_Startall(COUNT, requests);
        MPI_Testany(COUNT, requests, &index, &flag, IGNORE);
        CHECK(!flag && index == MPI_UNDEFINED);
        MPI_Barrier(WORLD);
        for (int i = COUNT; i--;) out = i + way, MPI_Send(&out, 1, MPI_INT, next, i, WORLD);
        for (int left = COUNT; left; left -= done) {
            done = flag = 1;
            if (way == 0) MPI_Waitany(COUNT, requests, indexes, statuses);
            if (way == 1) MPI_Testany(COUNT, requests, indexes, &done, statuses);
            if (way == 2) MPI_Waitsome(COUNT, requests, &done, indexes, statuses);
            if (way == 3) MPI_Testsome(COUNT, requests, &done, indexes, statuses);
            if (way == 4) MPI_Waitall(COUNT, requests, statuses);
            if (way == 5) MPI_Testall(COUNT, requests, &flag, statuses);
            for (done = way < 4 ? done : flag * COUNT, index = 0; index < done; index++) {
                int which = way < 4 ? indexes[index] : index;
                CHECK(statuses[index].MPI_TAG == which && values[which] == which + way);
            }
        }
        MPI_Waitsome(COUNT, requests, &done, indexes, MPI_STATUSES_IGNORE);
        CHECK(done == MPI_UNDEFINED);
    }
    for (int i = 0; i < COUNT; i++) MPI_Request_free(&requests[i]);

    MPI_Issend(&turn, 1, MPI_INT, next, 0, WORLD, &send);
    MPI_Request_free(&send);
    MPI_Irecv(values, 1, MPI_INT, previous, 0, WORLD, requests);
    do MPI_Request_get_status(requests[0], &flag, statuses);
    while (!flag);
    CHECK(values[0] == turn && statuses[0].MPI_SOURCE == previous && requests[0] != MPI_REQUEST_NULL);
    MPI_Wait(requests, IGNORE);
}

/* Every rank floods every rank with numbered short messages. */
SCENARIO(flood)
{
    enum { EACH = 3000, WORDS = 24 };
    uint64_t message[WORDS];
    int *received = allocate(size * sizeof(int));
    for (int sent = 0, left = EACH * size; left;) {
        for (int burst = 0; burst < 700 && sent < EACH * size; burst++, sent++) {
            int number = sent / size, bytes = number % WORDS * 8;
            fill(message, bytes, number * size + rank);
            MPI_Send(message, bytes, MPI_BYTE, sent % size, number, WORLD);
        }
        for (int found = 1; found && left;) {
            MPI_Status status;
            if (sent < EACH * size) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, IGNORE);
            if (!found) break;
            MPI_Recv(message, sizeof message, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
            int number = received[status.MPI_SOURCE]++;
            CHECK(status.MPI_TAG == number && count_of(&status) == number % WORDS * 8);
            CHECK(holds(message, count_of(&status), number * size + status.MPI_SOURCE));
            left--;
        }
    }
    free(received);
}

/* Wildcard receives wait while unexpected messages, short and long, pile up. Each receive must then get the oldest
 * message that it accepts. */
SCENARIO(wildcards)
{
    enum { EACH = 60, TAGS = 5, LATE = 99, LONG = 20000 };
    int total = EACH * size, *late = allocate(size * sizeof(int)), *in = allocate(LONG),
        *out = allocate((size_t)EACH * LONG);
    bool *taken = allocate(total);
    MPI_Request *sends = allocate(total * sizeof(MPI_Request)), *waiting = allocate(size * sizeof(MPI_Request));
    for (int i = 0; i < size; i++) MPI_Irecv(&late[i], 1, MPI_INT, MPI_ANY_SOURCE, LATE, WORLD, &waiting[i]);
    for (int i = 0; i < total; i++) {
        int number = i / size, *message = out + (size_t)number * LONG / sizeof *out;
        if (i % size == 0) *message = number;
        MPI_Isend(message, number % 7 ? 4 : LONG, MPI_BYTE, i % size, number % TAGS, WORLD, &sends[i]);
    }
    for (int source = 0; source < size; source++) MPI_Probe(source, TAGS - 1, WORLD, IGNORE);
    usleep(5000);
    uint64_t seed = turn * size + rank;
    for (int left = total; left; left--) {
        int wanted = draw(&seed, total), pattern = draw(&seed, 4);
        while (taken[wanted]) wanted = (wanted + 1) % total;
        int tag = pattern & 1 ? MPI_ANY_TAG : wanted % EACH % TAGS, oldest = 0;
        MPI_Status status;
        MPI_Recv(in, LONG, MPI_BYTE, pattern & 2 ? MPI_ANY_SOURCE : wanted / EACH, tag, WORLD, &status);
        bool *from_source = taken + (size_t)status.MPI_SOURCE * EACH;
        while (oldest < EACH && (from_source[oldest] || (tag != MPI_ANY_TAG && oldest % TAGS != tag))) oldest++;
        CHECK(*in == oldest && status.MPI_TAG == oldest % TAGS && (pattern & 2 || status.MPI_SOURCE == wanted / EACH));
        from_source[oldest] = true;
    }
    MPI_Waitall(total, sends, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
    for (int i = 0; i < size; i++) MPI_Send(&rank, 1, MPI_INT, i, LATE, WORLD);
    MPI_Waitall(size, waiting, MPI_STATUSES_IGNORE);
    for (int i = 0; i < size; i++) CHECK(taken[late[i]]), taken[late[i]] = false; /* each source once */
    free(late), free(in), free(out), free(taken), free(sends), free(waiting);
}

/* The receiver holds when part of a long message has come, and part has not. */
static void hold_midway(int bytes)
{
    enum { MARK = 1 << 20 };
    MPI_Request send = MPI_REQUEST_NULL, receive;
    char *out = rank ? NULL : allocate(bytes), *in = rank == size - 1 ? allocate(bytes) : NULL;
    if (out) fill(out, bytes, 1);
    if (out && (in || turn % 2)) MPI_Isend(out, bytes, MPI_BYTE, size - 1, 0, WORLD, &send);
    else if (out) MPI_Send(out, bytes, MPI_BYTE, size - 1, 0, WORLD);
    if (in) {
        int done = 0, arrived = 0;
        MPI_Irecv(in, bytes, MPI_BYTE, 0, 0, WORLD, &receive);
        while (!done && arrived < bytes / MARK / 4) {
            MPI_Test(&receive, &done, IGNORE);
            arrived = 0;
            for (size_t at = 0; at < (size_t)bytes; at += MARK) arrived += *(uint64_t *)(in + at) != 0;
        }
        CHECK(!done);
        hold(false);
        MPI_Wait(&receive, IGNORE);
        CHECK(holds(in, bytes, 1));
    }
    MPI_Wait(&send, IGNORE);
    free(out), free(in);
}

SCENARIO(huge) { hold_midway(256 << 20); }
SCENARIO(large) { hold_midway(64 << 20); }

/* Rank 0 computes without calling MPI, while the others fill its queues and then wait for it. */
SCENARIO(compute)
{
    enum { EACH = 2000 };
    if (!rank) hold(true);
    for (int i = 0, value; i < EACH; i++) {
        if (rank) MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD);
        for (int source = 1; !rank && source < size; source++)
            MPI_Recv(&value, 1, MPI_INT, source, 0, WORLD, IGNORE), CHECK(value == i);
    }
}

/* Rank 1 sends a gigabyte that rank 0 is slow to ask for, though it stays inside MPI. */
SCENARIO(flow_control)
{
    enum { BYTES = 4096, COUNT = 1 << 18, LIMIT_KIB = 128 << 10 };
    char message[BYTES] = {0};
    for (int i = 0; rank == 1 && i < COUNT; i++)
        memcpy(message, &i, sizeof i), MPI_Send(message, BYTES, MPI_BYTE, 0, 0, WORLD);
    int found;
    for (double start = MPI_Wtime(); !rank && MPI_Wtime() - start < 1;) MPI_Iprobe(1, 1, WORLD, &found, IGNORE);
    for (int i = 0; !rank && i < COUNT; i++)
        MPI_Recv(message, BYTES, MPI_BYTE, 1, 0, WORLD, IGNORE), CHECK(!memcmp(message, &i, sizeof i));
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    CHECK(usage.ru_maxrss < LIMIT_KIB);
}

/* A rank that only ever sends must still learn that its messages have been taken, or this deadlocks. */
SCENARIO(one_way)
{
    enum { BYTES = 8000, COUNT = 20000 };
    char message[BYTES] = {0};
    for (int i = 0; rank < 2 && i < 2 * COUNT; i++) {
        if (rank) MPI_Send(message, BYTES, MPI_BYTE, 0, i, WORLD);
        else MPI_Recv(message, BYTES, MPI_BYTE, 1, i ^ 1, WORLD, IGNORE);
    }
}
