/* Programs that use what lies around a job. Usage: chores NAME [ARGUMENT]
 *
 * Each does its work in two stages. After the first, rank 0 prints "ready" and all wait for $HOME/go; after the second
 * it prints "worked", and they wait for $HOME/stop. What the second prints depends on all that came before. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi-ext.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %m\n", __LINE__), exit(3)))

enum { MEBIBYTE = 1 << 20 };

static int rank, size, stage;
static const char *argument;

static bool is_there(const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("HOME"), name);
    return !access(path, F_OK);
}

static void await(const char *word, const char *file)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (!rank) puts(word);
    while (!is_there(file)) CHECK(!usleep(2000));
}

static void fill(FILE *file, int mebibytes)
{
    static int numbers[MEBIBYTE / sizeof(int)];
    for (int i = 0; i < mebibytes; i++) {
        for (size_t at = 0; at < MEBIBYTE / sizeof(int); at++) numbers[at] = (int)(at * 2654435761u) + 100 * stage + i;
        CHECK(fwrite(numbers, sizeof numbers, 1, file) == 1);
    }
    CHECK(!fflush(file));
}

static void count_at(FILE *file, long offset)
{
    CHECK(!fseek(file, offset, SEEK_SET));
    int count = fgetc(file);
    CHECK(!fseek(file, offset, SEEK_SET) && fputc(count + 1, file) != EOF && !fflush(file));
}

/* A trajectory with a count of frames in its header, which stays open; and files that do not. */
static void streams(void)
{
    static FILE *frames;
    char invented[] = "temporary-XXXXXX";
    if (rank) return;
    if (!stage) CHECK(frames = fopen("frames", "w+")), fill(frames, 20);
    count_at(frames, 0), count_at(frames, 9L * MEBIBYTE);
    CHECK(!fseek(frames, 0, SEEK_END)), fill(frames, 1);
    FILE *log = fopen("log", "a"), *table = fopen("table", stage ? "r+" : "w+"),
         *state = fdopen(mkstemp(invented), "w");
    CHECK(log && table && state);
    fprintf(log, "stage %d\n", stage), fill(state, 5);
    if (!stage) fill(table, 5);
    count_at(table, 5L * MEBIBYTE - 1);
    CHECK(!lseek(fileno(table), 0, SEEK_SET) && dprintf(fileno(table), "stage %d", stage) > 0);
    char *mapped = mmap(NULL, MEBIBYTE, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(table), 0);
    mapped[100]++;
    CHECK(!munmap(mapped, MEBIBYTE) && !fclose(log) && !fclose(table) && !fclose(state));
    CHECK((!stage || !rename("state", "state.old")) && !rename(invented, "state"));
}

/* All ranks add to the same bytes of one large file, each in its turn. */
static void shared_file(void)
{
    static FILE *file;
    if (!stage && !rank) CHECK(file = fopen("shared", "w+")), fill(file, 20);
    for (int turn = 0; turn < size; turn++) {
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK(file || (file = fopen("shared", "r+")));
        if (turn == rank) setbuf(file, NULL), count_at(file, 5), count_at(file, 13L * MEBIBYTE);
    }
}

enum { RECORD_SIZE = 1000, RECORDS_PER_STAGE = 6 };

static void check_records(MPI_File file, int record_count)
{
    char record[RECORD_SIZE];
    MPI_Offset file_size;
    CHECK(!MPI_File_sync(file) && !MPI_Barrier(MPI_COMM_WORLD) && !MPI_File_sync(file));
    CHECK(!MPI_File_get_size(file, &file_size) && file_size == (MPI_Offset)record_count * RECORD_SIZE);
    for (int index = 0; index < record_count; index++) {
        CHECK(
            !MPI_File_read_at(file, (MPI_Offset)index * RECORD_SIZE, record, RECORD_SIZE, MPI_BYTE, MPI_STATUS_IGNORE));
        CHECK(record[0] == 'A' + index && !memcmp(record, record + 1, RECORD_SIZE - 1));
    }
    CHECK(!MPI_Barrier(MPI_COMM_WORLD));
}

/* The ranks write alternate records, several to a page, by each kind of call. Record N is full of the Nth letter. They
 * read them back through the same handle and through one that is read-only. */
static void interleaved_records(void)
{
    static MPI_File writer, reader;
    char record[RECORD_SIZE];
    if (!stage) {
        CHECK(!MPI_File_open(MPI_COMM_WORLD, "records", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &writer));
        CHECK(!MPI_File_open(MPI_COMM_WORLD, "nfs:records", MPI_MODE_RDONLY, MPI_INFO_NULL, &reader));
    }
    for (int step = stage * RECORDS_PER_STAGE; step < (stage + 1) * RECORDS_PER_STAGE; step++) {
        MPI_Offset offset = (MPI_Offset)(step * size + rank) * RECORD_SIZE;
        memset(record, 'A' + step * size + rank, RECORD_SIZE);
        if (step % 2) CHECK(!MPI_File_write_at_all(writer, offset, record, RECORD_SIZE, MPI_BYTE, MPI_STATUS_IGNORE));
        else CHECK(!MPI_File_write_at(writer, offset, record, RECORD_SIZE, MPI_BYTE, MPI_STATUS_IGNORE));
    }
    check_records(writer, (stage + 1) * RECORDS_PER_STAGE * size);
    check_records(reader, (stage + 1) * RECORDS_PER_STAGE * size);
    if (stage) CHECK(!MPI_File_close(&reader) && !MPI_File_close(&writer));
}

/* Only MPI_File_close can make the record durable. */
static void closed_record(void)
{
    MPI_File file;
    if (stage) return;
    CHECK(!MPI_File_open(MPI_COMM_WORLD, "record", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    CHECK(!MPI_File_write_at(file, 0, "record\n", 7, MPI_BYTE, MPI_STATUS_IGNORE) && !MPI_File_close(&file));
}

/* All ranks have one file open, and only the last writes to it. */
static void idle_writers(void)
{
    static FILE *file;
    if (!stage) CHECK(file = fopen("appended", "a"));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) fill(file, 2);
}

static char *map_counter(const char *prefix)
{
    char name[32];
    snprintf(name, sizeof name, "%s-%d", prefix, rank);
    int fd = open(name, O_RDWR | O_CREAT, 0640);
    CHECK(fd >= 0 && !ftruncate(fd, 1));
    char *counter = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(counter != MAP_FAILED && !close(fd));
    return counter;
}

/* Each rank counts in two files that it has mapped and closed: one stays mapped between the stages, and one does not.
 * Each stage adds 1. If there is $HOME/stop already, the second adds another, and flushes. */
static void mapped_counters(void)
{
    static char *lasting;
    if (!lasting) lasting = map_counter("lasting");
    char *remapped = map_counter("remapped");
    ++*lasting;
    ++*remapped;
    if (stage && is_there("stop")) {
        ++*lasting;
        ++*remapped;
        CHECK(!msync(lasting, 1, MS_SYNC) && !msync(remapped, 1, MS_SYNC));
    }
    if (!stage) CHECK(!munmap(remapped, 1));
}

/* The argument is a directory. One file there is open for writing, one only for reading, and one has no name. */
static void scratch(void)
{
    static FILE *files[3];
    for (int i = 0; i < 3; i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%d-%d", argument, rank, i);
        if (!stage) CHECK(files[i] = fopen(path, "w+")), fill(files[i], i ? 2 : 18);
        if (!stage && i == 1) CHECK(freopen(path, "r", files[i]));
        if (!stage && i == 2) unlink(path);
        if (i != 1) count_at(files[i], 7);
        CHECK(!fseek(files[i], 7, SEEK_SET) && (i == 2 || !access(path, R_OK)));
        if (stage && !rank) printf("%d\n", fgetc(files[i]));
    }
}

static void shared_scratch(void)
{
    static int fd;
    if (!stage) CHECK((fd = open(argument, O_RDWR | O_CREAT, 0600)) >= 0);
}

static volatile sig_atomic_t alarms;
static void on_alarm(int number) { (void)number, alarms++; }

static bool is_locked(const char *name, bool by_flock)
{
    int status;
    if (!fork()) _exit(by_flock ? flock(open(name, O_RDWR), LOCK_EX | LOCK_NB) : lockf(open(name, O_RDWR), F_TEST, 0));
    return wait(&status) > 0 && status;
}

/* A timer, locks, a semaphore, and memory that is shared with a child through deleted files. */
static void process(void)
{
    static int locked, ticker, *counts[2];
    static sem_t *asked;
    static pid_t child;
    if (rank) return;
    if (!stage) {
        timer_t timer;
        struct itimerspec often = {{0, 1000000}, {0, 1000000}};
        CHECK(!sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL));
        CHECK(!pthread_sigmask(SIG_BLOCK, &(sigset_t){{1 << (SIGALRM - 1)}}, NULL));
        CHECK(!timer_create(CLOCK_MONOTONIC, NULL, &timer) && !timer_settime(timer, 0, &often, NULL));
        CHECK(!timerfd_settime(ticker = timerfd_create(CLOCK_MONOTONIC, 0), 0, &often, NULL));
        CHECK(!flock(open("flocked", O_RDWR | O_CREAT, 0600), LOCK_EX));
        CHECK(!lockf(locked = open("locked", O_RDWR | O_CREAT, 0600), F_LOCK, 0) && write(locked, "00", 2) == 2);
        CHECK((asked = sem_open("/chores", O_CREAT, 0600, 0)) && !sem_unlink("/chores"));
        for (int i = 0; i < 2; i++) {
            int fd = open("nameless", O_RDWR | O_CREAT, 0600);
            CHECK(!ftruncate(fd, 8192) && !unlink("nameless"));
            *(counts[i] = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) = 10;
            if (i) close(fd);
        }
        if (!(child = fork())) sem_wait(asked), ++*counts[0], ++*counts[1], _exit(7);
        return;
    }
    int status;
    uint64_t ticks;
    CHECK(asked && counts[0] && counts[1]);
    CHECK(!sem_post(asked) && waitpid(child, &status, 0) == child);
    for (alarms = 0; alarms < 3;) sigsuspend(&(sigset_t){{0}});
    CHECK(read(ticker, &ticks, sizeof ticks) > 0 && read(ticker, &ticks, sizeof ticks) > 0);
    CHECK(pwrite(locked, "1", 1, 0) == 1 && is_locked("flocked", true) && is_locked("locked", false));
    printf("%d %d %d\n", WEXITSTATUS(status), *counts[0], *counts[1]);
}

/* The ranks of a host share a segment that is marked for removal, and each has a semaphore and a segment that it finds
 * by their keys. */
static void sysv(void)
{
    static int *shared, id;
    MPI_Comm host;
    int seat, seats;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &seat), MPI_Comm_size(host, &seats);
    if (!stage) {
        id = seat ? 0 : shmget(IPC_PRIVATE, 10000, 0600);
        MPI_Bcast(&id, 1, MPI_INT, 0, host);
        CHECK((shared = shmat(id, NULL, 0)) != (void *)-1);
        MPI_Barrier(host);
        CHECK(!shmctl(id, IPC_RMID, NULL));
    }
    int flags = stage ? 0 : IPC_CREAT | IPC_EXCL | 0600, *own = shmat(shmget(100 + seat, 4, flags), NULL, 0);
    int semaphore = semget(100 + seat, 2, flags);
    CHECK(shared && own != (void *)-1 && !semop(semaphore, &(struct sembuf){1, 3, 0}, 1));
    __atomic_add_fetch(shared + 2000, rank + 1, __ATOMIC_SEQ_CST);
    MPI_Barrier(MPI_COMM_WORLD);
    ++*own;
    if (stage && !rank) printf("%d %d %d\n", shared[2000], *own, semctl(semaphore, 1, GETVAL));
    CHECK(!shmdt(own) && (!stage || !shmdt(shared)));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(!stage || shmctl(id, IPC_STAT, &(struct shmid_ds){0}));
}

/* The argument is a library with a function `version`, which is first called in the second stage. */
static void library(void)
{
    static int (*version)(void);
    if (!stage) CHECK(version = (int (*)(void))dlsym(dlopen(argument, RTLD_NOW), "version"));
    else if (!rank && version) printf("version %d\n", version());
}

static void limits(void)
{
    struct rlimit files, core;
    if (!stage) CHECK(!setrlimit(RLIMIT_CORE, &(struct rlimit){12345, 12345}));
    getrlimit(RLIMIT_NOFILE, &files), getrlimit(RLIMIT_CORE, &core);
    if (stage && !rank) printf("%ld %ld %ld\n", (long)files.rlim_cur, (long)files.rlim_max, (long)core.rlim_max);
}

/* The argument is a port on this host, or a path. */
static int dial(void)
{
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    struct sockaddr_in port = {AF_INET, htons(strtol(argument, NULL, 10)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(*argument == '/' ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
    strncpy(path.sun_path, argument, sizeof path.sun_path - 1);
    CHECK(*argument == '/' ? !connect(fd, &path, sizeof path) : !connect(fd, &port, sizeof port));
    return fd;
}

static int server = -1;

static void ask_server(void)
{
    char answer;
    CHECK(write(server, "?", 1) == 1 && read(server, &answer, 1) == 1);
}

/* As the clients of name services do, it keeps its connection and makes another if that has been closed. */
static void name_service(void)
{
    struct pollfd state = {server, POLLIN, 0};
    if (server < 0 || poll(&state, 1, 0)) close(server), server = dial();
    ask_server();
}

static void connection(void) { rank != size - 1 ? 0 : stage ? close(server) : (server = dial()); }
static void device(void) { rank != size - 1 ? 0 : stage ? close(server) : (server = open(argument, O_RDWR)); }

static void on_checkpoint(int event, void *name)
{
    fprintf(stderr, "%s %d\n", (char *)name, event);
    if (*(char *)name != 'l') return;
    if (event == MPIX_CHECKPOINT_BEFORE) close(server);
    else server = dial();
}

static void licence(void)
{
    if (rank) return;
    if (!stage) {
        server = dial();
        MPIX_Checkpoint_add_callback(on_checkpoint, "licence"), MPIX_Checkpoint_add_callback(on_checkpoint, "other");
        static char gone[] = "gone";
        MPIX_Checkpoint_add_callback(on_checkpoint, gone), MPIX_Checkpoint_remove_callback(on_checkpoint, gone);
    }
    MPIX_Checkpoint_hold(), ask_server(), MPIX_Checkpoint_release();
}

/* The argument is 1 to stop, or i to ask through an intercommunicator. */
static void request(void)
{
    int outcome;
    MPI_Comm all = MPI_COMM_WORLD, half;
    if (!stage && size > 1 && *argument == 'i') {
        MPI_Comm_split(all, rank % 2, 0, &half);
        MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !(rank % 2), 0, &all);
    }
    MPIX_Checkpoint(stage ? MPI_COMM_SELF : all, !stage && *argument == '1', &outcome);
    if (rank == size - 1) printf("outcome %d\n", outcome);
}

static void hold(void)
{
    if (rank == size - 1) stage ? MPIX_Checkpoint_release() : MPIX_Checkpoint_hold();
}

/* The ranks are nearly always holding, though at different times, and need each other meanwhile. While they hold, they
 * have something that no snapshot can. */
static void busy_holds(void)
{
    for (int done = stage; !done;) {
        MPIX_Checkpoint_hold(), MPIX_Checkpoint_hold();
        server = dial();
        done = is_there("go");
        MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        MPIX_Checkpoint_release();
        usleep(3000 * (rank + 1));
        close(server);
        MPIX_Checkpoint_release();
        if (!rank) fputs("turn\n", stderr);
    }
}

static void on_fatal_signal(int number) { _exit(number); }

/* As PETSc has one. */
static void handler(void)
{
    CHECK(signal(SIGTERM, on_fatal_signal) == (stage ? on_fatal_signal : SIG_DFL));
    CHECK(!sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_fatal_signal}, NULL));
    CHECK(!sigprocmask(SIG_SETMASK, &(sigset_t){{0}}, NULL));
}

int main(int argc, char **argv)
{
#define CHORE(name)                                                                                                    \
    {                                                                                                                  \
#name, name                                                                                                    \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } chores[] = {CHORE(streams),
                  CHORE(shared_file),
                  CHORE(scratch),
                  CHORE(shared_scratch),
                  CHORE(process),
                  CHORE(sysv),
                  CHORE(library),
                  CHORE(limits),
                  CHORE(name_service),
                  CHORE(connection),
                  CHORE(device),
                  CHORE(licence),
                  CHORE(request),
                  CHORE(hold),
                  CHORE(busy_holds),
                  CHORE(handler),
                  CHORE(interleaved_records),
                  CHORE(closed_record),
                  CHORE(idle_writers),
                  CHORE(mapped_counters)};
    size_t chosen = 0;
    while (strcmp(chores[chosen].name, argv[1]) != 0) CHECK(++chosen < sizeof chores / sizeof *chores);
    argument = argc > 2 ? argv[2] : "";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (stage = 0; stage < 2; stage++) chores[chosen].run(), await(stage ? "worked" : "ready", stage ? "stop" : "go");
    return MPI_Finalize();
}
