/* Runs the job of rp_job from start to end: the work of mpirun and ompi-restart. */
#ifndef RP_RUNTIME_LAUNCHER_LAUNCHER_H
#define RP_RUNTIME_LAUNCHER_LAUNCHER_H

/* Returns the job's exit status. */
int rp_launch(void);

#endif
