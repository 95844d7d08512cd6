// Uses the C++ bindings of MPI 2. Without an argument, prints turns until the file "stop" exists. With one, uses the
// feature that it names.
#include <cstdio>
#include <mpi.h>
#include <string>
#include <unistd.h>

static void reduce(const void *, void *, int, const MPI::Datatype &) {}
static void handle_error(MPI::Comm &, int *, ...) {}
static int delete_attribute(MPI::Comm &, int, void *, void *) { return 0; }

static bool reports_invalid_rank()
{
    try {
        MPI::COMM_WORLD.Send(nullptr, 0, MPI::INT, MPI::COMM_WORLD.Get_size(), 0);
    } catch (MPI::Exception &error) {
        return error.Get_error_class() == MPI::ERR_RANK;
    }
#if defined(OPEN_MPI) && !OMPI_HAVE_CXX_EXCEPTION_SUPPORT // as in Debian: the handler only stores the code
    return MPI::Get_error_class(MPI::mpi_errno) == MPI::ERR_RANK;
#else
    return false;
#endif
}

static void run_turns()
{
    MPI::COMM_WORLD.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    bool is_root = MPI::COMM_WORLD.Get_rank() == 0;
    for (int turn = 0, stop = 0; !stop; turn++) {
        if (!reports_invalid_rank()) MPI::COMM_WORLD.Abort(1);
        if (is_root) printf("turn %d\n", turn);
        usleep(10000);
        int stop_seen = access("stop", F_OK) == 0;
        MPI::COMM_WORLD.Allreduce(&stop_seen, &stop, 1, MPI::INT, MPI::MAX);
    }
    if (is_root) puts("done");
}

int main(int argc, char **argv)
{
    MPI::Init(argc, argv);
    std::string feature = argc > 1 ? argv[1] : "";
    MPI::COMM_WORLD.Set_errhandler(MPI::ERRORS_RETURN);
    if (feature == "Op::Init") MPI::Op().Init(reduce, true);
    else if (feature == "Create_errhandler") MPI::Comm::Create_errhandler(handle_error);
    else if (feature == "Create_keyval") MPI::Comm::Create_keyval(MPI::Comm::NULL_COPY_FN, delete_attribute, nullptr);
    else run_turns();
    MPI::Finalize();
}
