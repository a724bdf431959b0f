/* Sinks that write rows as lines of text: CSV and JSON Lines. A sink belongs to one thread, and
 * its memory is left in its budget. */
#ifndef EXPORT_TEXT_SINK_H
#define EXPORT_TEXT_SINK_H

#include "base/file.h"
#include "base/row_sink.h"

typedef struct {
    RowSink sink;
    Json lines;             /* what is not yet written; CSV writes numbers as JSON does */
    const AtomicFile *file; /* if NULL, all stays in `lines` */
    const Column *columns;
    size_t column_count;
    uint64_t defused_texts;
    uint64_t written, handed_to_disk;
} TextSink;

/* Text comes out as valid UTF-8, quoted where it must be. Text that a spreadsheet would take for a
 * formula gets a leading apostrophe, and is counted. Empty text is "", to tell it from null. */
TextSink csv_sink(Budget *budget, const AtomicFile *file);
TextSink json_lines_sink(Budget *budget, const AtomicFile *file);

#endif
