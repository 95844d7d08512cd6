/* Environment variables that make MPI_Init fail in other MPI libraries. The ranks of a job of several get them: another
 * library finds no launcher of its own, and would run each rank as a singleton, a job of one. Reprise ignores them. */
#ifndef RP_UTIL_SINGLETON_GUARD_H
#define RP_UTIL_SINGLETON_GUARD_H

/* The value of each. It is valid for none of them, and the other library may quote it in its error message. */
#define RP_GUARD_VALUE "this_MPI_library_cannot_join_a_job_of_Reprise"

/* Their names, for an initializer. In order: Open MPI's point-to-point component; the address of the process manager,
 * for MPICH and its derivatives; and an enumeration, for an MPICH that was built for another process manager. */
#define RP_GUARD_NAMES "OMPI_MCA_pml", "PMI_PORT", "MPIR_CVAR_BCAST_INTRA_ALGORITHM"

/* Reprise's own library refuses to run as a singleton if this is above 1, and its daemon's variables are missing. */
#define RP_GUARD_SIZE_NAME "OMPI_COMM_WORLD_SIZE"

#endif
