/* Copies between processes of one host through the kernel (cross-memory attach). */
#ifndef RP_TRANSPORT_CMA_H
#define RP_TRANSPORT_CMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a process shows its peers. The nonce proves that the PID means the same process to them. */
typedef struct {
    int32_t pid;
    uint64_t nonce, nonce_address;
} rp_cma_card;

/* Lets the descendants of `ancestor` copy from and to this process. */
rp_cma_card rp_cma_open(int ancestor);

/* Whether the kernel lets us in, and the process behind the card's PID is the card's owner. */
bool rp_cma_verify(const rp_cma_card *card);

#endif
