/* hazards KIND: holds something that a checkpoint must not harm, from "ready" until the file "go" appears. */
#include <assert.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <mpi.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static void wait_for_go(void)
{
    puts("ready");
    fflush(stdout);
    while (access("go", F_OK)) usleep(10000);
}

static void hold_ring(unsigned flags)
{
    struct io_uring_params parameters = {.flags = flags, .sq_thread_idle = 10};
    assert(syscall(SYS_io_uring_setup, 8, &parameters) >= 0);
    wait_for_go();
}

/* An asynchronous request makes the kernel start a worker thread. */
static void hold_ring_worker(void)
{
    struct io_uring_params parameters = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &parameters);
    char *queue = mmap(NULL, parameters.sq_off.array + sizeof(int), PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = mmap(NULL, sizeof *request, PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    assert(queue != MAP_FAILED && request != MAP_FAILED);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_NOP, .flags = IOSQE_ASYNC};
    *(volatile unsigned *)(queue + parameters.sq_off.tail) = 1;
    assert(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
    wait_for_go();
}

/* The filter forbids the call in which frozen threads sleep. */
static void hold_filter(void)
{
#ifdef SYS_pause
    enum { FORBIDDEN = SYS_pause };
#else
    enum { FORBIDDEN = SYS_ppoll };
#endif
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, FORBIDDEN, 0, 1),
                                  BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {.len = sizeof rules / sizeof *rules, .filter = rules};
    assert(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
    wait_for_go();
}

static void exhaust_limit(int resource)
{
    struct rlimit old;
    assert(!getrlimit(resource, &old) && !setrlimit(resource, &(struct rlimit){.rlim_max = old.rlim_max}));
    wait_for_go();
}

/* Rank 0 creates the semaphore, and so maps it under a temporary name. */
static void share_semaphore(const char *name, int unlinks_early)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sem_t *semaphore = rank ? NULL : sem_open(name, O_CREAT | O_EXCL, 0600, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank) semaphore = sem_open(name, 0);
    assert(semaphore != SEM_FAILED);
    MPI_Barrier(MPI_COMM_WORLD);
    if (!rank && unlinks_early) sem_unlink(name);
    if (!rank) wait_for_go();
    if (!rank) assert(!sem_post(semaphore) && (unlinks_early || !sem_unlink(name)));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank) assert(!sem_trywait(semaphore));
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    assert(argc >= 2);
    setvbuf(stdout, NULL, _IONBF, 0);
    if (!strcmp(argv[1], "ring")) hold_ring(0);
    if (!strcmp(argv[1], "polled_ring")) hold_ring(IORING_SETUP_SQPOLL);
    if (!strcmp(argv[1], "ring_worker")) hold_ring_worker();
    if (!strcmp(argv[1], "seccomp")) hold_filter();
    if (!strcmp(argv[1], "no_descriptors")) exhaust_limit(RLIMIT_NOFILE);
    if (!strcmp(argv[1], "no_address_space")) exhaust_limit(RLIMIT_AS);
    if (!strcmp(argv[1], "semaphore")) share_semaphore(argv[2], 0);
    if (!strcmp(argv[1], "unlinked_semaphore")) share_semaphore(argv[2], 1);
    if (!strcmp(argv[1], "userfaultfd")) {
        assert(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY) >= 0);
        wait_for_go();
    }
    return 0;
}
