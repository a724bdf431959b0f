/* Errors as values: a code for programs, and a message that names the cause and the next step.
 * An Error is owned by whoever declares it and holds no pointers. No locking. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <limits.h>
#include <stdbool.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Constant, public name and HTTP status. */
#define ERROR_CODES(X) \
    X(ERROR_INTERNAL, "internal", 500) \
    X(ERROR_INVALID_ARGUMENT, "invalid_argument", 400) \
    X(ERROR_NOT_FOUND, "not_found", 404) \
    X(ERROR_EVICTED, "evicted", 410) \
    X(ERROR_AT_CAPACITY, "at_capacity", 503) \
    X(ERROR_OUT_OF_MEMORY, "out_of_memory", 507) \
    X(ERROR_NOT_READY, "not_ready", 409) \
    X(ERROR_ALREADY_EXISTS, "already_exists", 409) \
    X(ERROR_ALIAS_IN_USE, "alias_in_use", 409) \
    X(ERROR_DISK_FULL, "disk_full", 507) \
    X(ERROR_PERMISSION_DENIED, "permission_denied", 403) \
    X(ERROR_UNAUTHORIZED, "unauthorized", 401) \
    X(ERROR_METHOD_NOT_ALLOWED, "method_not_allowed", 405) \
    X(ERROR_TOO_LARGE, "too_large", 413) \
    X(ERROR_TIMEOUT, "timeout", 504) \
    X(ERROR_CANCELLED, "cancelled", 409) \
    X(ERROR_IO, "io_error", 500) \
    X(ERROR_NOT_A_CAPTURE, "not_a_capture", 422) \
    X(ERROR_UNSUPPORTED_VERSION, "unsupported_version", 422) \
    X(ERROR_DAMAGED, "damaged", 422) \
    X(ERROR_SQL, "sql_error", 400) \
    X(ERROR_NOTHING_LISTENING, "nothing_listening", 502) \
    X(ERROR_NOT_TRACY, "not_tracy", 502) \
    X(ERROR_TARGET_BUSY, "target_busy", 409) \
    X(ERROR_CONNECTION_SPENT, "connection_spent", 409) \
    X(ERROR_UNKNOWN_PROTOCOL, "unknown_protocol", 502)

#define X(constant, name, status) constant,
typedef enum { ERROR_CODES(X) } ErrorCode;
#undef X

typedef struct {
    ErrorCode code;
    char message[1024];
    char path[PATH_MAX]; /* where an evicted capture can be loaded from, else empty */
} Error;

void error_set(Error *error, ErrorCode code, const char *format, ...) PRINTF_LIKE(3, 4);
void error_append(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Picks the code from `number`, an errno value, and appends its description. */
void error_set_errno(Error *error, int number, const char *format, ...) PRINTF_LIKE(3, 4);

/* For `return fail(error, ...)`. Macros, so that static analysis sees the false. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)

const char *error_code_name(ErrorCode code);
unsigned error_http_status(ErrorCode code);

#endif
