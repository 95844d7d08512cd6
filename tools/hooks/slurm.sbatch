#!/bin/sh
# A job that outlasts preemption and time limits. Usage: sbatch [OPTION]... slurm.sbatch PROGRAM [ARGUMENT]...
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm kills what is left of a job when its script ends, and SIGTERM would end a shell that waited here.
exec mpirun --checkpoint-dir "ckpt-$SLURM_JOB_ID" --resume --requeue "$@"
