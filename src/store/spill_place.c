#include "store/spill_place.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int spill_place_open(const SpillPlace *place, Error *error)
{
    char path[PATH_MAX];
    if (!path_join(path, place->folder, "spill-XXXXXX", error))
        return -1;
    /* Without permissions, it cannot be opened and cut through /proc either. */
    int fd = open(place->folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0);
    /* Some file systems, such as NFS, cannot make a file without a name. */
    if (fd < 0 && (fd = mkostemp(path, O_CLOEXEC)) >= 0)
        unlink(path);
    if (fd < 0)
        error_set_errno(error, errno, "cannot write in %s", place->folder);
    return fd;
}

/* The room is allocated first, because a write to a mapping cannot report a full disk. */
static void *map_new_file(const SpillPlace *place, size_t size)
{
    Error unused;
    int fd = spill_place_open(place, &unused);
    if (fd < 0)
        return NULL;
    void *pages = posix_fallocate(fd, 0, (off_t)size) == 0
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                      : MAP_FAILED;
    close(fd);
    return pages == MAP_FAILED ? NULL : pages;
}

static void *map_block(void *context, size_t size)
{
    const SpillPlace *place = context;
    Error unused;
    if (!place->take_room(place->context, size, &unused))
        return NULL;
    void *pages = map_new_file(place, size);
    if (!pages)
        place->return_room(place->context, size);
    return pages;
}

static void unmap_block(void *context, void *pages, size_t size)
{
    const SpillPlace *place = context;
    munmap(pages, size);
    place->return_room(place->context, size);
}

BudgetDisk spill_place_disk(SpillPlace *place)
{
    return (BudgetDisk){map_block, unmap_block, place};
}
