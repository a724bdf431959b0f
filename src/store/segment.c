#include "store/segment.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

/* Below this a trace uses the heap, so that small ones waste nothing. */
#define SMALLEST_TRACE (8 * MIB)
/* Segments grow with a trace, because a process may have only some 65,000 mappings. */
#define SMALLEST_SEGMENT (MIB / 2)
#define LARGEST_SEGMENT (16 * MIB)
enum { LEAST_SEGMENTS_IN_MEMORY = 256, LEAST_BLOCKS_IN_SEGMENT = 4, BLOCK_ALIGNMENT = 8 };

typedef enum { FILLING, SEALED, SPILLED, VACATED, SEGMENT_STATES } SegmentState;

/* A VACATED one is only a free place in the spill file. */
struct Segment {
    atomic_size_t references;
    Segments *owner;
    char *data;
    size_t size, filled;
    uint64_t offset; /* in the spill file */
    SegmentState state;
    TAILQ_ENTRY(Segment) link;
};

struct Segments {
    Budget *budget;
    Segment *filling[SEGMENT_USES]; /* the writer's own */
    _Atomic uint64_t file_size;     /* once it is not 0, `fd` is set for good */
    atomic_bool is_lost;

    TAILQ_HEAD(, Segment) in_state[SEGMENT_STATES]; /* oldest first */
    int fd;
    const SpillPlace *place;
    LIST_ENTRY(Segments) link;
};

/* Guards every list. Nothing is charged to a budget under it, since a charge may spill. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Segments) traces;

Segments *segments_new(Budget *budget)
{
    Segments *segments = mem_zeroed(budget, 1, sizeof *segments);
    if (!segments)
        return NULL;
    segments->budget = budget;
    segments->fd = -1;
    for (SegmentState state = 0; state < SEGMENT_STATES; state++)
        TAILQ_INIT(&segments->in_state[state]);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&traces, segments, link);
    pthread_mutex_unlock(&lock);
    return segments;
}

static void set_state(Segment *segment, SegmentState state)
{
    TAILQ_REMOVE(&segment->owner->in_state[segment->state], segment, link);
    TAILQ_INSERT_TAIL(&segment->owner->in_state[state], segment, link);
    segment->state = state;
}

static void give_back(const Segment *segment, bool is_spilled)
{
    const Segments *owner = segment->owner;
    munmap(segment->data, segment->size);
    if (is_spilled) {
        budget_refund_spilled(owner->budget, segment->size);
        owner->place->return_room(owner->place->context, segment->size);
    } else {
        budget_refund(owner->budget, segment->size);
    }
}

void segments_free(Segments *segments)
{
    if (!segments)
        return;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(segments, link);
    pthread_mutex_unlock(&lock);
    for (SegmentState state = 0; state < SEGMENT_STATES; state++) {
        for (Segment *segment = TAILQ_FIRST(&segments->in_state[state]), *next; segment;
             segment = next) {
            next = TAILQ_NEXT(segment, link);
            if (state != VACATED)
                give_back(segment, state == SPILLED);
            mem_free(segment);
        }
    }
    if (segments->fd >= 0)
        close(segments->fd);
    mem_free(segments);
}

void segment_retain(Segment *segment)
{
    atomic_fetch_add(&segment->references, 1);
}

void segment_release(Segment *segment)
{
    if (atomic_fetch_sub(&segment->references, 1) != 1)
        return;
    pthread_mutex_lock(&lock);
    bool is_spilled = segment->state == SPILLED;
    give_back(segment, is_spilled);
    if (is_spilled) {
        /* Where holes cannot be made, the place is still used again. */
        fallocate(segment->owner->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)segment->offset, (off_t)segment->size);
        set_state(segment, VACATED);
    } else {
        TAILQ_REMOVE(&segment->owner->in_state[segment->state], segment, link);
        mem_free(segment);
    }
    pthread_mutex_unlock(&lock);
}

/* Allocating */

static void seal(Segment **filling)
{
    if (!*filling)
        return;
    pthread_mutex_lock(&lock);
    set_state(*filling, SEALED);
    pthread_mutex_unlock(&lock);
    segment_release(*filling);
    *filling = NULL;
}

void segments_seal(Segments *segments)
{
    for (SegmentUse use = 0; use < SEGMENT_USES; use++)
        seal(&segments->filling[use]);
}

static size_t segment_size_for(const Segments *segments, size_t block)
{
    size_t size = SMALLEST_SEGMENT, resident = budget_resident(segments->budget);
    while (size < LARGEST_SEGMENT && size * 2 <= resident / LEAST_SEGMENTS_IN_MEMORY)
        size *= 2;
    return block > size / LEAST_BLOCKS_IN_SEGMENT ? roundup(block, (size_t)getpagesize()) : size;
}

static Segment *new_segment(Segments *segments, size_t size)
{
    Segment *segment = mem_zeroed(segments->budget, 1, sizeof *segment);
    char *data = segment ? mem_map(segments->budget, size) : NULL;
    if (!data) {
        mem_free(segment);
        return NULL;
    }
    *segment = (Segment){.references = 1, .owner = segments, .data = data, .size = size};
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&segments->in_state[FILLING], segment, link);
    pthread_mutex_unlock(&lock);
    return segment;
}

/* A replaced chunk leaves a gap in its segment, so chunks that may be replaced use the heap for as
 * long as the trace is far from any limit. */
static bool belongs_in_segment(const Segments *segments, SegmentUse use)
{
    size_t used = budget_used(segments->budget);
    return used >= SMALLEST_TRACE &&
           (use != SEGMENT_OPEN_CHUNKS || budget_room(segments->budget) / 4 < used);
}

void *segments_alloc(Budget *budget, Segments *segments, SegmentUse use, size_t size,
                     Segment **segment)
{
    *segment = NULL;
    if (!segments || !belongs_in_segment(segments, use))
        return mem_alloc(budget, size);
    size = roundup(size, BLOCK_ALIGNMENT);
    Segment **filling = &segments->filling[use];
    if (!*filling || (*filling)->size - (*filling)->filled < size) {
        /* If no segment can be had, the earlier block is still the writer's to write. */
        Segment *fresh = new_segment(segments, segment_size_for(segments, size));
        if (!fresh)
            return NULL;
        seal(filling);
        *filling = fresh;
    }
    *segment = *filling;
    segment_retain(*segment);
    (*segment)->filled += size;
    return (*segment)->data + (*segment)->filled - size;
}

/* Faults */

static struct sigaction earlier_action;

static bool replace_with_zeros(const char *address)
{
    bool is_replaced = false;
    pthread_mutex_lock(&lock);
    for (Segments *trace = LIST_FIRST(&traces); trace; trace = LIST_NEXT(trace, link)) {
        for (Segment *segment = TAILQ_FIRST(&trace->in_state[SPILLED]); segment;
             segment = TAILQ_NEXT(segment, link)) {
            if ((uintptr_t)address - (uintptr_t)segment->data >= segment->size)
                continue;
            trace->is_lost = true;
            is_replaced = mmap(segment->data, segment->size, PROT_READ,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
        }
    }
    pthread_mutex_unlock(&lock);
    return is_replaced;
}

/* Reading a page that the disk no longer has raises SIGBUS. The handler may take the lock, because
 * no code reads a mapped file while it holds that. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    if (info->si_code == BUS_ADRERR && replace_with_zeros(info->si_addr)) {
        errno = saved_errno;
    } else if (earlier_action.sa_flags & SA_SIGINFO) {
        earlier_action.sa_sigaction(number, info, context);
    } else {
        sigaction(number, &earlier_action, NULL);
        raise(number);
    }
}

static void catch_bus_errors(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    sigaction(SIGBUS, &action, &earlier_action);
}

static bool is_whole(Segments *segments)
{
    uint64_t size = segments->file_size;
    struct stat status;
    if (size && fstat(segments->fd, &status) == 0 && (uint64_t)status.st_size < size)
        segments->is_lost = true;
    return !segments->is_lost;
}

bool segments_check(Segments *segments, Error *error)
{
    return !segments || is_whole(segments) ||
           fail(error, ERROR_IO,
                "a part of this capture had moved to disk, and that file was cut short or cannot "
                "be read. Call unload_capture, then load_capture on its file or recording");
}

/* Spilling */

static bool open_file(Segments *segments, const SpillPlace *place, Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_bus_errors);
    char path[PATH_MAX];
    if (!path_join(path, place->folder, "spill-XXXXXX", error))
        return false;
    segments->fd = open(place->folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    /* Some file systems, such as NFS, cannot make a file without a name. */
    if (segments->fd < 0 && (segments->fd = mkostemp(path, O_CLOEXEC)) >= 0)
        unlink(path);
    segments->place = place;
    return segments->fd >= 0 || fail_errno(error, errno, "cannot write in %s", place->folder);
}

static Segment *find_vacated(Segments *segments, size_t size)
{
    Segment *vacated = TAILQ_FIRST(&segments->in_state[VACATED]);
    while (vacated && vacated->size != size)
        vacated = TAILQ_NEXT(vacated, link);
    return vacated;
}

/* mremap swaps the pages in one step, and leaves the old ones if it fails. */
static bool move_to_file(const Segment *segment, int fd, off_t offset)
{
    if (lseek(fd, offset, SEEK_SET) < 0 || !write_all(fd, segment->data, segment->size))
        return false;
    void *mapped = mmap(NULL, segment->size, PROT_READ, MAP_SHARED, fd, offset);
    if (mapped == MAP_FAILED)
        return false;
    if (mremap(mapped, segment->size, segment->size, MREMAP_MAYMOVE | MREMAP_FIXED,
               segment->data) != MAP_FAILED)
        return true;
    munmap(mapped, segment->size);
    return false;
}

static bool spill(Segment *segment, const SpillPlace *place, Error *error)
{
    Segments *owner = segment->owner;
    if ((owner->fd < 0 && !open_file(owner, place, error)) ||
        !place->take_room(place->context, segment->size, error))
        return false;
    Segment *vacated = find_vacated(owner, segment->size);
    segment->offset = vacated ? vacated->offset : owner->file_size;
    if (!move_to_file(segment, owner->fd, (off_t)segment->offset)) {
        error_set_errno(error, errno, "cannot write in %s", place->folder);
        fallocate(owner->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)segment->offset,
                  (off_t)segment->size);
        place->return_room(place->context, segment->size);
        return false;
    }
    if (vacated) {
        TAILQ_REMOVE(&owner->in_state[VACATED], vacated, link);
        mem_free(vacated);
    } else {
        owner->file_size += segment->size;
    }
    set_state(segment, SPILLED);
    budget_note_spilled(owner->budget, segment->size);
    return true;
}

/* Writing past the end of a file that was cut would hide the cut, so such a trace is left out. */
static Segment *choose_segment(const Budget *budget)
{
    Segments *largest = NULL;
    for (Segments *trace = LIST_FIRST(&traces); trace; trace = LIST_NEXT(trace, link))
        if (!TAILQ_EMPTY(&trace->in_state[SEALED]) && budget_is_under(trace->budget, budget) &&
            (!largest || budget_resident(trace->budget) > budget_resident(largest->budget)) &&
            is_whole(trace))
            largest = trace;
    return largest ? TAILQ_FIRST(&largest->in_state[SEALED]) : NULL;
}

bool segments_spill(const Budget *budget, size_t wanted, const SpillPlace *place, Error *error)
{
    error->message[0] = '\0';
    size_t freed = 0;
    /* The lock is given up between segments, so that other traces wait for one write at most. */
    for (bool spilled = true; spilled && freed < wanted;) {
        pthread_mutex_lock(&lock);
        Segment *segment = choose_segment(budget);
        spilled = segment && spill(segment, place, error);
        freed += spilled ? segment->size : 0;
        pthread_mutex_unlock(&lock);
    }
    return freed > 0;
}

void segments_trim(void)
{
    pthread_mutex_lock(&lock);
    for (Segments *trace = LIST_FIRST(&traces); trace; trace = LIST_NEXT(trace, link))
        for (Segment *segment = TAILQ_FIRST(&trace->in_state[SPILLED]); segment;
             segment = TAILQ_NEXT(segment, link))
            madvise(segment->data, segment->size, MADV_DONTNEED);
    pthread_mutex_unlock(&lock);
}
