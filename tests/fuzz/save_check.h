/* What the fuzz targets ask of any trace that their input gives. */
#ifndef FUZZ_SAVE_CHECK_H
#define FUZZ_SAVE_CHECK_H

#include "tracy/file/reader.h"
#include "tracy/file/writer.h"

#include <sys/mman.h>
#include <unistd.h>

/* Saving reads every table, string and index. NULL only if memory was refused. */
static inline Trace *save_and_load(const Trace *trace, SaveOptions options, Budget *budget,
                                   SaveReport *report)
{
    options.compression = (Compression){.lz4 = true, .streams = 1};
    int output = memfd_create("output", 0);
    Error error;
    Trace *again = tracyfile_write(trace, output, &options, budget, NULL, report, &error)
                       ? tracyfile_load(output, budget, NULL, &error)
                       : NULL;
    if (!again && error.code != ERROR_OUT_OF_MEMORY)
        abort();
    close(output);
    return again;
}

static inline void check_that_it_saves(const Trace *trace, Budget *budget)
{
    SaveReport report;
    trace_release(save_and_load(trace, SAVE_DEFAULTS, budget, &report));
}

#endif
