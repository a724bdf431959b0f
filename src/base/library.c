#include "base/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static bool find_functions(const Library *library)
{
    void *handle = dlopen(library->file, RTLD_NOW);
    for (size_t i = 0; handle && library->names[i]; i++) {
        void *function = dlsym(handle, library->names[i]);
        if (!function)
            return false;
        memcpy((char *)library->functions + i * sizeof function, &function, sizeof function);
    }
    return handle != NULL;
}

bool library_load(Library *library, Error *error)
{
    pthread_mutex_lock(&loading);
    if (!library->is_loaded)
        library->is_loaded = find_functions(library);
    bool is_loaded = library->is_loaded;
    pthread_mutex_unlock(&loading);
    return is_loaded || fail(error, ERROR_IO, "%s: install it (%s)", library->need, dlerror());
}
