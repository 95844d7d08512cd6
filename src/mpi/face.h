/* What the core needs from the face that it is linked into, to speak to the program's callbacks in their ABI. */
#ifndef RP_MPI_FACE_H
#define RP_MPI_FACE_H

#include "mpi/constants.h"

#include <stdbool.h>
#include <stdint.h>

/* Attributes and callbacks differ between these. MPI-1's Fortran functions keep default integers, not addresses. */
typedef enum { RP_C, RP_FORTRAN, RP_OLD_FORTRAN } rp_language;

/* That of the current call. It can be asked once, before any callback runs. */
rp_language rp_face_language(void);

/* The program's handle for an object's number. */
uintptr_t rp_face_handle(int id, rp_language language);

/* Stores a datatype's handle in a C program's variable. */
void rp_face_store_type(void *variable, int id);

/* The program's status from ours, and back. */
typedef struct {
    int64_t words[4];
} rp_their_status;

struct rp_status;
void rp_face_status_out(const struct rp_status *from, rp_their_status *to);
void rp_face_status_in(const rp_their_status *from, struct rp_status *to);

/* Our error code for one that a callback has returned. */
int rp_face_error_in(int code);

/* Open MPI lets programs get away with one buffer for two arguments, and with arithmetic on MPI_BYTE. */
extern const bool rp_face_is_lenient;

/* The program's value for one of our constants. */
int rp_face_constant(rp_constant_group group, int value);

#endif
