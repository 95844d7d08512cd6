/* How the two ends of a TCP connection prove that they know the job's secret, without showing it:
 *
 *     callee: greeting      caller: request      callee: verdict
 *
 * Each signature covers all that was said before it, both nonces included, so none is of use on another connection. */
#ifndef RP_RUNTIME_NET_HANDSHAKE_H
#define RP_RUNTIME_NET_HANDSHAKE_H

#include <sodium.h>
#include <stdbool.h>
#include <stdint.h>

/* What a data connection is for. A control connection leaves it 0. */
typedef struct {
    int32_t from, to; /* ranks */
    uint32_t epoch;
} rp_purpose;

enum { RP_TOKEN_SIZE = 33 };

typedef struct {
    struct {
        char identity[RP_TOKEN_SIZE + 3]; /* as on the callee's card */
        unsigned char nonce[16];
    } greeting;
    struct {
        unsigned char nonce[16];
        rp_purpose purpose;
        unsigned char signature[crypto_auth_BYTES];
    } request;
    struct {
        uint32_t accepted;
        unsigned char signature[crypto_auth_BYTES];
    } verdict;
} rp_handshake;

/* 128 random bits in hexadecimal, for a secret or an identity. */
void rp_token_new(char token[RP_TOKEN_SIZE]);

void rp_handshake_set_secret(const char *secret);

/* `signature` is one of the two in the handshake. */
void rp_handshake_sign(const rp_handshake *handshake, unsigned char *signature);
bool rp_handshake_verify(const rp_handshake *handshake, const unsigned char *signature);

/* Reads on into a part of `size` bytes, of which `*have` have come, and never past it. Returns 1 when it is whole,
 * 0 if more is to come, or -1 with errno set. */
int rp_handshake_read(int fd, void *part, size_t size, size_t *have);

/* A part always fits the buffer of a new socket. */
bool rp_handshake_write(int fd, const void *part, size_t size);

/* How long either end waits for the other, in seconds. */
double rp_handshake_patience(void);

#endif
