/* Shared libraries that are loaded at their first use. Linking a large one would cost every server
 * and every command its memory and the time for its relocations, although few ever call it.
 *
 *     #define FUNCTIONS(X) X(deflateInit) X(deflate)
 *     DEFINE_LIBRARY(zlib, "libz.so.1", "compressing needs zlib", FUNCTIONS);
 *     ...
 *     if (library_load(&zlib_library, error))
 *         zlib.deflate(...);
 *
 * A library is never unloaded. Thread-safe. */
#ifndef BASE_LIBRARY_H
#define BASE_LIBRARY_H

#include "base/error.h"

typedef struct {
    const char *file;
    const char *need;         /* begins the error when it is missing */
    const char *const *names; /* ends with NULL */
    void *functions;          /* a struct with one function pointer for each name */
    bool is_loaded;
} Library;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define LIBRARY_POINTER(function) __typeof__(function) *function;
#define LIBRARY_NAME(function) #function,

/* Defines the struct `name`, whose members are the functions, and the Library `name`_library. */
#define DEFINE_LIBRARY(name, file, need, FUNCTIONS) \
    static struct { \
        FUNCTIONS(LIBRARY_POINTER) \
    } name; /* NOLINT(bugprone-macro-parentheses): a declaration */ \
    static Library name##_library = {file, need, \
                                     (const char *const[]){FUNCTIONS(LIBRARY_NAME) NULL}, &(name)}

/* After a failure the next call tries again, so a server need not restart once it is installed. */
bool library_load(Library *library, Error *error);

#endif
