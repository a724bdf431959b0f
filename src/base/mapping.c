#include "base/mapping.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

/* The kernel holds a writer back for 45 seconds, by default. */
#define LEASE_CHECK_INTERVAL NS_PER_S

struct Mapping {
    Budget *budget;
    int fd;
    void *data;
    size_t size; /* all of it charged */
    bool guarded;
    pthread_t guard;
    pthread_mutex_t lock; /* guards `closing` */
    pthread_cond_t changed;
    bool closing;
};

/* Puts a private copy at the same address, in one step, so that readers need not stop. */
static bool leave_file(Mapping *mapping)
{
    size_t size = mapping->size;
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return false;
    if (read_at(mapping->fd, copy, size, 0) != (ssize_t)size ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, mapping->data) == MAP_FAILED) {
        munmap(copy, size);
        return false;
    }
    fcntl(mapping->fd, F_SETLEASE, F_UNLCK);
    return true;
}

static void guard_lease(void *context)
{
    Mapping *mapping = context;
    pthread_mutex_lock(&mapping->lock);
    while (!mapping->closing && (fcntl(mapping->fd, F_GETLEASE) == F_RDLCK || !leave_file(mapping)))
        clock_wait(&mapping->changed, &mapping->lock, clock_now() + LEASE_CHECK_INTERVAL);
    pthread_mutex_unlock(&mapping->lock);
}

static bool map_file(Mapping *mapping, const char *path, Error *error)
{
    struct stat status;
    mapping->fd = file_open_regular(path, &status, error);
    if (mapping->fd < 0)
        return false;
    /* A writer is announced by a signal, so one is picked that is ignored by default. */
    bool leased =
        fcntl(mapping->fd, F_SETSIG, SIGWINCH) == 0 && fcntl(mapping->fd, F_SETLEASE, F_RDLCK) == 0;
    if (fstat(mapping->fd, &status) != 0)
        return fail_errno(error, errno, "cannot read %s", path);
    if (!budget_charge(mapping->budget, (size_t)status.st_size))
        return fail_memory(error, mapping->budget);
    mapping->size = (size_t)status.st_size;
    mapping->data = mmap(NULL, mapping->size, PROT_READ, MAP_SHARED, mapping->fd, 0);
    if (mapping->data == MAP_FAILED)
        return fail_errno(error, errno, "cannot map %s", path);
    mapping->guarded =
        leased && thread_start(&mapping->guard, "lease", guard_lease, mapping, error);
    return mapping->guarded || leave_file(mapping) ||
           fail_errno(error, errno, "cannot read %s", path);
}

Mapping *mapping_open(const char *path, Budget *budget, Error *error)
{
    Mapping *mapping = mem_alloc(budget, sizeof *mapping);
    if (!mapping) {
        budget_explain(budget, error);
        return NULL;
    }
    *mapping = (Mapping){.budget = budget, .data = MAP_FAILED};
    pthread_mutex_init(&mapping->lock, NULL);
    pthread_cond_init(&mapping->changed, NULL);
    if (map_file(mapping, path, error))
        return mapping;
    mapping_close(mapping);
    return NULL;
}

void mapping_close(Mapping *mapping)
{
    if (!mapping)
        return;
    pthread_mutex_lock(&mapping->lock);
    mapping->closing = true;
    pthread_cond_signal(&mapping->changed);
    pthread_mutex_unlock(&mapping->lock);
    if (mapping->guarded)
        pthread_join(mapping->guard, NULL);
    if (mapping->data != MAP_FAILED)
        munmap(mapping->data, mapping->size);
    if (mapping->fd >= 0)
        close(mapping->fd);
    budget_refund(mapping->budget, mapping->size);
    pthread_cond_destroy(&mapping->changed);
    pthread_mutex_destroy(&mapping->lock);
    mem_free(mapping);
}

const void *mapping_data(const Mapping *mapping)
{
    return mapping->data;
}

size_t mapping_size(const Mapping *mapping)
{
    return mapping->size;
}
