/* What the parts of the writer share: a cursor over the decompressed file, and functions that turn
 * the store's numbers into the file's. Private to this folder, and used by one thread.
 *
 * The file lists strings before the records that use them, and a list's length before its items. So
 * each section's function runs twice. The first run, the rehearsal, writes nothing and collects
 * both. As in the reader, a function that fails does not return but jumps to `exit`, and all memory
 * belongs to a budget, which frees it. */
#ifndef TRACY_FILE_WRITE_H
#define TRACY_FILE_WRITE_H

#include "base/buffer.h"
#include "store/string_set.h"
#include "tracy/file/format.h"
#include "tracy/file/writer.h"

#include <setjmp.h>

#define LATEST_TIME ((INT64_C(1) << 47) - 1)
enum { LARGEST_U24 = (1 << 24) - 1 };

typedef struct {
    const char *text;
    size_t size;
} Text;

typedef struct {
    uint64_t key, address;
} Name;

/* A hash table of the strings. Its entries are half the size of a Map's, because with millions of
 * strings cache misses decide the speed of a save. */
typedef struct {
    uint32_t hash, number;
} StringPlace;

typedef struct {
    StringPlace *places;
    size_t capacity;
} StringIndex;

/* Sections are rehearsed in rounds: see writer.c. These are the strings that one round uses. */
typedef struct {
    StringSet set;
    uint32_t *numbers; /* by rank */
} UsedStrings;

typedef struct {
    uint64_t first, end;
} Rows;

/* A row to be written, and its place in the file: by group, then order, then table and row. */
typedef struct {
    uint64_t group;
    int64_t order;
    uint32_t owner; /* usually the process; a section may put another index here */
    uint64_t row;
} Entry;

typedef VEC(Entry) Entries;

typedef VEC(uint64_t) KeyList;

/* In order of time: rows of `table` if that has them all in order, else places in `entries`. */
typedef struct {
    Rows rows;
    const Table *table;
    Entries entries;  /* `order` is the time */
    uint64_t crashes; /* that are written as messages */
    KeyList *keys;    /* for each thread, of those written so far */
} Messages;

/* The zones to write of one thread or GPU track. */
typedef struct {
    Rows rows;
    uint64_t roots;
} Tree;

typedef struct {
    Tree *trees;
    uint64_t zones, parents;
    uint64_t *site_uses;
    VEC(uint32_t) carries; /* see write_nesting.c */
} Forest;

typedef struct {
    uint8_t *next, *end;
    Output *output;
    bool rehearsing;
    uint64_t expected_bytes;
    jmp_buf exit;
    Progress *progress;
    Error *error;
    Budget *scratch;

    const Trace *trace;
    SaveOptions options; /* with the version and the range settled */
    SaveReport report;
    bool is_group;
    Process process; /* the one that the file shows, on the file's clock */
    int64_t latest;  /* of the times written */
    Entries images;  /* in the order of their frames */

    VEC(uint64_t) list_counts;
    size_t next_list;
    VEC(Text) strings;
    size_t addressed_strings; /* only so many at the start can be referred to by address */
    StringIndex string_index;
    UsedStrings *used_strings; /* of the current section's round */
    VEC(Name) names;
    Buffer label;
    bool spans_hosts;
    Buffer *member_lines; /* made in the rehearsal */
    Map namesakes;        /* a hash of program and pid to how many processes have them */

    uint64_t *tids;   /* for each thread */
    Map changed_tids; /* a hash of process and tid to its new id */
    VEC(uint64_t) external_tids;
    Map external_places;

    Forest cpu, gpu;
    Entries tracks;        /* of the GPU, grouped by context: the order of its trees */
    int16_t *site_numbers; /* for each site */
    VEC(FileSite) static_sites, dynamic_sites;
    int16_t shared_site; /* that of the sites without room, else 0 */
    uint32_t extras_used;
    Messages messages;
    Entries hardware_samples;
} Writer;

/* Jumps to `exit` if the save should stop. */
void writer_poll(Writer *writer);
_Noreturn void writer_out_of_memory(Writer *writer);
void *writer_zeroed(Writer *writer, size_t count, size_t size);
/* Hands over the current block, and starts the next. */
void writer_flush(Writer *writer);

static inline void need(Writer *writer, bool allocated)
{
    if (!allocated)
        writer_out_of_memory(writer);
}

static inline void count_change(Writer *writer, Change change, uint64_t count)
{
    if (!writer->rehearsing)
        writer->report.changes[change] += count;
}

void put_across_blocks(Writer *writer, const void *data, size_t size);

static inline void put(Writer *writer, const void *data, size_t size)
{
    uint8_t *place = writer->next;
    if ((size_t)(writer->end - place) <= size) {
        put_across_blocks(writer, data, size);
        return;
    }
    memcpy(place, data, size);
    writer->next = place + size;
}

/* Writes a number or a record, given as its initializer. */
#define PUT(writer, Type, ...) put(writer, &(Type){__VA_ARGS__}, sizeof(Type))

void put_u24(Writer *writer, uint32_t value);
/* A 32-bit size and the bytes of a blob. */
void put_blob(Writer *writer, StringId blob);

/* Writes a count that is not known yet: the rehearsal adds to it, by the number returned. */
size_t put_count(Writer *writer);

static inline void add_to_count(Writer *writer, size_t count, uint64_t items)
{
    if (writer->rehearsing)
        writer->list_counts.items[count] += items;
}

/* Each gives the file's form of a value in the store. */
static inline int64_t file_time(Writer *writer, int64_t time)
{
    time += writer->report.time_shift;
    if ((uint64_t)time > LATEST_TIME) {
        count_change(writer, CHANGE_TIMES_CLAMPED, 1);
        time = time < 0 ? 0 : LATEST_TIME;
    }
    if (time > writer->latest)
        writer->latest = time;
    return time;
}

static inline int64_t file_end(Writer *writer, int64_t start, int64_t duration)
{
    return duration == ABSENT ? NEVER : file_time(writer, start + duration);
}

/* Moves a list's clock on to a time of the file's, and returns by how much. */
static inline int64_t delta_to(int64_t *clock, int64_t time)
{
    int64_t delta = time - *clock;
    *clock = time;
    return delta;
}

Text stored_text(const Writer *writer, StringId id); /* `text` is NULL for none */
Text plain_text(const char *text);
/* In a group, the text after the name of its process. It lasts until the next one. */
Text writer_labelled(Writer *writer, uint32_t process, const char *text);

/* 1 + the place in the list of strings; 0 for none. In sections of the first round it serves as the
 * string's address too. */
uint64_t file_string_number(Writer *writer, Text text);
/* The same for the trace's strings. The rehearsal only notes them and gets 0; at the end of its
 * round, number_used_strings puts them on the list. */
void file_string_numbers(Writer *writer, const StringId *ids, size_t count, uint32_t *numbers);
void number_used_strings(Writer *writer);
uint32_t string_within_limit(Writer *writer, uint64_t number);
uint32_t file_text(Writer *writer, Text text);
uint32_t file_string(Writer *writer, StringId id);
uint32_t file_string_or_unknown(Writer *writer, StringId id);
FileRef file_ref_to(uint64_t number);
FileRef file_ref(Writer *writer, Text text);
/* A key for a name. Things of one kind that need different keys pass different numbers. */
uint64_t file_name(Writer *writer, Text text, uint64_t number);

/* 0 if the file cannot refer to it: Tracy reads a stack's first entry without checking for one. */
static inline uint32_t file_sample_stack(const Writer *writer, int64_t callstack)
{
    bool is_usable = callstack <= LARGEST_U24 && writer->trace->callstacks.items[callstack].count;
    return is_usable ? (uint32_t)callstack : 0;
}

/* The same for any other event, which is saved without its stack. */
static inline uint32_t file_callstack(Writer *writer, int64_t callstack)
{
    if (callstack && !writer->trace->callstacks.items[callstack].count)
        count_change(writer, CHANGE_EMPTY_CALLSTACKS, 1);
    return file_sample_stack(writer, callstack);
}

static inline uint16_t file_thread(int64_t thread)
{
    return thread == ABSENT || thread >= UINT16_MAX ? 0 : (uint16_t)(thread + 1);
}

uint64_t file_tid(const Writer *writer, uint32_t process, uint64_t tid);
int16_t file_site(const Writer *writer, int64_t site);

bool in_saved_range(const Writer *writer, int64_t ts);
/* Of a table that is in order of time, or must stay in its order. */
Rows rows_in_range(const Writer *writer, const Table *table);

/* Takes those of the rows, of which there are some, that lie in the first one's chunk. */
Span take_span(Rows *rows);

/* A walk over the rows of a table that lie in the saved range, in order of time, `count` at once:
 *
 *     for (walk_start(&walk, writer, table); walk_next(&walk);) */
typedef struct {
    const Table *table;
    Entries order; /* only for a table that is not sorted */
    Rows left;     /* rows of the table, or else places in `order` */
    size_t count;
    int64_t columns[TABLE_MAX_COLUMNS][CHUNK_ROWS];
} Walk;

void walk_start(Walk *walk, Writer *writer, const Table *table); /* `table` may be NULL */
bool walk_next(Walk *walk);

void add_entry(Writer *writer, Entries *entries, Entry entry);
void sort_entries(Writer *writer, Entries *entries);
/* Where the group of the entry at `first` ends. */
size_t group_end(const Entries *entries, size_t first);

/* Preparations, in this order. */
void plan_labels(Writer *writer);
/* A member line (see anchor.h) for each process of a group. */
Buffer *format_members(Writer *writer);
/* `ns` is where the file's time 0 lies on the process's own clock. */
void move_anchor(Process *process, int64_t ns);
/* The set that becomes the file's own default one; or NULL. */
const FrameSet *main_frame_set(const Trace *trace);
void plan_threads(Writer *writer);
void plan_nesting(Writer *writer);
void plan_sites(Writer *writer);

/* The next span of a tree, with the depth and the number of children of each zone. Trees are gone
 * through in order. The rehearsal gets no children. */
typedef struct {
    Span span;
    int64_t depths[CHUNK_ROWS];
    uint32_t children[CHUNK_ROWS];
} Nesting;

bool nesting_next(Writer *writer, Forest *forest, const Table *zones, Rows *rows, Nesting *nesting);

/* The sections, by the file that holds them. */
void write_header(Writer *writer);
void write_topology(Writer *writer);
void write_crash(Writer *writer);
void write_strings(Writer *writer);
void write_app_info(Writer *writer);

void write_sites(Writer *writer);

void write_frames(Writer *writer);
void write_sections(Writer *writer);
void write_images(Writer *writer);

void write_extras(Writer *writer);
void write_threads(Writer *writer);
void write_gpu(Writer *writer);

void write_locks(Writer *writer);

void write_messages(Writer *writer);
void write_thread_messages(Writer *writer, size_t thread);

void write_plots(Writer *writer);
void write_memory(Writer *writer);

void write_callstacks(Writer *writer);
void write_switches(Writer *writer);
void write_cpus(Writer *writer);
void write_symbols(Writer *writer);
void write_hardware_samples(Writer *writer);
void write_source_files(Writer *writer);

/* The process whose crash the file holds as one, or NULL. */
const Process *first_crashed(const Writer *writer);

/* A walk over every row of one table of each process, whatever its time:
 *
 *     for (Sweep sweep = {writer->trace, kind}; sweep_next(&sweep);) */
typedef struct {
    const Trace *trace;
    TableKind kind;
    uint32_t process;
    uint64_t row, next;
    int64_t values[TABLE_MAX_COLUMNS];
} Sweep;

bool sweep_next(Sweep *sweep);

#endif
