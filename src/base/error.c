#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define X(constant, name, status) {name, status},
static const struct {
    const char *name;
    unsigned status;
} codes[] = {ERROR_CODES(X)};
#undef X

static void append(Error *error, const char *format, va_list args) PRINTF_LIKE(2, 0);

static void append(Error *error, const char *format, va_list args)
{
    size_t used = strlen(error->message);
    vsnprintf(error->message + used, sizeof error->message - used, format, args);
}

static void reset(Error *error, ErrorCode code)
{
    error->code = code;
    error->message[0] = '\0';
    error->path[0] = '\0';
}

void error_set(Error *error, ErrorCode code, const char *format, ...)
{
    reset(error, code);
    va_list args;
    va_start(args, format);
    append(error, format, args);
    va_end(args);
}

void error_append(Error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    append(error, format, args);
    va_end(args);
}

static ErrorCode code_for_errno(int number)
{
    switch (number) {
    case ENOENT:
    case ENOTDIR:
        return ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return ERROR_PERMISSION_DENIED;
    case EEXIST:
        return ERROR_ALREADY_EXISTS;
    case ENOSPC:
    case EDQUOT:
        return ERROR_DISK_FULL;
    case ENOMEM:
        return ERROR_OUT_OF_MEMORY;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
        return ERROR_INVALID_ARGUMENT;
    default:
        return ERROR_IO;
    }
}

void error_set_errno(Error *error, int number, const char *format, ...)
{
    reset(error, code_for_errno(number));
    va_list args;
    va_start(args, format);
    append(error, format, args);
    va_end(args);
    char description[128];
    error_append(error, ": %s", strerror_r(number, description, sizeof description));
}

const char *error_code_name(ErrorCode code)
{
    return codes[code].name;
}

unsigned error_http_status(ErrorCode code)
{
    return codes[code].status;
}
