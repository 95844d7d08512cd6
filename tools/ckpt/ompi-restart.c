/* ompi-restart: becomes the launcher of a job that a snapshot holds. */
#include "ckpt/inspect.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/launcher.h"
#include "runtime/launcher/options.h"

int main(int argc, char **argv)
{
    rp_why why;
    if (rp_options_parse(RP_RESTART, argc, argv, &why)) rp_die("%s", why.text);
    if (rp_job.info || rp_job.verify || rp_job.json) return rp_inspect();
    rp_job.checkpointable = true;
    return rp_launch();
}
