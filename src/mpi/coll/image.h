/* The blocks of a range of ranks as plain bytes in a row, for algorithms that move many blocks in one message. */
#ifndef RP_MPI_COLL_IMAGE_H
#define RP_MPI_COLL_IMAGE_H

#include "mpi/coll/blocks.h"
#include "mpi/coll/tree.h"

typedef struct {
    char *bytes;   /* where rank 0's block would be */
    int64_t block; /* the size of each, unless there are */
    const int64_t *offsets;
    int64_t limit; /* blocks are cut off here */
    bool is_copy;  /* and not the program's buffer */
} rp_image;

static inline int64_t rp_image_offset(const rp_image *image, int rank)
{
    return image->offsets ? image->offsets[rank] : RP_MIN(rank * image->block, image->limit);
}

static inline rp_data rp_image_part(const rp_image *image, int low, int high)
{
    return RP_BYTES(image->bytes + rp_image_offset(image, low),
                    rp_image_offset(image, high) - rp_image_offset(image, low));
}

/* For the blocks of all ranks. It is their own buffer if they lie that way. */
rp_image rp_image_of(rp_schedule *schedule, const rp_blocks *blocks, int size);

/* Scratch for equal blocks of a range. */
rp_image rp_image_for(rp_schedule *schedule, int64_t block, rp_branch range);

/* Copies between the blocks and an image of them, where that is needed. */
void rp_plan_imaging(rp_schedule *schedule, const rp_image *image, const rp_blocks *blocks, int size, bool into_image);

/* Each rank has its own block, and gets those of its subtree. Or the other way round. */
void rp_plan_gathering(rp_schedule *schedule, const rp_image *image, const rp_tree *tree);
void rp_plan_scattering(rp_schedule *schedule, const rp_image *image, const rp_tree *tree);

/* Each rank has its own block, and gets all. `holder` has them already, and its buffer may be read-only; or it is -1.
 */
void rp_plan_bruck(rp_schedule *schedule, const rp_image *image, int holder, const rp_comm *comm);
void rp_plan_ring(rp_schedule *schedule, const rp_image *image, int holder, const rp_comm *comm);

#endif
