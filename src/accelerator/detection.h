/* Finds out whether the program has loaded an accelerator's driver library, which it may do at any time. */
#ifndef RP_ACCELERATOR_DETECTION_H
#define RP_ACCELERATOR_DETECTION_H

#include "accelerator/accelerator.h"

#include <link.h>

/* Only for rp_accelerator_may_be_loaded: a link of the dynamic loader's list, which is NULL until a library is added.
 */
extern struct link_map *const *rp_next_library;

/* If false, the process has no device memory. This is all that a program pays which loads no library at run time. */
RP_INLINE bool rp_accelerator_may_be_loaded(void)
{
    return rp_unlikely(__atomic_load_n(rp_next_library, __ATOMIC_RELAXED) != NULL);
}

/* Returns the operations of the driver that the program has loaded, or NULL. One thread at a time may call it. */
const rp_device_memory_ops *rp_find_accelerator(void);

/* Makes rp_accelerator_may_be_loaded false again unless a driver is loaded. The library that was loaded last can then
 * no longer be unloaded, so this is for use after Reprise itself has loaded some. */
void rp_accelerator_skip_loaded_libraries(void);

/* Whether a driver library is loaded or can be loaded. */
bool rp_accelerator_is_available(void);

#endif
