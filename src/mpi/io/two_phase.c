#include "mpi/io/two_phase.h"

#include "mpi/coll/collective.h"

#include <string.h>

/* In each round, each rank looks after a domain of the file. They are aligned, as parallel file systems want. */
enum { DOMAIN_SIZE = 4 << 20, SHORT_PIECE = 64 << 10 };

/* Reading this many times too much, gaps and all, is still cheaper than trading the pieces. */
enum { SIEVED_SPAN = 4 };

int rp_io_agree(int error, rp_comm *comm)
{
    int64_t worst = error;
    RP_TRY(rp_combine_numbers(&worst, 1, RP_ID_MAX, comm));
    return error || !worst ? error : rp_error((int)worst, "the call has failed at another rank");
}

static int64_t size_of(rp_pieces pieces)
{
    int64_t size = 0;
    for (size_t i = 0; i < pieces.count; i++) size += pieces.items[i].size;
    return size;
}

/* The runs of bytes that some lists of pieces cover. List number i ascends, and starts at `starts[i]`. */
static rp_pieces cover(const rp_piece *pieces, const int64_t *starts, int64_t lists)
{
    if (lists == 1) {
        size_t count = starts[1] - starts[0];
        return (rp_pieces){rp_memdup(pieces + *starts, count * sizeof *pieces), count};
    }
    rp_pieces left = cover(pieces, starts, lists / 2), right = cover(pieces, starts + lists / 2, lists - lists / 2);
    rp_pieces both = {rp_alloc((left.count + right.count) * sizeof *pieces), 0};
    for (size_t i = 0, j = 0; i < left.count || j < right.count;) {
        bool from_left = j == right.count || (i < left.count && left.items[i].offset < right.items[j].offset);
        rp_piece next = from_left ? left.items[i++] : right.items[j++];
        rp_piece *last = both.count ? &both.items[both.count - 1] : NULL;
        if (!last || next.offset > last->offset + last->size) both.items[both.count++] = next;
        else last->size = RP_MAX(last->size, next.offset + next.size - last->offset);
    }
    free(left.items), free(right.items);
    return both;
}

/* Moves the runs between the file and the domain's image. A read takes the gaps along. */
static int move_domain(rp_descriptor file, rp_pieces runs, char *image, bool writing)
{
    if (runs.count && !writing) {
        runs.items->size = runs.items[runs.count - 1].offset + runs.items[runs.count - 1].size - runs.items->offset;
        runs.count = 1;
    }
    for (rp_piece *run = runs.items; run < runs.items + runs.count; run++)
        RP_TRY(rp_io_move(file, (rp_pieces){run, 1}, image + run->offset % DOMAIN_SIZE, writing));
    return RP_SUCCESS;
}

static void copy_pieces(rp_pieces pieces, char *image, char *bytes, bool into_image)
{
    for (size_t i = 0; i < pieces.count; bytes += pieces.items[i++].size) {
        char *place = image + pieces.items[i].offset % DOMAIN_SIZE;
        memcpy(into_image ? place : bytes, into_image ? bytes : place, pieces.items[i].size);
    }
}

typedef struct {
    rp_descriptor file;
    rp_pieces left;
    char *bytes, *image;
    bool writing;
    rp_comm *comm;
    int error; /* of the file; the rounds go on */
} transfer;

/* Takes the pieces below `end` off the front, cut at the borders of domains, and adds up what goes to each rank. */
static rp_pieces take(transfer *t, int64_t end, int64_t *list_sizes, int64_t *data_sizes)
{
    rp_pieces taken = {0};
    while (t->left.count && t->left.items->offset < end) {
        rp_piece *next = t->left.items,
                 part = {next->offset, RP_MIN(next->size, DOMAIN_SIZE - next->offset % DOMAIN_SIZE)};
        int64_t owner = t->comm->size - 1 - (end - 1 - part.offset) / DOMAIN_SIZE;
        RP_APPEND(taken.items, taken.count, part);
        list_sizes[owner] += sizeof part, data_sizes[owner] += part.size;
        next->offset += part.size, next->size -= part.size;
        if (!next->size) t->left.items++, t->left.count--;
    }
    return taken;
}

static int run_round(transfer *t, int64_t start)
{
    int64_t ranks = t->comm->size;
    RP_AUTO int64_t *list_sizes = rp_zalloc(4 * ranks + 1, sizeof *list_sizes);
    int64_t *data_sizes = list_sizes + ranks, *their_sizes = data_sizes + ranks, *starts = their_sizes + ranks;
    rp_pieces ours = take(t, start + ranks * DOMAIN_SIZE, list_sizes, data_sizes), theirs = {0};
    RP_AUTO void *our_list = ours.items, *their_list = NULL, *arrived = NULL;
    RP_TRY(rp_exchange_bytes(our_list, list_sizes, &their_list, their_sizes, t->comm));
    theirs.items = their_list;
    for (int rank = 0; rank < ranks; rank++) {
        size_t count = their_sizes[rank] / sizeof(rp_piece);
        their_sizes[rank] = size_of((rp_pieces){theirs.items + theirs.count, count});
        starts[rank + 1] = (int64_t)(theirs.count += count);
    }
    rp_pieces runs = cover(theirs.items, starts, ranks);
    RP_AUTO void *run_list = runs.items;
    if (t->writing) {
        RP_TRY(rp_exchange_bytes(t->bytes, data_sizes, &arrived, their_sizes, t->comm));
        copy_pieces(theirs, t->image, arrived, true);
    }
    if (!t->error) t->error = move_domain(t->file, runs, t->image, t->writing);
    if (!t->writing) {
        RP_AUTO char *answers = rp_alloc(size_of(theirs));
        copy_pieces(theirs, t->image, answers, false);
        RP_TRY(rp_exchange_bytes(answers, their_sizes, &arrived, data_sizes, t->comm));
        if (ours.count) memcpy(t->bytes, arrived, size_of(ours));
    }
    t->bytes += size_of(ours);
    return RP_SUCCESS;
}

int rp_io_move_together(rp_descriptor file, rp_pieces pieces, char *bytes, bool writing, rp_comm *comm)
{
    enum { SCATTERED, OVERLAPPING, VOTES };
    int64_t size = size_of(pieces), votes[VOTES] = {pieces.count > 1 && size / (int64_t)pieces.count < SHORT_PIECE};
    if (votes[SCATTERED] && !writing)
        votes[SCATTERED] = pieces.items[pieces.count - 1].offset - pieces.items->offset > SIEVED_SPAN * size;
    for (size_t i = 1; i < pieces.count; i++)
        votes[OVERLAPPING] |= pieces.items[i].offset < pieces.items[i - 1].offset + pieces.items[i - 1].size;
    RP_TRY(rp_combine_numbers(votes, VOTES, RP_ID_MAX, comm));
    if (!votes[SCATTERED] || votes[OVERLAPPING] || comm->size == 1) return rp_io_move(file, pieces, bytes, writing);

    RP_AUTO char *image = rp_alloc(DOMAIN_SIZE);
    transfer t = {file, pieces, bytes, image, writing, comm, RP_SUCCESS};
    for (;;) {
        int64_t first = t.left.count ? t.left.items->offset : INT64_MAX;
        RP_TRY(rp_combine_numbers(&first, 1, RP_ID_MIN, comm));
        if (first == INT64_MAX) return rp_io_agree(t.error, comm);
        RP_TRY(run_round(&t, first - first % DOMAIN_SIZE));
    }
}
