#include "runtime/node/seating.h"

#include "cr/pids.h"
#include "runtime/node/binding.h"
#include "runtime/node/members.h"
#include "runtime/node/streams.h"
#include "runtime/node/switchboard.h"
#include "util/memory.h"
#include "util/process.h"

static int *wanted, wanted_count;
static bool unsettled;

void rp_seating_note(const rp_mail *mail)
{
    free(wanted);
    wanted = NULL;
    wanted_count = 0;
    RP_JSON_EACH (number, rp_json_field(mail->record, "ranks"))
        RP_APPEND(wanted, wanted_count, json_object_get_int(number));
    rp_node.first_seat = (int)rp_json_int(mail->record, "first_seat");
    rp_node.machine_ranks = (int)rp_json_int(mail->record, "machine_ranks");
    rp_node.ranks_before = (int)rp_json_int(mail->record, "ranks_before");
}

bool rp_seating_keeps(const rp_rank *rank)
{
    return wanted && bsearch(&rank->number, wanted, wanted_count, sizeof *wanted, rp_compare_ints);
}

/* Takes over `ranks`, in any order. */
static void replace(rp_rank *ranks, int count)
{
    rp_seat *seats = rp_zalloc(count + 1, sizeof *seats), *old_seats = rp_node.roster.seats;
    qsort(ranks, count, sizeof *ranks, rp_compare_ints);
    for (int seat = 0; seat < count; seat++) {
        const rp_rank *old = rp_node_rank(ranks[seat].number);
        if (old) seats[seat] = old_seats[rp_seat_of(old)];
    }
    free(rp_node.ranks), free(old_seats);
    rp_node.ranks = ranks;
    rp_node.count = count;
    rp_roster_seat(&rp_node.roster, seats, count);
    rp_members_reseat();
}

int rp_seating_admit(rp_why *why)
{
    rp_rank *ranks = rp_zalloc(rp_node.count + wanted_count + 1, sizeof *ranks);
    int count = 0;
    for (; count < rp_node.count; count++) ranks[count] = rp_node.ranks[count];
    for (int i = 0; i < wanted_count; i++)
        if (!rp_node_rank(wanted[i])) ranks[count++] = (rp_rank){.number = wanted[i], .vacant = true};
    unsettled = count != rp_node.count || count != wanted_count;
    unsettled ? replace(ranks, count) : free(ranks);
    return wanted_count < rp_json_int(rp_node.launch, "size") ? rp_switchboard_open(why) : 0;
}

int rp_seating_choose_pids(rp_why *why)
{
    rp_pid_share share = {.seed = (uint32_t)rp_json_int(rp_node.launch, "pid_seed"),
                          .job_size = (int)rp_json_int(rp_node.launch, "size"),
                          .ranks_before = rp_node.ranks_before,
                          .rank_count = rp_node.count};
    return rp_pids_choose_range(&share, &(rp_pid_list){0}, why);
}

static void evict(void)
{
    rp_rank *ranks = rp_zalloc(rp_node.count + 1, sizeof *ranks);
    RP_AUTO pid_t *spared = rp_zalloc(rp_node.count + 1, sizeof *spared);
    int count = 0, living = 0;
    for (rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++) {
        if (!rp_seating_keeps(rank)) rp_streams_close(rank), rp_frozen_clear(&rank->frozen);
        else if (ranks[count++] = *rank, rank->root) spared[living++] = rank->root;
    }
    rp_kill_descendants(spared);
    replace(ranks, count);
}

void rp_seating_settle(void)
{
    if (!unsettled) return;
    unsettled = false;
    if (rp_node.count != wanted_count) evict();
    rp_binding_plan();
    for (rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++) {
        for (size_t i = 0; i < rank->frozen.thread_count; i++)
            rp_binding_apply(rp_seat_of(rank), rank->frozen.threads[i].id);
        rank->vacant = false;
        rp_binding_report(rp_seat_of(rank));
    }
}
