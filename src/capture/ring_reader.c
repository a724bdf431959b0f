#include "capture/ring_reader.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/ring_decode.h"

#include <errno.h>
#include <sys/param.h>
#include <zstd.h>

#define DECOMPRESSOR_MEMORY MIB
enum { TRIES = 5, PAGES_PER_REPORT = 256 };

typedef struct {
    uint64_t segment, checksum;
    uint32_t index, place;
    bool is_last;
} FoundPage;

typedef struct {
    uint64_t number;
    const FoundPage *pages;
    size_t page_count;
} FoundSegment;

typedef struct {
    VEC(FoundPage) pages;
    VEC(FoundSegment) segments; /* the whole ones, by number */
} FoundLog;

/* Segments of events that follow each other, and the segments of names that go with the last. */
typedef struct {
    const FoundSegment *events, *names;
    size_t event_count, name_count;
    RingHead head;         /* of the last */
    int64_t earlier_reach; /* of the first */
} Stretch;

typedef struct {
    int fd;
    Budget *budget;
    Progress *progress;
    ZSTD_DCtx *decompressor;
    FoundLog logs[RING_LOGS];
    bool was_overwritten; /* a page changed after it was found */
    uint64_t pages_read, pages_to_read;

    FoundSegment unread; /* the rest of the segment being read */
    ZSTD_inBuffer input;
    RingPage page;
} Reader;

static bool read_page(Reader *reader, uint32_t place)
{
    RingPage *page = &reader->page;
    return read_at(reader->fd, page, sizeof *page, (uint64_t)place * sizeof *page) ==
               sizeof *page &&
           page->checksum == ring_page_checksum(page) && page->log < RING_LOGS &&
           page->size <= sizeof page->data;
}

static bool report_page(Reader *reader, Error *error)
{
    return ++reader->pages_read % PAGES_PER_REPORT ||
           progress_report(reader->progress, MIN(reader->pages_read, reader->pages_to_read),
                           reader->pages_to_read, error);
}

static int compare_pages(const void *left, const void *right)
{
    const FoundPage *a = left, *b = right;
    return a->segment != b->segment ? ORDER_OF(a->segment, b->segment)
                                    : ORDER_OF(a->index, b->index);
}

static bool find_whole_segments(Budget *budget, FoundLog *log)
{
    vec_sort(&log->pages, compare_pages);
    for (size_t first = 0, count; first < log->pages.count; first += count) {
        const FoundPage *pages = &log->pages.items[first];
        bool is_whole = true;
        for (count = 0; first + count < log->pages.count && pages[count].segment == pages->segment;
             count++)
            is_whole &= pages[count].index == count;
        if (is_whole && pages[count - 1].is_last &&
            !vec_push(budget, &log->segments, (FoundSegment){pages->segment, pages, count}))
            return false;
    }
    return true;
}

static bool find_segments(Reader *reader, Error *error)
{
    struct stat status;
    if (fstat(reader->fd, &status) != 0)
        return fail_errno(error, errno, "cannot read the recording");
    uint64_t page_count = MIN((uint64_t)status.st_size / RING_PAGE_SIZE, UINT32_MAX);
    reader->pages_to_read = 2 * page_count;
    const RingPage *page = &reader->page;
    for (uint32_t place = 1; place < page_count; place++) {
        if (!report_page(reader, error))
            return false;
        if (read_page(reader, place) && !vec_push(reader->budget, &reader->logs[page->log].pages,
                                                  (FoundPage){page->segment, page->checksum,
                                                              page->index, place, page->is_last}))
            return fail_memory(error, reader->budget);
    }
    return (find_whole_segments(reader->budget, &reader->logs[RING_EVENTS]) &&
            find_whole_segments(reader->budget, &reader->logs[RING_NAMES])) ||
           fail_memory(error, reader->budget);
}

static bool read_next_page(Reader *reader, Error *error)
{
    if (!reader->unread.page_count)
        return fail(error, ERROR_DAMAGED, "the recording is damaged: a segment ends too soon");
    const FoundPage *found = reader->unread.pages++;
    reader->unread.page_count--;
    if (!read_page(reader, found->place) || reader->page.checksum != found->checksum) {
        reader->was_overwritten = true;
        return fail(error, ERROR_NOT_READY,
                    "the recording is overwritten faster than it can be read; use its live "
                    "instance, or stop that first");
    }
    reader->input = (ZSTD_inBuffer){reader->page.data, reader->page.size};
    return report_page(reader, error);
}

static bool take(void *context, void *data, size_t size, Error *error)
{
    Reader *reader = context;
    for (ZSTD_outBuffer out = {data, size}; out.pos < size;) {
        size_t before = out.pos;
        size_t result = ZSTD_decompressStream(reader->decompressor, &out, &reader->input);
        if (ZSTD_isError(result))
            return fail(error, ERROR_DAMAGED, "the recording is damaged: %s",
                        ZSTD_getErrorName(result));
        if (out.pos == before && reader->input.pos == reader->input.size &&
            !read_next_page(reader, error))
            return false;
    }
    return true;
}

static RingSource open_segment(Reader *reader, const FoundSegment *segment)
{
    ZSTD_DCtx_reset(reader->decompressor, ZSTD_reset_session_only);
    reader->unread = *segment;
    reader->input = (ZSTD_inBuffer){reader->page.data};
    return (RingSource){take, reader};
}

static bool read_head(Reader *reader, const FoundSegment *segment, RingHead *head, Error *error)
{
    open_segment(reader, segment);
    return take(reader, head, sizeof *head, error);
}

static int compare_segments(const void *a, const void *b)
{
    return ORDER_OF(((const FoundSegment *)a)->number, ((const FoundSegment *)b)->number);
}

static bool find_names(const Reader *reader, Stretch *stretch)
{
    const FoundLog *log = &reader->logs[RING_NAMES];
    uint64_t from = stretch->head.names_from, count = stretch->head.names_end - from;
    const FoundSegment *first = log->segments.count
                                    ? bsearch(&(FoundSegment){from}, log->segments.items,
                                              log->segments.count, sizeof *first, compare_segments)
                                    : NULL;
    stretch->names = first;
    stretch->name_count = count;
    return first && count && count <= log->segments.count - (size_t)(first - log->segments.items) &&
           first[count - 1].number == from + count - 1;
}

static bool fills_window(const Stretch *stretch)
{
    return stretch->earlier_reach == INT64_MIN || stretch->earlier_reach < stretch->head.kept_from;
}

/* Reaches back from the segment before `end`, as far as its window needs. */
static Stretch stretch_before(Reader *reader, size_t end)
{
    const FoundSegment *all = reader->logs[RING_EVENTS].segments.items;
    Stretch stretch = {&all[end - 1], .event_count = 1};
    Error unused;
    if (!read_head(reader, stretch.events, &stretch.head, &unused) || !find_names(reader, &stretch))
        return (Stretch){0};
    stretch.earlier_reach = stretch.head.earlier_reach;
    for (RingHead head; !fills_window(&stretch) && stretch.events > all &&
                        stretch.events[-1].number + 1 == stretch.events->number &&
                        read_head(reader, stretch.events - 1, &head, &unused);) {
        stretch.events--;
        stretch.event_count++;
        stretch.earlier_reach = head.earlier_reach;
    }
    return stretch;
}

/* The newest one if it fills its window, as it does unless pages were lost; else the longest. */
static bool choose_stretch(Reader *reader, Stretch *best, Error *error)
{
    *best = (Stretch){0};
    for (size_t end = reader->logs[RING_EVENTS].segments.count; end > 0;) {
        Stretch stretch = stretch_before(reader, end);
        if (!progress_check(reader->progress, error))
            return false;
        bool is_newest = !best->event_count;
        if (stretch.event_count > best->event_count)
            *best = stretch;
        if (stretch.event_count && is_newest && fills_window(&stretch))
            break;
        end -= MAX(stretch.event_count, 1);
    }
    return best->event_count ||
           fail(error, ERROR_DAMAGED,
                "the recording holds no whole part of its window: it is cut or damaged, or there "
                "was no time or room to write any");
}

static Trace *decode(Reader *reader, const Stretch *stretch, RingDecoder *decoder, Error *error)
{
    bool done = true;
    for (size_t i = 0; done && i < stretch->name_count; i++)
        done = ring_decode_things(decoder, open_segment(reader, &stretch->names[i]), error);
    done = done && ring_decoder_add_things(decoder, error);
    for (size_t i = 0; done && i < stretch->name_count; i++)
        done = ring_decode_tables(decoder, RING_NAMES, open_segment(reader, &stretch->names[i]),
                                  error);
    for (size_t i = 0; done && i < stretch->event_count; i++)
        done = read_head(reader, &stretch->events[i], &(RingHead){0}, error) &&
               ring_decode_tables(decoder, RING_EVENTS, (RingSource){take, reader}, error);
    RingHead head = stretch->head;
    if (!fills_window(stretch))
        head.kept_from = MIN(stretch->earlier_reach, TIME_LIMIT - 1) + 1;
    return done ? ring_decoder_finish(decoder, &head, error) : NULL;
}

static void explain_gaps(const Stretch *stretch, Trace *trace)
{
    EndReason reason = trace->processes.items[0].end_reason;
    const char *warning =
        !fills_window(stretch)
            ? "the recording holds only a part of its window: it had no room for the rest, is "
              "damaged, or is still being written"
        : reason == END_NONE ? "the recording is still being written, or was interrupted. This is "
                               "its window as of its last whole segment"
        : reason == END_PROTOCOL_ERROR ? "the stream broke the protocol after these events"
                                       : "";
    text_copy(trace->warning, sizeof trace->warning, warning);
    trace->partial = warning[0];
}

/* A writer overwrites the oldest segments first, so each later try leaves more of them out. */
static Trace *try_loading(Reader *reader, int try, uint64_t allowance, Budget *parent, Error *error)
{
    Stretch stretch;
    if (!find_segments(reader, error) || !choose_stretch(reader, &stretch, error))
        return NULL;
    size_t skipped = MIN(try > 1 ? (size_t)1 << 2 * (try - 1) : 0, stretch.event_count - 1);
    stretch.events += skipped;
    stretch.event_count -= skipped;
    RingHead first;
    reader->was_overwritten = false;
    if (!read_head(reader, stretch.events, &first, error))
        return NULL;
    stretch.earlier_reach = first.earlier_reach;
    RingDecoder *decoder = ring_decoder_new(parent, allowance, error);
    Trace *trace = decoder ? decode(reader, &stretch, decoder, error) : NULL;
    ring_decoder_free(decoder);
    if (trace)
        explain_gaps(&stretch, trace);
    return trace;
}

Trace *ring_load(int fd, uint64_t allowance, Budget *parent, Progress *progress, Error *error)
{
    Trace *trace = NULL;
    bool tries_again = true;
    for (int try = 0; try < TRIES && tries_again; try++) {
        Budget *budget;
        Reader *reader = mem_with_own_budget(parent, sizeof *reader, &budget, error);
        if (!reader)
            return NULL;
        *reader = (Reader){fd, budget, progress, ZSTD_createDCtx()};
        if (reader->decompressor && budget_charge(budget, DECOMPRESSOR_MEMORY)) {
            ZSTD_DCtx_setParameter(reader->decompressor, ZSTD_d_windowLogMax, RING_WINDOW_LOG);
            trace = try_loading(reader, try, allowance, parent, error);
            budget_refund(budget, DECOMPRESSOR_MEMORY);
        } else {
            budget_explain(budget, error);
        }
        tries_again = !trace && reader->was_overwritten;
        ZSTD_freeDCtx(reader->decompressor);
        budget_release(budget);
    }
    return trace;
}
