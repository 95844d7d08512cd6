/* mpirun and mpiexec. */
#include "runtime/launcher/launcher.h"
#include "runtime/launcher/options.h"

int main(int argc, char **argv)
{
    rp_why why;
    if (rp_options_parse(RP_MPIRUN, argc, argv, &why)) rp_die("%s", why.text);
    return rp_launch();
}
