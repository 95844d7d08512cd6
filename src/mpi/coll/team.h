/* A power of two of players, made from any number of members. The first `extra` players are pairs of members.
 *
 * With ranks as the members, this fixes the order of a reduction, but for scans and intercommunicators: first within
 * each pair, then between players 2i and 2i + 1, between those results likewise, and so on, with the lower ranks on the
 * left. Every algorithm works out this one tree, so a result has the same bits whichever is chosen and wherever the
 * ranks live. */
#ifndef RP_MPI_COLL_TEAM_H
#define RP_MPI_COLL_TEAM_H

typedef struct {
    int players, extra;
} rp_team;

static inline rp_team rp_team_of(int members)
{
    int players = 1 << (31 - __builtin_clz(members));
    return (rp_team){players, members - players};
}

static inline int rp_player_of(rp_team team, int member)
{
    return member < 2 * team.extra ? member / 2 : member - team.extra;
}

/* A player's first member, who acts for it. One past the last player has the number of members. */
static inline int rp_first_of(rp_team team, int player)
{
    return player < team.extra ? 2 * player : player + team.extra;
}

/* The end of the largest subtree that starts at rank `low` and ends by `high`. */
static inline int rp_subtree_end(rp_team team, int low, int high)
{
    int player = rp_player_of(team, low), span = 1;
    if (rp_first_of(team, player) != low || rp_first_of(team, player + 1) > high) return low + 1;
    while (!(player & span) && span < team.players && rp_first_of(team, player + 2 * span) <= high) span *= 2;
    return rp_first_of(team, player + span);
}

/* For a rank that is less than one turn out of range. */
static inline int rp_wrap(int rank, int size) { return rank >= size ? rank - size : rank < 0 ? rank + size : rank; }

#endif
