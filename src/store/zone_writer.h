/* Writing one thread's zones: nesting, self time, reentrancy and annotations as they arrive, and
 * statistics a chunk at a time. Part of the builder, which owns each Timeline; its rules on locking
 * and failure apply. zone_run.h has a quicker way for the commonest cases. */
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
    uint32_t note; /* the decoder's own */
} OpenZone;

/* What has been said about an open zone so far. */
typedef struct {
    size_t depth;
    uint64_t extra_row;
    size_t text_start; /* its text runs from here to the next annotation's */
    bool has_text, text_is_stored;
    size_t stored_size;
} Annotation;

struct Timeline {
    Builder *builder;
    Table *zones;
    uint32_t process;
    uint64_t tallied; /* the rows before it are in the statistics; the others are in the tail */
    VEC(OpenZone) open;
    int64_t children_ns; /* so far, of the innermost open zone if there is one */
    /* The open zones that are not reentrant, chained by site. Links are 1 + the depth. */
    uint32_t chains[SITE_CHAINS];
    VEC(Annotation) annotations;
    Buffer texts;
};

/* The pointer stays valid for the builder's life. NULL on failure. */
Timeline *builder_timeline(Builder *builder, size_t thread);

/* `extra` is 0, or names a finished row of TABLE_EXTRAS; such a zone takes no more annotations. */
bool timeline_begin(Timeline *timeline, int64_t ts, uint32_t site, int64_t extra);
/* Ends the innermost open zone. With none open, that is counted as an oddity. */
bool timeline_end(Timeline *timeline, int64_t ts);
/* Leaves the innermost open zone, of which there must be one, without ending it. */
bool timeline_abandon(Timeline *timeline);

/* These annotate the innermost open zone. With none open, that is counted as an oddity. Repeated
 * texts are joined by newlines. `column` is EXTRA_CALLSTACK or EXTRA_COLOR. */
bool timeline_add_text(Timeline *timeline, const char *text, size_t size);
bool timeline_set_name(Timeline *timeline, const char *name, size_t size);
bool timeline_set(Timeline *timeline, int column, int64_t value);

/* Brings the statistics, and the texts of open zones, up to date for readers. It must come before
 * the table of zones is sealed. Until `is_final`, a long text may lack its latest fifth. */
bool timeline_publish(Timeline *timeline, bool is_final);
void timeline_free(Timeline *timeline);

#endif
