/* The sections up to the first events: the header, frames, and all that names things. */
#include "base/clock.h"
#include "tracy/file/read.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { SITE_NUMBERS = 1 << 16 };

static void read_version(Reader *reader)
{
    FileVersion found = READ(reader, FileVersion);
    if (memcmp(found.magic, (char[]){MAGIC_CONTENT}, sizeof found.magic) != 0)
        reader_damaged(reader, "it names no version, so it is broken or from before Tracy 0.3");
    reader->version = (uint32_t)TRACY_VERSION(found.major, found.minor, found.patch);
    if (reader->version >= TRACYFILE_OLDEST_READ)
        return;
    error_set(reader->error, ERROR_UNSUPPORTED_VERSION,
              "the capture is too old: it is from Tracy %s, and tracyd reads " TRACYFILE_READS
              ". Convert it with the update tool of Tracy 0.9",
              tracy_version_text(reader->version).text);
    longjmp(reader->exit, 1);
}

static StringId read_header_text(Reader *reader)
{
    uint64_t size = READ(reader, uint64_t);
    StringId text = builder_name(reader->builder, read_bytes(reader, size), (size_t)size);
    must(reader, text != 0);
    return text;
}

void read_header(Reader *reader)
{
    read_version(reader);
    Process *process = reader_process(reader);
    process->tracy_version = reader->version;
    if (reader->version < SINCE_NO_DELAY)
        process->delay = READ(reader, int64_t);
    FileHeader header = READ(reader, FileHeader);
    process->resolution = header.resolution;
    process->timer_mul = isfinite(header.timer_mul) ? header.timer_mul : 0;
    /* A GPU's stray timestamp can leave any number here, in a file that is otherwise sound. */
    process->last_time = header.last_time < 0             ? 0
                         : header.last_time >= TIME_LIMIT ? TIME_LIMIT - 1
                                                          : header.last_time;
    process->frame_offset = header.frame_offset;
    process->pid = header.pid;
    process->sampling_period = header.sampling_period;
    process->cpu_architecture = header.cpu_architecture;
    process->cpu_id = header.cpu_id;
    memcpy(process->cpu_manufacturer, header.cpu_manufacturer, sizeof header.cpu_manufacturer);
    process->on_demand = reader->version >= SINCE_ON_DEMAND_FLAG ? READ(reader, uint8_t) != 0
                                                                 : header.frame_offset != 0;
    process->capture_name = read_header_text(reader);
    process->program = read_header_text(reader);
    process->capture_time = READ(reader, uint64_t);
    process->executable_time = READ(reader, uint64_t);
    process->host_info = read_header_text(reader);
    anchor_to_start_time(&process->anchor, process->capture_time);
}

static void read_core(Reader *reader, uint32_t package, uint32_t die)
{
    uint32_t core = READ(reader, uint32_t);
    FOR_LIST (reader, threads) {
        uint32_t thread = READ(reader, uint32_t);
        ADD_ROW(reader, reader_table(reader, TABLE_CPU_TOPOLOGY), [TOPOLOGY_PACKAGE] = package,
                [TOPOLOGY_DIE] = die, [TOPOLOGY_CORE] = core, [TOPOLOGY_THREAD] = thread);
    }
}

void read_topology(Reader *reader)
{
    FOR_LIST (reader, packages) {
        uint32_t package = READ(reader, uint32_t);
        bool has_dies = reader->version >= SINCE_CPU_DIE;
        for (uint64_t dies = has_dies ? READ(reader, uint64_t) : 1; dies > 0; dies--) {
            uint32_t die = has_dies ? READ(reader, uint32_t) : 0;
            FOR_LIST (reader, cores)
                read_core(reader, package, die);
        }
    }
}

void read_crash(Reader *reader)
{
    reader->crash = READ(reader, FileCrash);
}

static void read_frame_set(Reader *reader)
{
    Builder *builder = reader->builder;
    uint64_t name = READ(reader, uint64_t);
    FrameSet set = {.continuous = READ(reader, uint8_t) != 0};
    uint32_t index = must_index(reader, builder_add_frame_set(builder, set));
    must(reader, vec_push(reader->scratch, &reader->frame_set_names, name));
    TableId id = builder->trace->frame_sets.items[index].frames;
    Table *frames = builder_table(builder, id);
    int64_t clock = 0;
    FOR_LIST (reader, left) {
        int64_t start = advance(reader, &clock, READ(reader, int64_t));
        int64_t end = set.continuous ? NEVER : advance(reader, &clock, READ(reader, int64_t));
        int32_t image = READ(reader, int32_t);
        ImageUse use = {id, frames->end, (uint32_t)image};
        must(reader, image < 0 || vec_push(reader->scratch, &reader->image_uses, use));
        ADD_ROW(reader, frames, [FRAME_TS] = start, [FRAME_DUR] = to_duration(reader, start, end));
    }
    reader_seal(reader, frames);

    /* The third mark of an on-demand capture is the moment of connection. */
    Process *process = reader_process(reader);
    if (index == 0 && process->on_demand && frames->end > 2 &&
        table_get(frames, 2, FRAME_TS) <= process->last_time)
        process->first_time = table_get(frames, 2, FRAME_TS);
}

void read_frames(Reader *reader)
{
    FOR_LIST (reader, sets)
        read_frame_set(reader);
}

static void read_section_list(Reader *reader, uint16_t category)
{
    FOR_LIST (reader, left) {
        PendingSection pending = {category, READ(reader, FileSection)};
        must(reader, vec_push(reader->scratch, &reader->sections, pending));
    }
}

void read_sections(Reader *reader)
{
    if (reader->version == SINCE_SECTIONS)
        read_section_list(reader, 0);
    if (reader->version < SINCE_SECTION_CATEGORIES)
        return;
    FOR_LIST (reader, categories)
        read_section_list(reader, READ(reader, uint16_t));
    FOR_LIST (reader, categories) {
        PendingSection pending = {.category = READ(reader, uint16_t)};
        pending.section.text = read_u24(reader);
        must(reader, vec_push(reader->scratch, &reader->categories, pending));
    }
}

/* A key with its top bit set is the number of a display. */
static StringId frame_set_name(Reader *reader, uint64_t key)
{
    if (key >> 63 == 0)
        return to_name(reader, key);
    char text[32];
    int size = snprintf(text, sizeof text, VSYNC_NAME, (unsigned)key);
    StringId name = builder_name(reader->builder, text, (size_t)size);
    must(reader, name != 0);
    return name;
}

static void store_what_waited_for_strings(Reader *reader)
{
    for (size_t i = 0; i < reader->frame_set_names.count; i++)
        if (i > 0 || reader->frame_set_names.items[i])
            reader->builder->trace->frame_sets.items[i].name =
                frame_set_name(reader, reader->frame_set_names.items[i]);
    for (size_t i = 0; i < reader->sections.count; i++) {
        FileSection section = reader->sections.items[i].section;
        ADD_ROW(reader, reader_table(reader, TABLE_SECTIONS), [SECTION_TS] = section.start,
                [SECTION_DUR] = to_duration(reader, section.start, section.end),
                [SECTION_CATEGORY] = reader->sections.items[i].category,
                [SECTION_TEXT] = to_string(reader, section.text));
    }
    for (size_t i = 0; i < reader->categories.count; i++)
        ADD_ROW(reader, reader_table(reader, TABLE_SECTION_CATEGORIES),
                [CATEGORY_ID] = reader->categories.items[i].category,
                [CATEGORY_NAME] = to_string(reader, reader->categories.items[i].section.text));
    if (!reader->crash.tid)
        return;
    reader_process(reader)->end_reason = END_CRASHED;
    reader_process(reader)->crash = (Crash){
        .happened = true,
        .thread = (uint32_t)to_thread(reader, reader->crash.tid),
        .ts = checked_time(reader, reader->crash.time),
        .message = to_name(reader, reader->crash.message),
        .callstack = to_callstack(reader, reader->crash.callstack),
    };
}

/* Few strings are named by address, so only the addresses that are asked for enter the map. */
static uint64_t read_string_address(Reader *reader)
{
    uint64_t address = READ(reader, uint64_t);
    must(reader, map_put(reader->scratch, &reader->strings_by_address, address, 0));
    return address;
}

static void read_name_list(Reader *reader, Map *names)
{
    FOR_LIST (reader, left) {
        uint64_t key = READ(reader, uint64_t);
        must(reader, map_put(reader->scratch, names, key, read_string_address(reader)));
    }
}

typedef struct {
    uint64_t tid, program, name;
} ExternalName;

static void store_external_name(Reader *reader, ExternalName external)
{
    StringId program = (StringId)*map_find(&reader->strings_by_address, external.program);
    StringId name = (StringId)*map_find(&reader->strings_by_address, external.name);
    set_system_thread(reader, external.tid, SYSTEM_PROGRAM, program);
    set_system_thread(reader, external.tid, SYSTEM_NAME, name);
}

void read_strings(Reader *reader)
{
    VEC(uint64_t) addresses = {0};
    FOR_LIST (reader, left) {
        uint64_t address = READ(reader, uint64_t), size = READ(reader, uint64_t);
        StringId id =
            builder_text(reader->builder, read_bytes(reader, size), (size_t)size, INT64_MAX);
        must(reader, id && vec_push(reader->scratch, &reader->strings, id) &&
                         vec_push(reader->scratch, &addresses, address));
    }
    read_name_list(reader, &reader->names);
    read_name_list(reader, &reader->thread_names);
    VEC(ExternalName) externals = {0};
    FOR_LIST (reader, left) {
        ExternalName external = {.tid = READ(reader, uint64_t)};
        external.program = read_string_address(reader);
        external.name = read_string_address(reader);
        must(reader, vec_push(reader->scratch, &externals, external));
    }
    for (size_t i = 0; i < addresses.count; i++) {
        uint64_t *id = map_find(&reader->strings_by_address, addresses.items[i]);
        if (id)
            *id = (uint64_t)reader->strings.items[i];
    }
    for (size_t i = 0; i < externals.count; i++)
        store_external_name(reader, externals.items[i]);
    vec_free(&addresses);
    vec_free(&externals);

    FOR_LIST (reader, left)
        must(reader, vec_push(reader->scratch, &reader->local_tids, READ(reader, uint64_t)));
    FOR_LIST (reader, left)
        must(reader, vec_push(reader->scratch, &reader->external_tids, READ(reader, uint64_t)));
    store_what_waited_for_strings(reader);
}

static void add_site(Reader *reader, uint16_t number, FileSite found, bool is_dynamic)
{
    if (reader->sites[number])
        reader_damaged(reader, "there are more source locations than 16 bits can tell apart");
    Site site = {to_referred(reader, found.name),
                 to_referred(reader, found.function),
                 to_referred(reader, found.file),
                 found.line,
                 found.color,
                 is_dynamic};
    reader->sites[number] = 1 + must_index(reader, builder_add_site(reader->builder, site));
}

void read_sites(Reader *reader)
{
    reader->sites = mem_zeroed(reader->scratch, SITE_NUMBERS, sizeof *reader->sites);
    must(reader, reader->sites != NULL);
    VEC(FileSite) defined = {0};
    Map places = {0};
    FOR_LIST (reader, left) {
        must(reader, map_put(reader->scratch, &places, READ(reader, uint64_t), defined.count));
        must(reader, vec_push(reader->scratch, &defined, READ(reader, FileSite)));
    }
    uint64_t number = 0;
    FOR_LIST (reader, left) {
        const uint64_t *place = map_find(&places, READ(reader, uint64_t));
        FileSite site = place && defined.items ? defined.items[*place] : (FileSite){0};
        if (number++ > 0)
            add_site(reader, (uint16_t)(number - 1), site, false);
    }
    number = 0;
    FOR_LIST (reader, left)
        add_site(reader, (uint16_t)--number, READ(reader, FileSite), true);
    vec_free(&defined);
    map_free(&places);

    /* How many CPU and GPU zones each site has. */
    for (int list = 0; list < 2; list++)
        FOR_LIST (reader, left)
            reader_take(reader, sizeof(int16_t) + sizeof(uint64_t));
}

static StringId system_name(Reader *reader, uint64_t tid)
{
    const uint64_t *number = map_find(&reader->system_threads, tid);
    const Table *table = reader_table(reader, TABLE_SYSTEM_THREADS);
    return number ? table_get(table, *number - 1, SYSTEM_NAME) : 0;
}

static StringId best_thread_name(Reader *reader, uint64_t tid)
{
    const Trace *trace = reader->builder->trace;
    const uint64_t *address = map_find(&reader->thread_names, tid);
    StringId own = address ? (StringId)*map_find(&reader->strings_by_address, *address) : 0;
    return better_thread_name(trace, tid, own, system_name(reader, tid));
}

void name_threads(Reader *reader)
{
    Trace *trace = reader->builder->trace;
    reader_seal(reader, reader_table(reader, TABLE_SYSTEM_THREADS));
    for (size_t i = 0; i < trace->threads.count; i++)
        trace->threads.items[i].name = best_thread_name(reader, trace->threads.items[i].tid);
}
