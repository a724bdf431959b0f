/* Writes one thread's zones as they arrive, working out nesting, self time and reentrancy, and adds
 * them to the trace's statistics a chunk at a time. The builder owns each ZoneWriter, and its rules
 * on locking and failure apply. zone_run.h has a faster way for ordinary begins and ends.
 *
 * A zone lies inside the one that was innermost when it began, and may outlast it. Self time then
 * goes to the zone that began last: a child's time past its parent's end is taken from the next
 * ancestor that is still open, until another zone begins there. The result depends only on the
 * nesting and the times, so a saved file gives the same. */
#ifndef STORE_ZONE_WRITER_H
#define STORE_ZONE_WRITER_H

#include "base/buffer.h"
#include "store/builder.h"

enum { SITE_CHAINS = 256 };

typedef struct {
    uint64_t row;
    int64_t start;
    int64_t siblings_ns; /* the time of its parent's earlier children */
    uint32_t site;
    uint32_t next_in_chain;
    uint32_t note; /* for the caller's use */
} OpenZone;

/* What has been said about an open zone so far. */
typedef struct {
    size_t depth;
    uint64_t extra_row;
    size_t text_start; /* its text runs from here to the next annotation's */
    bool has_text, text_is_stored;
    size_t stored_size;
} Annotation;

/* What is stored of a zone that has ended but is still among the open ones. */
typedef struct {
    bool has_ended;
    int64_t ts, self;
} Ending;

struct ZoneWriter {
    Builder *builder;
    Table *zones;
    uint32_t process;
    uint64_t tallied; /* the rows before it are in the statistics; the others are in the tail */
    VEC(OpenZone) open;
    int64_t children_ns; /* so far, of the innermost open zone if there is one */
    int64_t reach;       /* the time up to which `children_ns` counts */
    /* The open zones that are not reentrant, chained by site. Links are 1 + the depth. */
    uint32_t chains[SITE_CHAINS];
    VEC(Annotation) annotations;
    Buffer texts;
    VEC(Ending) endings; /* by depth, up to the innermost zone that has ended */
    size_t ended_count;
};

/* The pointer stays valid for the builder's life. NULL on failure. */
ZoneWriter *builder_zone_writer(Builder *builder, size_t thread);

/* `extra` is 0, or names a finished row of TABLE_EXTRAS; such a zone takes no more annotations. */
bool zone_writer_begin(ZoneWriter *writer, int64_t ts, uint32_t site, int64_t extra);
/* Ends the innermost open zone. With none open, that is counted as an oddity. */
bool zone_writer_end(ZoneWriter *writer, int64_t ts);
/* Leaves the innermost open zone, of which there must be one, without ending it. */
bool zone_writer_abandon(ZoneWriter *writer);

/* For zones that end out of order. zone_writer_end_at ends the open zone of any depth, which stays
 * in `open` for the sake of those inside it. zone_writer_leave_ended takes the innermost zones out
 * of `open` for as long as they have ended by `now`. The two functions above must not be called on
 * a zone that has ended. */
bool zone_writer_end_at(ZoneWriter *writer, size_t depth, int64_t ts);
bool zone_writer_leave_ended(ZoneWriter *writer, int64_t now);

static inline bool zone_writer_has_ended(const ZoneWriter *writer, size_t depth)
{
    return depth < writer->endings.count && writer->endings.items[depth].has_ended;
}

/* A zone that is still running, but in which later zones no longer nest. */
typedef struct {
    OpenZone zone;
    bool is_reentrant;
    int64_t children_ns, reach;
} DetachedZone;

/* Takes the innermost zone, which has not ended, out of `open` just before a begin at `now`. */
bool zone_writer_detach(ZoneWriter *writer, int64_t now, DetachedZone *detached);
bool zone_writer_end_detached(ZoneWriter *writer, const DetachedZone *detached, int64_t ts);

/* These annotate the innermost open zone. With none open, that is counted as an oddity. Repeated
 * texts are joined by newlines. `column` is EXTRA_CALLSTACK or EXTRA_COLOR. */
bool zone_writer_add_text(ZoneWriter *writer, const char *text, size_t size);
bool zone_writer_set_name(ZoneWriter *writer, const char *name, size_t size);
bool zone_writer_set(ZoneWriter *writer, int column, int64_t value);
/* The same for the open zone of any depth. One that is not there is counted as an oddity. */
bool zone_writer_add_text_at(ZoneWriter *writer, size_t depth, const char *text, size_t size);
bool zone_writer_set_name_at(ZoneWriter *writer, size_t depth, const char *name, size_t size);
bool zone_writer_set_at(ZoneWriter *writer, size_t depth, int column, int64_t value);

/* Brings the statistics, and the texts of open zones, up to date for readers. It must come before
 * the table of zones is sealed. Until `is_final`, a long text may lack its latest fifth. */
bool zone_writer_publish(ZoneWriter *writer, bool is_final);
void zone_writer_free(ZoneWriter *writer);

#endif
