/* Error classes and their texts. A core function returns RP_SUCCESS or a class, and leaves the details here. */
#ifndef RP_MPI_ERROR_H
#define RP_MPI_ERROR_H

#include "mpi/constants.h"
#include "util/status.h"

/* Records what went wrong in this thread's current call. */
__attribute__((cold)) RP_PRINTF(2) void rp_error_note(int class, const char *format, ...);

/* rp_error_note, as an expression whose value is the class. */
#define rp_error(class, ...) (rp_error_note(class, __VA_ARGS__), (int)(class))

/* Returns from the calling function if the expression gives an error. */
#define RP_TRY(expression)                                                                                             \
    do {                                                                                                               \
        int failure_ = (expression);                                                                                   \
        if (rp_unlikely(failure_)) return failure_;                                                                    \
    } while (0)

/* Puts the name of the MPI function before the details, which MPI_Error_string then reports for this code. */
void rp_error_attribute(int code, const char *function);

/* Our error for what a callback of the program's has returned, which may be success. */
int rp_error_of_callback(int their_code, const char *which);

int rp_error_string(int code, char *text, int room, int *length);
int rp_error_class(int code, int *class);

/* The program's own classes and codes. They lie above RP_ERR_LASTCODE. */
int rp_error_add_class(int *class);
int rp_error_add_code(int class, int *code);
int rp_error_set_string(int code, const char *text_or_null);
int rp_error_remove(int code, int is_class);
int rp_error_last_code(void);

/* Copies as much of a string as fits. */
int rp_give_string(const char *text, char *out, int room, int *length);

#endif
