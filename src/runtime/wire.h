/* The control protocol between a rank and its node daemon.
 *
 * A snapshot holds the rank's half, so a daemon must go on speaking every version that was ever released. Each
 * message is one packet on a UNIX socket: an rp_note, whose kind is an rp_order or rp_report, and then its body. */
#ifndef RP_RUNTIME_WIRE_H
#define RP_RUNTIME_WIRE_H

#include "cr/member.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { RP_WIRE_VERSION = 1, RP_WIRE_LIMIT = 128 << 10 };

/* A rank's environment. The daemon's address is a path, or "@" and an abstract name. */
#define RP_ENV_DAEMON "REPRISE_DAEMON"
#define RP_ENV_RANK "REPRISE_RANK"
#define RP_ENV_SIZE "REPRISE_SIZE"
#define RP_ENV_PROGRAM "REPRISE_PROGRAM"
#define RP_ENV_FIRST "REPRISE_FIRST"   /* the first rank of its MPI_COMM_WORLD, which ends at the size */
#define RP_ENV_PARENT "REPRISE_PARENT" /* the rank that has spawned it */

/* Appended to a daemon's path, this names a FIFO. Opening it for reading blocks while a checkpoint is under way,
 * and holds nothing that a dump would have to save. */
#define RP_WIRE_TURNSTILE ".turnstile"

typedef struct {
    uint16_t version, kind;
    /* JOIN: the rank. ABORT: the exit status. DIAL, LOST, and CONNECT with its socket: the other rank.
     * REQUEST: an even serial number, plus 1 to stop the job. ANSWER: that number, plus 1 for success.
     * ATTACH: the job's size. REPLY: whether it is granted; the body is a text, as a PETITION's is several. */
    int32_t value;
} rp_note;

/* The body of ATTACH, which also carries the descriptor of the host's shared memory. After it come the host's
 * ranks as int32_t, and two texts that each end with a NUL: the RDMA devices nearest to the rank, and parameter
 * settings. */
typedef struct {
    uint32_t epoch;
    int32_t local_count;
    uint32_t crowded; /* the ranks outnumber the processors */
    uint32_t provenance;
} rp_attach_body;

/* Returns the length of the address, or 0 if the name is too long. */
socklen_t rp_wire_address(const char *name, struct sockaddr_un *address);

/* `fd` is passed along unless it is -1. */
int rp_wire_send(int socket, int kind, int32_t value, const void *body, size_t size, int fd);

/* Returns the packet's length, 0 at the end, or -1. `*fd` is the descriptor that came with it, or -1. */
ssize_t rp_wire_receive(int socket, void *packet, size_t room, int *fd);

#endif
