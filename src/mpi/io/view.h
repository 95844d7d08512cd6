/* File views, and the representations of data in a file. */
#ifndef RP_MPI_IO_VIEW_H
#define RP_MPI_IO_VIEW_H

#include "mpi/datatype.h"

typedef struct rp_representation rp_representation;

typedef struct {
    int64_t displacement;
    rp_datatype *etype, *filetype;
    const rp_representation *representation;
    rp_datatype *layout; /* the filetype as it lies in the file */
    int64_t unit;        /* the bytes of an etype there */
} rp_view;

int rp_view_check_order(rp_datatype *type, bool may_overlap);
int rp_view_make(int64_t displacement, rp_datatype *etype, rp_datatype *filetype, const char *representation,
                 rp_view *view);
void rp_view_release(rp_view *view);
const char *rp_view_representation(const rp_view *view);

/* Bytes in a row in the file. */
typedef struct {
    int64_t offset, size;
} rp_piece;

typedef struct {
    rp_piece *items; /* to be freed */
    size_t count;
} rp_pieces;

/* Where `size` of the bytes that the view shows lie, from byte `start` of them on. */
rp_pieces rp_view_pieces(const rp_view *view, int64_t start, int64_t size);

/* From a position in etypes to an offset in the file, and to the first position that is not before an offset. */
int64_t rp_view_offset(const rp_view *view, int64_t position);
int64_t rp_view_position(const rp_view *view, int64_t offset);

/* What a type measures in the file. Either result may be NULL. */
int rp_view_measure(const rp_view *view, rp_datatype *type, int64_t *size, int64_t *extent);

/* Whether data differs between memory and file, and its conversion if so. */
bool rp_view_converts(const rp_view *view);
int rp_view_convert(const rp_view *view, rp_data data, char *stored, bool writing);

int rp_representation_register(bool large, const char *name, void *read, void *write, void *extent, void *extra);

#endif
