#include "transport/cma.h"

#include "util/process.h"

#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

rp_cma_card rp_cma_open(int ancestor)
{
    static uint64_t nonce;
    if (getrandom(&nonce, sizeof nonce, 0) != sizeof nonce) return (rp_cma_card){0};
    prctl(PR_SET_PTRACER, ancestor); /* for Yama; without Yama this fails and is not needed */
    return (rp_cma_card){getpid(), nonce, (uintptr_t)&nonce};
}

bool rp_cma_verify(const rp_cma_card *card)
{
    uint64_t seen;
    return card->pid && rp_process_copy(card->pid, false, &seen, card->nonce_address, sizeof seen) &&
           seen == card->nonce;
}
