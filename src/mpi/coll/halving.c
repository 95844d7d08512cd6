#include "mpi/coll/halving.h"

#include "mpi/coll/blocks.h"
#include "mpi/coll/team.h"

typedef struct {
    int64_t first, end;
} piece;

/* What a player is left with when the rounds have reached `span`. */
static piece piece_of(int64_t count, int player, int span)
{
    piece left = {0, count};
    for (int bit = 1; bit < span; bit *= 2) *(player & bit ? &left.first : &left.end) = (left.first + left.end) / 2;
    return left;
}

static rp_data part(rp_data whole, piece of) { return rp_data_slice(whole, of.first, RP_MAX(of.end - of.first, 0)); }

void rp_plan_halving(rp_schedule *schedule, rp_op *op, rp_data input, rp_data work, const rp_comm *comm)
{
    rp_team team = rp_team_of(comm->size);
    int player = rp_player_of(team, comm->rank);
    if (rp_first_of(team, player) != comm->rank)
        return rp_schedule_send(schedule, input, comm->rank - 1), rp_schedule_wait(schedule);
    if (player < team.extra) rp_schedule_combine(schedule, op, input.base, work, comm->rank + 1, false), input = work;
    if (comm->size == 1) rp_schedule_copy(schedule, input, work);
    for (int span = 1; span < team.players; span *= 2, input = work) {
        int peer = rp_first_of(team, player ^ span);
        piece kept = piece_of(work.count, player, 2 * span);
        rp_schedule_send(schedule, part(input, piece_of(work.count, player ^ span, 2 * span)), peer);
        rp_schedule_combine(schedule, op, part(input, kept).base, part(work, kept), peer, player & span);
    }
}

void rp_plan_doubling_back(rp_schedule *schedule, rp_data work, const rp_comm *comm)
{
    rp_team team = rp_team_of(comm->size);
    int player = rp_player_of(team, comm->rank);
    if (rp_first_of(team, player) != comm->rank) return rp_schedule_await(schedule, work, comm->rank - 1);
    for (int span = team.players / 2; span; span /= 2) {
        int peer = rp_first_of(team, player ^ span);
        rp_schedule_send(schedule, part(work, piece_of(work.count, player, 2 * span)), peer);
        rp_schedule_await(schedule, part(work, piece_of(work.count, player ^ span, 2 * span)), peer);
    }
    if (player < team.extra) rp_schedule_send(schedule, work, comm->rank + 1);
}

static piece block_of(const int64_t *starts, int root, int64_t count, int rank)
{
    return starts ? (piece){starts[rank], starts[rank + 1]} : (piece){0, rank == root ? count : 0};
}

static piece common(piece a, piece b) { return (piece){RP_MAX(a.first, b.first), RP_MIN(a.end, b.end)}; }

void rp_plan_handing_out(rp_schedule *schedule, rp_data work, const int64_t *starts, int root, rp_data result,
                         const rp_comm *comm)
{
    rp_team team = rp_team_of(comm->size);
    int own = rp_player_of(team, comm->rank);
    piece held = piece_of(work.count, own, team.players), wanted = block_of(starts, root, work.count, comm->rank);
    for (int rank = 0; rank < comm->size && rp_first_of(team, own) == comm->rank; rank++)
        if (rank != comm->rank)
            rp_plan_send(schedule, part(work, common(held, block_of(starts, root, work.count, rank))), rank);
    for (int player = 0; player < team.players && wanted.first < wanted.end; player++) {
        piece due = common(wanted, piece_of(work.count, player, team.players));
        rp_data place = part(result, (piece){due.first - wanted.first, due.end - wanted.first});
        if (rp_first_of(team, player) == comm->rank) rp_schedule_copy(schedule, part(work, due), place);
        else rp_plan_receive(schedule, place, rp_first_of(team, player));
    }
}
