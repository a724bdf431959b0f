#include "store/segment.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

/* Below this a trace uses the heap, so that small ones waste nothing. */
#define SMALLEST_TRACE (8 * MIB)
/* Segments grow with a trace, because a process may have only some 65,000 mappings. */
#define SMALLEST_SEGMENT (MIB / 2)
#define LARGEST_SEGMENT (16 * MIB)
#define WAIT_FOR_ONE_WRITE (3 * NS_PER_S)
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

/* Guards every list, and what follows. Every trace's writer takes it, so nothing under it waits for
 * the disk. Nor is anything charged to a budget, since a charge may spill. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t spill_ended = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, Segments) traces;
static Segments *being_spilled; /* the trace whose segment is on its way to the disk, or NULL */
static int64_t spill_began;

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
    while (being_spilled == segments)
        pthread_cond_wait(&spill_ended, &lock);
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

/* Where holes cannot be made, the place is still used again. */
static void punch_hole(const Segment *segment)
{
    fallocate(segment->owner->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              (off_t)segment->offset, (off_t)segment->size);
}

void segment_release(Segment *segment)
{
    if (atomic_fetch_sub(&segment->references, 1) != 1)
        return;
    pthread_mutex_lock(&lock);
    TAILQ_REMOVE(&segment->owner->in_state[segment->state], segment, link);
    pthread_mutex_unlock(&lock);
    give_back(segment, segment->state == SPILLED);
    if (segment->state != SPILLED) {
        mem_free(segment);
        return;
    }
    punch_hole(segment);
    pthread_mutex_lock(&lock);
    segment->state = VACATED;
    TAILQ_INSERT_TAIL(&segment->owner->in_state[VACATED], segment, link);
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
static atomic_bool has_lost_any;

bool segments_have_lost_any(void)
{
    return has_lost_any;
}

static bool replace_with_zeros(const char *address)
{
    bool is_replaced = false;
    pthread_mutex_lock(&lock);
    for (Segments *trace = LIST_FIRST(&traces); trace; trace = LIST_NEXT(trace, link)) {
        for (Segment *segment = TAILQ_FIRST(&trace->in_state[SPILLED]); segment;
             segment = TAILQ_NEXT(segment, link)) {
            if ((uintptr_t)address - (uintptr_t)segment->data >= segment->size)
                continue;
            trace->is_lost = has_lost_any = true;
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
        segments->is_lost = has_lost_any = true;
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
    segments->place = place;
    segments->fd = spill_place_open(place, error);
    return segments->fd >= 0;
}

static Segment *find_vacated(Segments *segments, size_t size)
{
    pthread_mutex_lock(&lock);
    Segment *vacated = TAILQ_FIRST(&segments->in_state[VACATED]);
    while (vacated && vacated->size != size)
        vacated = TAILQ_NEXT(vacated, link);
    pthread_mutex_unlock(&lock);
    return vacated;
}

/* mremap swaps the pages in one step, and leaves the old ones if it fails. It runs under the lock,
 * so that a fault on the new pages finds the segment among the spilled. */
static bool swap_pages(Segment *segment, void *mapped, Segment *vacated)
{
    Segments *owner = segment->owner;
    pthread_mutex_lock(&lock);
    bool is_swapped = mremap(mapped, segment->size, segment->size, MREMAP_MAYMOVE | MREMAP_FIXED,
                             segment->data) != MAP_FAILED;
    if (is_swapped) {
        set_state(segment, SPILLED);
        owner->file_size += vacated ? 0 : segment->size;
    }
    if (is_swapped && vacated) {
        TAILQ_REMOVE(&owner->in_state[VACATED], vacated, link);
        mem_free(vacated);
    }
    pthread_mutex_unlock(&lock);
    return is_swapped;
}

static bool move_to_file(Segment *segment)
{
    Segments *owner = segment->owner;
    Segment *vacated = find_vacated(owner, segment->size);
    segment->offset = vacated ? vacated->offset : owner->file_size;
    off_t offset = (off_t)segment->offset;
    if (lseek(owner->fd, offset, SEEK_SET) < 0 ||
        !write_all(owner->fd, segment->data, segment->size))
        return false;
    void *mapped = mmap(NULL, segment->size, PROT_READ, MAP_SHARED, owner->fd, offset);
    if (mapped == MAP_FAILED)
        return false;
    if (swap_pages(segment, mapped, vacated))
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
    if (move_to_file(segment)) {
        budget_note_spilled(owner->budget, segment->size);
        return true;
    }
    error_set_errno(error, errno, "cannot write in %s", place->folder);
    punch_hole(segment);
    place->return_room(place->context, segment->size);
    return false;
}

/* Fails for a segment whose last reference has just gone. */
static bool try_retain(Segment *segment)
{
    size_t count = segment->references;
    while (count && !atomic_compare_exchange_weak(&segment->references, &count, count + 1)) {
    }
    return count > 0;
}

/* Needs the lock. Returns a reference. */
static Segment *choose_segment(const Budget *budget)
{
    Segments *largest = NULL;
    for (Segments *trace = LIST_FIRST(&traces); trace; trace = LIST_NEXT(trace, link))
        if (!TAILQ_EMPTY(&trace->in_state[SEALED]) && !trace->is_lost &&
            budget_is_under(trace->budget, budget) &&
            (!largest || budget_resident(trace->budget) > budget_resident(largest->budget)))
            largest = trace;
    Segment *oldest = largest ? TAILQ_FIRST(&largest->in_state[SEALED]) : NULL;
    while (oldest && !try_retain(oldest))
        oldest = TAILQ_NEXT(oldest, link);
    return oldest;
}

/* The segment that this thread is to spill next, or NULL. end_spill must follow. */
static Segment *begin_spill(const Budget *budget, Error *error)
{
    pthread_mutex_lock(&lock);
    while (being_spilled && (budget_is_urgent() || clock_now() - spill_began < WAIT_FOR_ONE_WRITE))
        clock_wait(&spill_ended, &lock, clock_now() + WAIT_FOR_ONE_WRITE);
    Segment *segment = NULL;
    if (being_spilled) {
        error_set(error, ERROR_IO, "a write to the disk has not returned for %s",
                  format_duration(clock_now() - spill_began).text);
    } else if ((segment = choose_segment(budget))) {
        being_spilled = segment->owner;
        spill_began = clock_now();
    }
    pthread_mutex_unlock(&lock);
    return segment;
}

static void end_spill(Segment *segment)
{
    segment_release(segment);
    pthread_mutex_lock(&lock);
    being_spilled = NULL;
    pthread_cond_broadcast(&spill_ended);
    pthread_mutex_unlock(&lock);
}

bool segments_spill(const Budget *budget, size_t wanted, const SpillPlace *place, Error *error)
{
    error->message[0] = '\0';
    size_t freed = 0;
    bool has_failed = false;
    for (Segment *segment;
         !has_failed && freed < wanted && (segment = begin_spill(budget, error));) {
        /* Writing past the end of a file that was cut would hide the cut. */
        if (is_whole(segment->owner)) {
            has_failed = !spill(segment, place, error);
            freed += has_failed ? 0 : segment->size;
        }
        end_spill(segment);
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
