#include "tracy/file/reader.h"

#include "tracy/file/read.h"

#include <stdio.h>

enum { FREE_CALLSTACKS = 1 << 18 };

static const struct {
    const char *name;
    void (*read)(Reader *reader);
} file_sections[] = {
    {"header", read_header},
    {"CPU topology", read_topology},
    {"crash", read_crash},
    {"frames", read_frames},
    {"sections", read_sections},
    {"strings", read_strings},
    {"source locations", read_sites},
    {"locks", read_locks},
    {"messages", read_messages},
    {"zone texts", read_extras},
    {"zones", read_threads},
    {"GPU zones", read_gpu},
    {"plots", read_plots},
    {"allocations", read_memory},
    {"call stacks", read_callstacks},
    {"app info", read_app_info},
    {"frame images", read_images},
    {"context switches", read_switches},
    {"CPU usage", read_cpus},
    {"symbols", read_symbols},
    {"hardware samples", read_hardware_samples},
    {"source files", read_source_files},
};

bool tracyfile_probe(const uint8_t *head, size_t size)
{
    return input_probe(head, size);
}

static bool attempt(Reader *reader, void (*step)(Reader *reader))
{
    if (setjmp(reader->exit))
        return false;
    step(reader);
    return true;
}

static void read_whole(Reader *reader)
{
    must_index(reader, builder_add_process(reader->builder, (Process){0}));
    for (size_t i = 0; i < COUNT_OF(file_sections); i++) {
        reader->section = file_sections[i].name;
        file_sections[i].read(reader);
    }
    name_threads(reader);

    Trace *trace = reader->builder->trace;
    bool at_end = reader_at_end(reader);
    if (reader->version > TRACYFILE_NEWEST && !at_end)
        reader_damaged(reader, "more data follows the last known section");
    if (reader->version > TRACYFILE_NEWEST)
        snprintf(trace->warning, sizeof trace->warning,
                 "The file is from Tracy %s, and tracyd knows " TRACYFILE_READS
                 ". It parsed exactly to its end with the newest known layout.",
                 tracy_version_text(reader->version).text);
    else if (!at_end)
        snprintf(trace->warning, sizeof trace->warning,
                 "Data after the last section of the file was ignored.");
    split_into_members(reader);
}

/* Makes what was read before the cut stand on its own. */
static void keep_part(Reader *reader)
{
    Trace *trace = reader->builder->trace;
    trace->partial = true;
    snprintf(trace->warning, sizeof trace->warning,
             "Only a part was loaded: %.200s. All that comes later in the file is missing, and "
             "zones whose end is missing count as open.",
             reader->error->message);
    /* Call stacks that were cut off become empty ones. Their number is only the file's word. */
    if (reader->last_callstack > FREE_CALLSTACKS + reader->unpacked / sizeof(Callstack))
        reader_damaged(reader, "it is cut short, and uses call stack %u", reader->last_callstack);
    while (trace->callstacks.count <= reader->last_callstack)
        must_index(reader, builder_add_callstack(reader->builder, 0, NULL, 0));
    name_threads(reader);
}

static bool has_part_worth_keeping(const Reader *reader)
{
    return reader->was_cut && reader->version <= TRACYFILE_NEWEST &&
           trace_count(reader->builder->trace, TABLE_ZONES) > 0;
}

static void explain_damage(const Reader *reader)
{
    char cause[sizeof reader->error->message];
    memcpy(cause, reader->error->message, sizeof cause);
    if (reader->version > TRACYFILE_NEWEST)
        error_set(
            reader->error, ERROR_UNSUPPORTED_VERSION,
            "the capture is too new: it is from Tracy %s, and tracyd reads " TRACYFILE_READS
            ". With the newest known layout, %s. Update tracyd, or record with an older Tracy",
            tracy_version_text(reader->version).text, cause);
    else
        error_set(reader->error, ERROR_DAMAGED,
                  "the capture is damaged: %s. Copy or record it again", cause);
}

static Trace *read_trace(Reader *reader)
{
    if (!attempt(reader, read_whole) &&
        !(has_part_worth_keeping(reader) && attempt(reader, keep_part))) {
        if (reader->error->code == ERROR_DAMAGED)
            explain_damage(reader);
        return NULL;
    }
    Trace *trace = builder_finish(reader->builder);
    if (!trace)
        budget_explain(reader->builder->budget, reader->error);
    return trace;
}

Trace *tracyfile_load(int fd, Budget *parent, Progress *progress, Error *error)
{
    Reader reader = {.progress = progress, .error = error};
    reader.next = reader.end = reader.seam;
    reader.bytes.budget = reader.scratch = budget_new(parent, 0);
    reader.builder = reader.scratch ? builder_new(parent) : NULL;
    if (reader.builder)
        reader.input = input_open(fd, reader.scratch, error);
    else
        budget_explain(parent, error);
    Trace *trace = reader.input ? read_trace(&reader) : NULL;
    input_close(reader.input);
    builder_free(reader.builder);
    budget_release(reader.scratch);
    return trace;
}
