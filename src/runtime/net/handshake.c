#include "runtime/net/handshake.h"

#include "util/params.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static unsigned char key[crypto_auth_KEYBYTES];

static void start_sodium(void)
{
    if (sodium_init() < 0) rp_die("libsodium cannot start");
}

void rp_token_new(char token[RP_TOKEN_SIZE])
{
    unsigned char bits[RP_TOKEN_SIZE / 2];
    start_sodium();
    randombytes_buf(bits, sizeof bits);
    sodium_bin2hex(token, RP_TOKEN_SIZE, bits, sizeof bits);
}

void rp_handshake_set_secret(const char *secret)
{
    start_sodium();
    crypto_generichash(key, sizeof key, (const unsigned char *)secret, strlen(secret), NULL, 0);
}

void rp_handshake_sign(const rp_handshake *handshake, unsigned char *signature)
{
    const unsigned char *start = (const unsigned char *)handshake;
    crypto_auth(signature, start, signature - start, key);
}

bool rp_handshake_verify(const rp_handshake *handshake, const unsigned char *signature)
{
    const unsigned char *start = (const unsigned char *)handshake;
    return !crypto_auth_verify(signature, start, signature - start, key);
}

int rp_handshake_read(int fd, void *part, size_t size, size_t *have)
{
    ssize_t got = recv(fd, (char *)part + *have, size - *have, MSG_DONTWAIT);
    if (got < 0) return errno == EAGAIN || errno == EINTR ? 0 : -1;
    if (!got) return errno = ECONNRESET, -1;
    if ((*have += got) < size) return 0;
    *have = 0;
    return 1;
}

bool rp_handshake_write(int fd, const void *part, size_t size)
{
    return send(fd, part, size, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)size;
}

double rp_handshake_patience(void) { return 2 * rp_params.errmgr_host_timeout; }
