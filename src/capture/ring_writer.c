#include "capture/ring_writer.h"

#include "base/text.h"
#include "capture/ring_encode.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

#define COMPRESSOR_MEMORY MIB
/* The log of names starts afresh once its changes outweigh its first segment by this much. */
enum { SPARE_NAME_PAGES = 16 };
/* The reader takes a file that unpacks too far for a bomb. So a page stands for at most this many
 * bytes, even if that leaves it empty. A thread takes far more memory than bytes, so counts extra.
 */
enum { MOST_BYTES_PER_PAGE = 64 * RING_PAGE_SIZE, BYTES_PER_THREAD = 512 };

typedef struct Segment {
    struct Segment *next;
    VEC(uint32_t) pages;
    int64_t reach; /* of events: the latest time in it */
} Segment;

typedef struct {
    Segment *oldest, *newest;
    uint64_t next_number;
    size_t pages;
} Log;

struct RingWriter {
    Budget *budget;
    int fd;
    RecordingPlace place;
    ZSTD_CCtx *compressor;
    uint32_t page_count;      /* of the file */
    VEC(uint32_t) free_pages; /* the next to use is last; it has room for every page */
    Log logs[RING_LOGS];

    Trace *written; /* the snapshot of the latest update */
    RingHead head;  /* of the latest whole segment of events */
    int64_t reach;
    int64_t lost_until; /* events up to this time are not in the file; INT64_MIN if none is lost */
    bool needs_all_names;
    char cause[128], problem[256];

    /* The update in progress. */
    bool is_full;         /* the file has failed to grow */
    const RingHead *lead; /* goes first into the segment, unless it is NULL */
    Segment *segment;     /* NULL until its first byte */
    uint64_t unpacked;    /* its bytes so far */
    RingPage page;
};

RingWriter *ring_writer_new(int fd, const RecordingPlace *place, Budget *parent, Error *error)
{
    Budget *budget;
    RingWriter *writer = mem_with_own_budget(parent, sizeof *writer, &budget, error);
    if (!writer)
        return NULL;
    *writer = (RingWriter){budget,
                           fd,
                           *place,
                           ZSTD_createCCtx(),
                           .page_count = 1,
                           .reach = INT64_MIN,
                           .lost_until = INT64_MIN,
                           .needs_all_names = true};
    if (!writer->compressor || !budget_charge(budget, COMPRESSOR_MEMORY)) {
        budget_explain(budget, error);
        ZSTD_freeCCtx(writer->compressor);
        budget_release(budget);
        return NULL;
    }
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_windowLog, RING_WINDOW_LOG);
    return writer;
}

void ring_writer_free(RingWriter *writer)
{
    if (!writer)
        return;
    trace_release(writer->written);
    ZSTD_freeCCtx(writer->compressor);
    budget_refund(writer->budget, COMPRESSOR_MEMORY);
    budget_release(writer->budget);
}

static bool blame(RingWriter *writer, const char *cause)
{
    text_copy(writer->cause, sizeof writer->cause, cause);
    return false;
}

static void free_segment(RingWriter *writer, Segment *segment)
{
    while (segment->pages.count)
        writer->free_pages.items[writer->free_pages.count++] =
            segment->pages.items[--segment->pages.count];
    vec_free(&segment->pages);
    mem_free(segment);
}

/* The newest segment always stays. */
static bool drop_oldest(RingWriter *writer, Log *log)
{
    Segment *oldest = log->oldest;
    if (oldest == log->newest)
        return false;
    log->oldest = oldest->next;
    log->pages -= oldest->pages.count;
    free_segment(writer, oldest);
    return true;
}

static bool store_page(RingWriter *writer, uint32_t number)
{
    ssize_t written =
        pwrite(writer->fd, &writer->page, RING_PAGE_SIZE, (off_t)number * RING_PAGE_SIZE);
    return written == RING_PAGE_SIZE || blame(writer, strerror(written < 0 ? errno : ENOSPC));
}

static bool store_new_page(RingWriter *writer)
{
    const RecordingPlace *place = &writer->place;
    uint64_t size = (uint64_t)writer->page_count * RING_PAGE_SIZE;
    if (writer->page_count == UINT32_MAX ||
        !vec_reserve(writer->budget, &writer->free_pages, writer->page_count))
        return blame(writer, "there was no memory to write it with");
    if (place->grow && !place->grow(place->context, size, RING_PAGE_SIZE))
        return blame(writer, "the disk quota, TRACYD_DISK_QUOTA_MB, is full");
    return store_page(writer, writer->page_count);
}

/* Sets `*number` to where the page went. */
static bool place_page(RingWriter *writer, uint32_t *number)
{
    if (!writer->free_pages.count && !writer->is_full) {
        writer->is_full = !store_new_page(writer);
        if (!writer->is_full) {
            *number = writer->page_count++;
            return true;
        }
    }
    Log *events = &writer->logs[RING_EVENTS];
    if (!writer->free_pages.count && events->oldest != events->newest) {
        writer->lost_until = MAX(writer->lost_until, events->oldest->reach);
        drop_oldest(writer, events);
    }
    if (!writer->free_pages.count || !store_page(writer, *vec_last(&writer->free_pages)))
        return false;
    *number = writer->free_pages.items[--writer->free_pages.count];
    return true;
}

static bool flush_page(RingWriter *writer, bool is_last)
{
    RingPage *page = &writer->page;
    Segment *segment = writer->segment;
    page->index = (uint32_t)segment->pages.count;
    page->is_last = is_last;
    memset(page->data + page->size, 0, sizeof page->data - page->size);
    page->checksum = ring_page_checksum(page);
    if (!vec_reserve(writer->budget, &segment->pages, 1) ||
        !place_page(writer, &segment->pages.items[segment->pages.count]))
        return false;
    segment->pages.count++;
    page->size = 0;
    return true;
}

static bool compress(RingWriter *writer, const void *data, size_t size, ZSTD_EndDirective mode)
{
    RingPage *page = &writer->page;
    ZSTD_inBuffer in = {data, size};
    for (;;) {
        ZSTD_outBuffer out = {page->data, sizeof page->data, page->size};
        size_t left = ZSTD_compressStream2(writer->compressor, &out, &in, mode);
        page->size = (uint16_t)out.pos;
        if (ZSTD_isError(left))
            return blame(writer, ZSTD_getErrorName(left));
        if (mode == ZSTD_e_end ? left == 0 : in.pos == in.size)
            return true;
        if (out.pos == out.size && !flush_page(writer, false))
            return false;
    }
}

static bool put(void *context, const void *data, size_t size)
{
    RingWriter *writer = context;
    if (!writer->segment) {
        writer->segment = mem_zeroed(writer->budget, 1, sizeof *writer->segment);
        ZSTD_CCtx_reset(writer->compressor, ZSTD_reset_session_only);
        if (!writer->segment || (writer->lead && !compress(writer, writer->lead,
                                                           sizeof *writer->lead, ZSTD_e_continue)))
            return false;
    }
    writer->unpacked += size;
    bool done = compress(writer, data, size, ZSTD_e_continue);
    while (done && writer->segment->pages.count < writer->unpacked / MOST_BYTES_PER_PAGE)
        done = flush_page(writer, false);
    return done;
}

static bool is_readable(RingWriter *writer, const Trace *trace)
{
    return trace_check(trace, &(Error){0}) || blame(writer, "a spill file could not be read");
}

/* Adds a segment with the changes since `before`, if there are any or it `is_needed`. */
static bool add_segment(RingWriter *writer, RingLog which, const Trace *before, const Trace *after,
                        bool is_needed)
{
    Log *log = &writer->logs[which];
    writer->page = (RingPage){.segment = log->next_number, .log = (uint8_t)which};
    writer->segment = NULL;
    size_t new_threads = after->threads.count - (before ? before->threads.count : 0);
    writer->unpacked = which == RING_NAMES ? new_threads * BYTES_PER_THREAD : 0;
    bool done = is_readable(writer, after) &&
                ring_encode(before, after, which, (RingSink){put, writer}, writer->budget);
    if (done && !writer->segment && !is_needed)
        return true;
    done = done && is_readable(writer, after) &&
           put(writer, &(RingStep){RING_END}, sizeof(RingStep)) &&
           compress(writer, NULL, 0, ZSTD_e_end) && flush_page(writer, true);
    Segment *segment = writer->segment;
    log->next_number++;
    if (!done) {
        if (segment)
            free_segment(writer, segment);
        return false;
    }
    segment->reach = writer->reach;
    *(log->newest ? &log->newest->next : &log->oldest) = segment;
    log->newest = segment;
    log->pages += segment->pages.count;
    return true;
}

/* Takes back the segment of names that followed `newest`, when its events could not be written. */
static void take_back_names(RingWriter *writer, Segment *newest)
{
    Log *names = &writer->logs[RING_NAMES];
    if (names->newest == newest)
        return;
    names->pages -= names->newest->pages.count;
    free_segment(writer, names->newest);
    names->newest = newest;
    *(newest ? &newest->next : &names->oldest) = NULL;
}

static bool add_segments(RingWriter *writer, const RingState *state, int64_t earlier_reach)
{
    Log *names = &writer->logs[RING_NAMES];
    Segment *newest_names = names->newest;
    bool afresh =
        writer->needs_all_names || names->pages > 2 * names->oldest->pages.count + SPARE_NAME_PAGES;
    const Process *process = state->snapshot->processes.items;
    RingHead head = {state->kept.from,    state->kept.to,
                     process->first_time, process->last_time,
                     earlier_reach,       afresh ? names->next_number : writer->head.names_from};
    writer->lead = NULL;
    if (!add_segment(writer, RING_NAMES, afresh ? NULL : writer->written, state->snapshot, false))
        return false;
    head.names_end = names->next_number;
    writer->head.earlier_reach = earlier_reach;
    writer->lead = &head;
    bool done = add_segment(writer, RING_EVENTS, writer->written, state->snapshot,
                            memcmp(&head, &writer->head, sizeof head) != 0);
    writer->lead = NULL;
    if (!done) {
        take_back_names(writer, newest_names);
        return false;
    }
    writer->head = head;
    while (afresh && drop_oldest(writer, names))
        continue;
    return true;
}

static int compare_descending(const void *a, const void *b)
{
    return ORDER_OF(*(const uint32_t *)b, *(const uint32_t *)a);
}

/* The lowest pages are used first, so that the end of the file falls free after a busy spell. */
static void shrink(RingWriter *writer)
{
    vec_sort(&writer->free_pages, compare_descending);
    uint32_t *pages = writer->free_pages.items, unused = 0;
    while (unused < writer->free_pages.count && pages[unused] == writer->page_count - 1 - unused)
        unused++;
    /* The quota counts a page again each time that the file regains it, so a few are kept. */
    if (unused <= writer->page_count / 4 + SPARE_NAME_PAGES ||
        ftruncate(writer->fd, (off_t)(writer->page_count - unused) * RING_PAGE_SIZE) != 0)
        return;
    writer->page_count -= unused;
    writer->free_pages.count -= unused;
    memmove(pages, pages + unused, writer->free_pages.count * sizeof *pages);
}

void ring_writer_update(RingWriter *writer, RingState state, bool is_last)
{
    budget_allow_overdraft(writer->budget, is_last);
    int64_t earlier_reach = writer->reach;
    writer->reach = MAX(writer->reach, state.now);
    writer->is_full = false;
    writer->needs_all_names = !add_segments(writer, &state, earlier_reach);
    if (writer->needs_all_names) {
        /* The missing number keeps a reader from joining the segments on either side. */
        writer->logs[RING_EVENTS].next_number++;
        writer->lost_until = writer->reach;
        if (!writer->is_full && !writer->cause[0])
            blame(writer, "there was no memory to write it with");
    }
    trace_release(writer->written);
    writer->written = state.snapshot;

    /* A trigger may yet widen the window to anything that is still in memory. */
    int64_t needed_from = MIN(state.kept.from, state.snapshot->processes.items[0].first_time);
    Log *events = &writer->logs[RING_EVENTS];
    while (!writer->needs_all_names && events->oldest->reach < needed_from &&
           drop_oldest(writer, events))
        continue;
    shrink(writer);

    writer->problem[0] = '\0';
    if (writer->needs_all_names ||
        (writer->lost_until != INT64_MIN && writer->lost_until >= state.kept.from))
        snprintf(writer->problem, sizeof writer->problem,
                 "the recording holds only a part of the window: %s", writer->cause);
}

const char *ring_writer_problem(const RingWriter *writer)
{
    return writer->problem;
}
