/* reprised: the daemons that mpirun starts. A node's standard input is its channel to the launcher or to its relay. */
#include "runtime/launcher/sentinel.h"
#include "runtime/node/serve.h"
#include "runtime/tree/relay.h"
#include "util/text.h"

#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    enum { NODE, SANDBOXED_NODE, RELAY, SENTINEL };
    int role = rp_word_index("--node,--sandboxed-node,--relay,--sentinel", argv[argc - 1]);
    if (role < 0 || argc != (role == SANDBOXED_NODE ? 4 : 2))
        rp_die("this program is started by mpirun, and not by hand");
    if (role == RELAY) rp_relay_serve();
    if (role == SENTINEL) rp_sentinel_serve();
    rp_node_serve(STDIN_FILENO, role == SANDBOXED_NODE, role == SANDBOXED_NODE ? strtoul(argv[2], NULL, 10) : 0);
}
