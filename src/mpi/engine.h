/* A process's connection to its job, which MPI_Init and all sessions share. */
#ifndef RP_MPI_ENGINE_H
#define RP_MPI_ENGINE_H

#include <stdbool.h>

extern struct rp_engine {
    _Atomic bool running;
    int host_leader;     /* the lowest rank on this host, for now */
    bool has_neighbours; /* it shares memory with other ranks there */
    bool crowded;        /* the ranks here outnumber the processors */
} rp_engine;

/* The first two are called outside the gate. */
int rp_engine_prepare(void); /* only reads the parameters */
int rp_engine_use(int thread_level, bool lasting);
void rp_engine_let_go(void);

/* Fills in MPI_INFO_ENV. */
void rp_describe_job(void);

#endif
