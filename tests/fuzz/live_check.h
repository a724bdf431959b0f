/* What the fuzz targets of src/live ask of any trace that a stream gives. */
#ifndef FUZZ_LIVE_CHECK_H
#define FUZZ_LIVE_CHECK_H

#include "tracyfile/reader.h"
#include "tracyfile/writer.h"

#include <sys/mman.h>
#include <unistd.h>

/* Saving reads every table, string and index. */
static inline void check_that_it_saves(const Trace *trace, Budget *budget)
{
    SaveOptions options = SAVE_DEFAULTS;
    options.compression = (Compression){.lz4 = true, .streams = 1};
    int output = memfd_create("output", 0);
    Error error;
    SaveReport report;
    Trace *again = tracyfile_write(trace, output, &options, budget, NULL, &report, &error)
                       ? tracyfile_load(output, budget, NULL, &error)
                       : NULL;
    if (!again && error.code != ERROR_OUT_OF_MEMORY)
        abort();
    trace_release(again);
    close(output);
}

#endif
