/* Programs that misbehave, or do one particular thing for a test. Usage: antics NAME [ARGUMENT]
 * Most print "ready", and wait for a file named stop. */
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int rank, size;
static const char *antic, *argument;

static int is(const char *name) { return !strcmp(antic, name); }

static void await(const char *word, const char *file)
{
    if (!rank) printf("%s\n", word), fflush(stdout);
    while (access(file, F_OK)) usleep(2000);
}

/* Goes on writing three kinds of file after the first hold, so that a restart has something to undo. */
static void write_files(void)
{
    FILE *appended = fopen("appended", "a"), *large = fopen("large", "w");
    int counter = open("counter", O_RDWR | O_CREAT, 0644), mapped_file = open("mapped", O_RDWR | O_CREAT, 0644);
    char *mapped =
        ftruncate(mapped_file, 1) ? MAP_FAILED : mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, mapped_file, 0);
    close(mapped_file);
    for (int stage = 0; stage < 2; stage++) {
        char count = 0;
        fprintf(appended, "stage %d\n", stage), fflush(appended);
        for (int line = 0; line < 200000; line++) fprintf(large, "%d %d\n", stage, line);
        if (pread(counter, &count, 1, 0) < 0 || (count++, pwrite(counter, &count, 1, 0)) != 1) exit(3);
        ++*mapped;
        await(stage ? "wrote" : "ready", stage ? "stop" : "go");
    }
    fclose(appended), fclose(large);
}

static void share_nameless_memory(void)
{
    int fd = open("shared", O_RDWR | O_CREAT, 0600);
    void *memory = ftruncate(fd, 4096) ? MAP_FAILED : mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    unlink("shared");
    close(fd);
    await("ready", "go");
    munmap(memory, 4096);
    MPI_Barrier(MPI_COMM_WORLD);
    await("unmapped", "stop");
}

static void copy_input(void)
{
    char line[64];
    for (int count = 0; !rank && fgets(line, sizeof line, stdin); count++) {
        if (count == 10) await("ready", "stop");
        fputs(line, stdout);
    }
}

static void report_place(void)
{
    char name[MPI_MAX_PROCESSOR_NAME], host[256];
    int length;
    cpu_set_t cpus;
    await("ready", "stop");
    MPI_Get_processor_name(name, &length);
    gethostname(host, sizeof host);
    sched_getaffinity(0, sizeof cpus, &cpus);
    printf("%d %s %s %d\n", rank, name, host, CPU_COUNT(&cpus));
}

/* Each rank adds a line to its own file every millisecond, and needs no other rank for it. */
static void keep_journal(int lines)
{
    char name[32];
    snprintf(name, sizeof name, "journal-%d", rank);
    int fd = open(name, O_WRONLY | O_CREAT | O_APPEND, 0644);
    MPI_Barrier(MPI_COMM_WORLD);
    if (!rank) puts("ready");
    for (int line = 0; line < lines || access("stop", F_OK); line++) dprintf(fd, "%d\n", line), usleep(1000);
}

/* Each host has a /dev/shm of its own. */
static void write_private_file(void)
{
    dprintf(open("/dev/shm/scratch", O_WRONLY | O_CREAT, 0644), "%d", rank);
    MPI_Barrier(MPI_COMM_WORLD);
    await("ready", "stop");
}

enum { BURST = 50 };

static void send_and_stay_away(void)
{
    for (int i = 0; i < BURST; i++) MPI_Send(&i, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD);
    await("ready", "stop");
}

static void receive_all(void)
{
    for (int i = 0, value; i < BURST; i++) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    puts("received");
}

int main(int argc, char **argv)
{
    antic = argv[1];
    argument = argc > 2 ? argv[2] : "0";
    int number = (int)strtol(argument, NULL, 10), value;
    const char *given = getenv("OMPI_COMM_WORLD_RANK");
    rank = given ? (int)strtol(given, NULL, 10) : 0;
    if (is("late") && !rank) await("ready", "stop");
    if (is("never-init") && rank) return 0;
    if (is("before-init")) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int last = rank == size - 1, *program, found;
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(version, &value);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
    MPI_Barrier(MPI_COMM_WORLD);

    if (is("hello")) printf("rank %d of %d in program %d: %s\n", rank, size, *program, version);
    if (is("idle")) await("ready", "stop");
    if (is("abort") && last) MPI_Abort(MPI_COMM_WORLD, number);
    if (is("exit") && last) return number;
    if (is("signal") && last) raise(number);
    if (is("bad-rank") && last) MPI_Send(&value, 1, MPI_INT, 77, 0, MPI_COMM_WORLD);
    if (is("stale-request"))
        MPI_Waitall(2, (MPI_Request[]){MPI_REQUEST_NULL, (MPI_Request)&value}, MPI_STATUSES_IGNORE);
    if (is("files") && !rank) write_files();
    if (is("where")) report_place();
    if (is("journal")) keep_journal(number);
    if (is("private")) write_private_file();
    if (is("away") && !rank) send_and_stay_away();
    if (is("away") && last) receive_all();
    if (is("share")) share_nameless_memory();
    if (is("input")) copy_input();
    if (is("lines"))
        for (int i = 0; i < 20000; i++) printf("rank %d line %d ", rank, i), printf("%0100d\n", i);
    if (is("finalizing") && !rank) await("ready", "stop");
    if (!is("finalizing")) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (is("after") && !rank) await("ready", "stop");
    if (is("after") || is("late") || is("finalizing") || is("idle")) printf("%s", rank ? "" : "done\n");
    return is("after") && last ? number : 0;
}
