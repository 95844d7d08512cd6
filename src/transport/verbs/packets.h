/* A pair's frames: their numbers, credits and copies. A frame that finds no credit is not taken, so no sender can fill
 * a shared receive queue by itself. */
#ifndef RP_TRANSPORT_VERBS_PACKETS_H
#define RP_TRANSPORT_VERBS_PACKETS_H

#include "transport/verbs/pair.h"

enum { RP_VERBS_FRAME_LIMIT = RP_PACKET_LIMIT - sizeof(rp_packet_head) };

/* For a pair's link. */
void *rp_packets_claim(rp_link *link, size_t size);
void rp_packets_post(rp_link *link);

/* A packet has come, on a lane or as a signal. Frames that have come before are dropped. */
void rp_packets_receive(const void *packet, size_t size);

/* The peer has counted this many of our frames. */
void rp_packets_confirm(rp_pair *pair, uint32_t received);

/* Sends what is due: frames that an earlier generation may have lost, and our own count. Returns false if some of that
 * found no room. */
bool rp_packets_catch_up(rp_pair *pair);

#endif
