/* An MPI program that times every algorithm of every collective on its ranks, and writes the winners as rules. */
#include "util/algorithms.h"
#include "util/clock.h"
#include "util/memory.h"
#include "util/text.h"

#include <getopt.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Usage: mpirun [OPTION]... reprise-tune [--max-size BYTES] [--time TIME] FILE\n"
    "Times the collective algorithms on the job's ranks, and on their first half, quarter and so on, and writes rules\n"
    "for coll_tuned_dynamic_rules_filename.\n"
    "\n"
    "  --max-size BYTES   the longest message (default: 4M)\n"
    "  --time TIME        how long each of a case's three trials lasts (default: 0.003s)\n";

enum { TRIALS = 3, FIRST_SIZE = 8, SIZE_FACTOR = 8, MOST_ALGORITHMS = 16 };

/* A rule is written only for a gain that is more than noise. */
#define WORTHWHILE 0.9

static int64_t max_size = 4 << 20;
static double trial_time = 0.003;
static double *input, *output;
static int *counts, *places;

/* `bytes` is the size that rules go by. */
static void run(rp_collective collective, int64_t bytes, MPI_Comm comm, int size, int root)
{
    int all = (int)(bytes / 8), each = RP_MAX(all / size, 1);
    MPI_Datatype type = MPI_DOUBLE;
    for (int i = 0; i < size && (collective == RP_COLL_allgatherv || collective == RP_COLL_reduce_scatter); i++)
        counts[i] = each, places[i] = i * each;
    switch (collective) {
    case RP_COLL_allgather: MPI_Allgather(input, each, type, output, each, type, comm); break;
    case RP_COLL_allgatherv: MPI_Allgatherv(input, each, type, output, counts, places, type, comm); break;
    case RP_COLL_allreduce: MPI_Allreduce(input, output, all, type, MPI_SUM, comm); break;
    case RP_COLL_alltoall: MPI_Alltoall(input, each, type, output, each, type, comm); break;
    case RP_COLL_bcast: MPI_Bcast(output, all, type, root, comm); break;
    case RP_COLL_gather: MPI_Gather(input, each, type, output, each, type, root, comm); break;
    case RP_COLL_reduce: MPI_Reduce(input, output, all, type, MPI_SUM, root, comm); break;
    case RP_COLL_reduce_scatter: MPI_Reduce_scatter(input, output, counts, type, MPI_SUM, comm); break;
    case RP_COLL_reduce_scatter_block: MPI_Reduce_scatter_block(input, output, each, type, MPI_SUM, comm); break;
    case RP_COLL_scatter: MPI_Scatter(input, each, type, output, each, type, root, comm); break;
    default: MPI_Barrier(comm);
    }
}

static double time_calls(rp_collective collective, int64_t bytes, MPI_Comm comm, int calls)
{
    int size;
    MPI_Comm_size(comm, &size);
    MPI_Barrier(comm);
    double seconds = -MPI_Wtime();
    for (int i = 0; i < calls; i++) run(collective, bytes, comm, size, i % size);
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
    return seconds;
}

static int fastest(rp_collective collective, int64_t bytes, const MPI_Comm *forced, int count)
{
    double best[MOST_ALGORITHMS];
    int calls = 1, winner = 0;
    while (time_calls(collective, bytes, forced[0], calls) < trial_time) calls *= 2;
    for (int trial = 0; trial < TRIALS * count; trial++) {
        int algorithm = trial % count;
        double seconds = time_calls(collective, bytes, forced[algorithm], calls) * (algorithm ? 1 : WORTHWHILE);
        best[algorithm] = trial < count ? seconds : RP_MIN(best[algorithm], seconds);
    }
    for (int algorithm = 1; algorithm < count; algorithm++)
        if (best[algorithm] < best[winner]) winner = algorithm;
    return winner;
}

static bool set_parameter(const char *name, int value)
{
    int index, count;
    MPI_T_cvar_handle handle;
    MPI_T_cvar_get_index(name, &index);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    bool taken = MPI_T_cvar_write(handle, &value) == MPI_SUCCESS;
    MPI_T_cvar_handle_free(&handle);
    return taken;
}

/* Writes one block. Each size stands for those that are nearer to it than to the next. */
static void tune(rp_collective collective, MPI_Comm comm, int least_ranks, FILE *out)
{
    RP_AUTO char *parameter = rp_format("coll_tuned_%s_algorithm", rp_collective_name(collective));
    MPI_Comm forced[MOST_ALGORITHMS] = {MPI_COMM_NULL};
    int count = 0, last = -1;
    while (set_parameter(parameter, count)) MPI_Comm_dup(comm, &forced[count++]);
    set_parameter(parameter, 0);
    RP_AUTO char *rules = rp_strdup("");
    for (int64_t bytes = FIRST_SIZE, from = 0; bytes <= (collective == RP_COLL_barrier ? FIRST_SIZE : max_size);
         from = 3 * bytes, bytes *= SIZE_FACTOR) {
        int winner = fastest(collective, bytes, forced, count);
        if (winner == last) continue;
        RP_AUTO char *name = rp_algorithm_name(collective, last = winner), *later = rules;
        rules = rp_format("\n        {\"msg_size_min\": %" PRId64 ", \"alg\": \"%s\"}%s%s", from, name,
                          *later ? "," : "", later);
    }
    if (out)
        fprintf(out, "      {\"comm_size_min\": %d, \"rules\": [%s]}%s\n", least_ranks, rules, least_ranks ? "," : "");
    while (count) MPI_Comm_free(&forced[--count]);
}

/* The ranks that are left out wait without using a processor that the others may need. */
static void meet_again(void)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = false; !done; usleep(1000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

/* Rules give alltoallv and the scans no sizes to go by, and the latter's results depend on the algorithm. */
static void tune_all(int rank, int size, FILE *out)
{
    const char *separator = "{\n  \"rule_file_version\": 3,\n  \"module\": \"tuned\",\n  \"collectives\": {\n";
    for (rp_collective id = 0; id < RP_COLLECTIVE_LIMIT; id++) {
        if (!strchr(rp_algorithm_names(id), ',') || id == RP_COLL_alltoallv || id == RP_COLL_scan ||
            id == RP_COLL_exscan)
            continue;
        if (out) fprintf(out, "%s    \"%s\": [\n", separator, rp_collective_name(id));
        for (int ranks = size; ranks > 1; ranks /= 2) {
            MPI_Comm part;
            MPI_Comm_split(MPI_COMM_WORLD, rank < ranks ? 0 : MPI_UNDEFINED, rank, &part);
            if (rank < ranks) tune(id, part, ranks < 4 ? 0 : ranks * 3 / 4, out), MPI_Comm_free(&part);
            meet_again();
        }
        separator = "    ],\n";
    }
    if (out) fputs("    ]\n  }\n}\n", out);
}

static const char *parse_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"max-size", 1, NULL, 's'}, {"time", 1, NULL, 't'}, {"help", 0, NULL, 'h'}, {"version", 0, NULL, 'V'}, {0}};
    for (int option; (option = getopt_long(argc, argv, "hV", options, NULL)) != -1;) {
        if (option == 'h' || option == 'V') exit(fputs(option == 'h' ? usage : PACKAGE_STRING "\n", stdout) < 0);
        if (option == 's' && (!rp_parse_size(optarg, &max_size) || max_size < FIRST_SIZE || max_size > INT32_MAX))
            rp_die("--max-size is \"%s\", but must be a size from 8 bytes to below 2G", optarg);
        if (option == 't' && (!rp_parse_duration(optarg, &trial_time) || trial_time > 1))
            rp_die("--time is \"%s\", but must be a time up to 1s", optarg);
        if (option == '?') rp_die("see --help");
    }
    if (optind != argc - 1) rp_die("give the name of one file to write; see --help");
    return argv[optind];
}

int main(int argc, char **argv)
{
    const char *path = parse_options(argc, argv);
    int rank, size;
    setenv("OMPI_MCA_coll_tuned_use_dynamic_rules", "1", true);
    setenv("OMPI_MCA_coll_tuned_dynamic_rules_filename", "", true);
    MPI_Init(NULL, NULL);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < 2)
        rp_die("one rank has nothing to tune; start this with mpirun, on the hosts and ranks that your jobs use");
    input = rp_zalloc(max_size / 8 + size, sizeof *input), output = rp_zalloc(max_size / 8 + size, sizeof *output);
    counts = rp_zalloc(size, sizeof *counts), places = rp_zalloc(size, sizeof *places);
    for (int64_t i = 0; i < max_size / 8; i++) input[i] = (double)i;
    FILE *out = rank ? NULL : fopen(path, "we");
    if (!rank && !out) rp_die("cannot write %s: %m", path);
    tune_all(rank, size, out);
    if (out && fclose(out)) rp_die("cannot write %s: %m", path);
    MPI_T_finalize();
    return MPI_Finalize();
}
