/* Writing one thread's zones: nesting, self time, reentrancy and annotations as they arrive, and
 * statistics a chunk at a time. Part of the builder, which owns each ZoneWriter; its rules on
 * locking and failure apply. zone_run.h has a quicker way for the commonest cases. */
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

struct ZoneWriter {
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
ZoneWriter *builder_zone_writer(Builder *builder, size_t thread);

/* `extra` is 0, or names a finished row of TABLE_EXTRAS; such a zone takes no more annotations. */
bool zone_writer_begin(ZoneWriter *writer, int64_t ts, uint32_t site, int64_t extra);
/* Ends the innermost open zone. With none open, that is counted as an oddity. */
bool zone_writer_end(ZoneWriter *writer, int64_t ts);
/* Leaves the innermost open zone, of which there must be one, without ending it. */
bool zone_writer_abandon(ZoneWriter *writer);

/* These annotate the innermost open zone. With none open, that is counted as an oddity. Repeated
 * texts are joined by newlines. `column` is EXTRA_CALLSTACK or EXTRA_COLOR. */
bool zone_writer_add_text(ZoneWriter *writer, const char *text, size_t size);
bool zone_writer_set_name(ZoneWriter *writer, const char *name, size_t size);
bool zone_writer_set(ZoneWriter *writer, int column, int64_t value);

/* Brings the statistics, and the texts of open zones, up to date for readers. It must come before
 * the table of zones is sealed. Until `is_final`, a long text may lack its latest fifth. */
bool zone_writer_publish(ZoneWriter *writer, bool is_final);
void zone_writer_free(ZoneWriter *writer);

#endif
