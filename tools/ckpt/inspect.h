/* ompi-restart --info and --verify. They cover every snapshot in rp_job.origin, or just rp_job.sequence, and
 * the result is the exit status. */
#ifndef RP_TOOLS_CKPT_INSPECT_H
#define RP_TOOLS_CKPT_INSPECT_H

int rp_inspect(void);

#endif
