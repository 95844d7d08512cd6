/* libFuzzer's targets, one for each kind of input that Reprise parses. REPRISE_TARGET picks one; see scripts/fuzz. */
#include "cr/checksum.h"
#include "cr/freeze.h"
#include "cr/pack.h"
#include "cr/pagemap.h"
#include "cr/record.h"
#include "runtime/channel.h"
#include "runtime/launcher/hostlist.h"
#include "runtime/loop.h"
#include "runtime/net/card.h"
#include "runtime/net/handshake.h"
#include "runtime/wire.h"
#include "transport/stream.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/rules.h"
#include "util/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static rp_why why;

/* The input, as a file and as a text. */
typedef struct {
    const char *path, *text;
    size_t size;
} input;

static void hostfile(input given)
{
    RP_AUTO_HOSTLIST rp_hostlist within = {0}, file = {0}, option = {0};
    rp_hostlist_parse_option(&within, "a:2,b,c:4", &(rp_hostlist){0}, &why);
    if (!rp_hostlist_read_file(&file, given.path, &within, &why)) rp_hostlist_narrow(&file, &within, "it", &why);
    if (!rp_hostlist_parse_option(&option, given.text, &within, &why)) rp_hostlist_narrow(&option, &within, "it", &why);
}

static void rules(input given)
{
    rp_rules read = {0};
    if (!rp_rules_load(given.path, &read, &why))
        for (int id = 0; id < RP_COLLECTIVE_LIMIT; id++) {
            const rp_rule *rule = rp_rules_find(&read, id, 4, RP_SPREAD_ONE_HOST, 100);
            if (rule) free(rp_algorithm_name(id, rule->choice.algorithm));
        }
    rp_rules_free(&read);
}

/* What has been read must be read back from a snapshot too. */
static void parameters(input given)
{
    rp_params_read_file(given.path, RP_FROM_USER_FILE, &why);
    RP_AUTO char *dump = rp_params_dump(RP_FROM_DEFAULT);
    if (rp_params_parse(dump, "the dump", RP_FROM_USER_FILE, &why)) fputs(why.text, stderr), abort();
}

/* One whose other end has written this and gone. */
static int socket_with(const char *bytes, size_t size)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || rp_write_all(ends[0], bytes, size)) abort();
    close(ends[0]);
    return ends[1];
}

static void on_mail(const rp_mail *mail)
{
    size_t count;
    free(rp_card_ways(mail->record, &count));
}

static void on_closed(void *open) { *(bool *)open = false; }

/* A stream of messages between daemons, each of which is also taken for a daemon's card. */
static void control(input given)
{
    static const rp_route routes[] = {{NULL, on_mail}};
    static const rp_channel_ops ops = {routes, on_closed, NULL};
    bool open = true;
    rp_channel_open(socket_with(given.text, given.size), &ops, &open);
    while (open) event_base_loop(rp_loop(), EVLOOP_ONCE);
}

/* What the frames and signals that are in flight add up to, in a way that tells their order. */
static uint64_t sent_sum, received_sum;

static void add_up(uint64_t *sum, const void *frame, size_t size)
{
    uint64_t hash[2];
    rp_hash_of(frame, size, hash);
    *sum = *sum * 3 + hash[0];
}

static void on_frame(int source, const void *frame, size_t size)
{
    (void)source;
    if ((uintptr_t)frame % 8) abort();
    add_up(&received_sum, frame, size);
}

static void pump(rp_stream *from, rp_stream *to)
{
    if (rp_stream_backlog(from)) rp_stream_flush(from);
    if (rp_stream_receive(to, on_frame, on_frame) < 0) abort();
}

/* Every two bytes of the input make a record, which must arrive as it was sent, however a small socket cuts it. */
static void round_trip(input given, rp_stream *from, rp_stream *to)
{
    static char source[1 << 17], deposited[sizeof source];
    memcpy(source, given.text, RP_MIN(given.size, sizeof source));
    setsockopt(from->fd, SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int));
    size_t deposit_size = 0;
    sent_sum = received_sum = 0;
    for (const uint8_t *step = (const uint8_t *)given.text;
         step + 2 <= (const uint8_t *)given.text + RP_MIN(given.size, 64); step += 2) {
        size_t size = 1 + ((size_t)step[1] << step[0] / 4 % 10) + step[0] % 8, head = RP_MIN(size, 24);
        rp_parts parts = {source, source + head, head, size - head, 0};
        if (step[0] % 4 == 0) parts = (rp_parts){source, source, head, deposit_size = size, (uintptr_t)deposited};
        while (step[0] % 4 < 2 ? !rp_stream_send(from, &parts) : rp_stream_backlog(from) >= RP_STREAM_FRAME_LIMIT)
            pump(from, to);
        if (step[0] % 4 >= 2) memcpy(rp_stream_append(from, size, step[0] % 2), source, size);
        add_up(&sent_sum, source, parts.remote ? head : size);
    }
    while (rp_stream_backlog(from)) pump(from, to);
    rp_stream_close(from);
    while (rp_stream_receive(to, on_frame, on_frame) >= 0) continue;
    if (to->error || sent_sum != received_sum || memcmp(deposited, source, deposit_size) != 0) abort();
}

/* Between ranks, and from a rank or a stranger to a daemon. A deposit names an address, which a rank takes on trust
 * from a peer that has proved the secret. So those are left to the round trip. */
static void wire(input given)
{
    RP_AUTO char *bytes = rp_memdup(given.text, given.size + 1);
    for (size_t at = 4; at + 1 < given.size; at += 8) bytes[at] = bytes[at + 1] = 0;
    int fd = socket_with(bytes, given.size);
    rp_stream raw = {.fd = fd};
    while (rp_stream_receive(&raw, on_frame, on_frame) >= 0) continue;
    rp_stream_close(&raw);

    RP_AUTO_FD int caller = socket_with(given.text, given.size), rank = socket_with(given.text, given.size),
                   passed = -1;
    rp_handshake handshake = {0};
    if (rp_handshake_read(caller, &handshake.request, sizeof handshake.request, &(size_t){0}) > 0 &&
        rp_handshake_verify(&handshake, handshake.request.signature))
        abort();
    if (rp_wire_receive(rank, bytes, given.size, &passed) > (ssize_t)given.size || passed >= 0) abort();

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) abort();
    rp_stream from = {.fd = ends[0]}, to = {.fd = ends[1]};
    round_trip(given, &from, &to);
    rp_stream_close(&to);
}

static bool keeps_even(void *context, uint64_t address, uint64_t size)
{
    return (void)context, (address ^ size) >> 12 & 1;
}

/* A record would hardly ever pass its checksum, so its parts are also tried without one. */
static void snapshot(input given)
{
    json_object_put(rp_record_load(given.path, &why));
    RP_AUTO_JSON rp_json *record = json_tokener_parse(given.text);
    RP_AUTO_INDEX rp_index index = {0};
    rp_frozen frozen = {0};
    rp_frozen_from_json(rp_json_field(record, "threads"), &frozen, &why);
    rp_frozen_clear(&frozen);
    rp_index_load("/nonexistent", record, &index, &why);
    rp_pagemap_filter(given.path, keeps_even, NULL, &why);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static void (*const targets[])(input) = {hostfile, rules, parameters, control, wire, snapshot};
    const char *name = getenv("REPRISE_TARGET");
    int target = rp_word_index("hostfile,rules,parameters,control,wire,snapshot", name ? name : "");
    RP_AUTO_FD int fd = memfd_create("input", 0);
    if (target < 0 || rp_write_all(fd, bytes, size)) rp_die("REPRISE_TARGET names no target, or there is no memory");
    RP_AUTO char *path = rp_format("/proc/self/fd/%d", fd), *text = memcpy(rp_zalloc(size + 1, 1), bytes, size);
    targets[target]((input){path, text, size});
    return 0;
}
