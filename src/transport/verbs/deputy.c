#include "transport/verbs/deputy.h"

#include <pthread.h>
#include <semaphore.h>

static struct {
    bool exists;
    pthread_t thread;
    sem_t asked, answered;
    struct ibv_qp *queues; /* NULL: stop */
    struct ibv_send_wr *request;
    int error;
} deputy;

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore)) continue;
}

static void *serve(void *unused)
{
    for (struct ibv_send_wr *refused; await(&deputy.asked), deputy.queues; sem_post(&deputy.answered))
        deputy.error = ibv_post_send(deputy.queues, deputy.request, &refused);
    return unused;
}

void rp_deputy_start(void)
{
    sem_init(&deputy.asked, false, 0);
    sem_init(&deputy.answered, false, 0);
    deputy.exists = !pthread_create(&deputy.thread, NULL, serve, NULL);
}

void rp_deputy_stop(void)
{
    if (!deputy.exists) return;
    deputy.queues = NULL;
    sem_post(&deputy.asked);
    pthread_join(deputy.thread, NULL);
    deputy.exists = false;
}

bool rp_deputy_exists(void) { return deputy.exists; }

int rp_deputy_post(struct ibv_qp *queues, struct ibv_send_wr *request)
{
    deputy.queues = queues;
    deputy.request = request;
    sem_post(&deputy.asked);
    await(&deputy.answered);
    return deputy.error;
}
