/* The daemon that an agent starts on each other host. It stays outside the sandbox, starts the host's node and the
 * relays below it, and carries messages between them and its parent. */
#ifndef RP_RUNTIME_TREE_RELAY_H
#define RP_RUNTIME_TREE_RELAY_H

_Noreturn void rp_relay_serve(void);

#endif
