/* What the parts of the reader share: a cursor over the decompressed file, and functions that check
 * the file's numbers and turn them into the store's. Private to this folder, and used by one
 * thread.
 *
 * A function that meets bad input or a refused allocation does not return: it jumps to `exit`. So
 * a record is stored whole or not at all, and all memory belongs to a budget, which frees it.
 * A count in the file may lie, so lists grow only as their items arrive. */
#ifndef TRACY_FILE_READ_H
#define TRACY_FILE_READ_H

#include "base/buffer.h"
#include "base/hot.h"
#include "base/progress.h"
#include "store/builder.h"
#include "tracy/file/format.h"
#include "tracy/file/input.h"

#include <setjmp.h>

enum { LARGEST_RECORD = 64 };

typedef struct {
    uint16_t category;
    FileSection section;
} PendingSection;

typedef struct {
    TableId frames;
    uint64_t row;
    uint32_t image;
} ImageUse;

typedef struct {
    uint64_t row, siblings_left;
} OpenList;

typedef struct {
    VEC(uint64_t) keys; /* for each row */
    size_t steps;       /* taken in searching them */
    Map rows;           /* a key to its row; empty until it is needed */
} MessageKeys;

typedef struct {
    const uint8_t *next, *end;
    uint8_t seam[LARGEST_RECORD]; /* a record that lies across two blocks */
    Input *input;
    uint64_t block_offset; /* in the file */
    uint64_t unpacked;     /* up to `end` */
    const char *section;
    uint32_t version;
    bool was_cut;
    jmp_buf exit;
    Progress *progress;
    Error *error;

    Builder *builder;
    Budget *scratch; /* for all below */
    Buffer bytes;
    VEC(OpenList) lists;

    /* What comes before the strings that it names. */
    FileCrash crash;
    VEC(uint64_t) frame_set_names;
    VEC(PendingSection) sections, categories;
    VEC(ImageUse) image_uses;

    VEC(StringId) strings;
    Map strings_by_address;  /* the writer's address to a StringId, or to 0 */
    Map names, thread_names; /* a key or tid to such an address */
    Map system_threads;      /* a tid to 1 + its row */
    Map system_cells;        /* those of that table which have been set */
    VEC(uint64_t) local_tids, external_tids;
    uint32_t *sites; /* for each 16-bit site, 1 + its index */
    MessageKeys messages;
    Map locations; /* an address to 1 + its index */
    uint64_t extra_count;
    uint32_t last_callstack; /* the greatest that was referred to */

    VEC(struct SavedMember) members; /* of a file that was merged from several processes */
    Map lanes;                       /* the hash of one to its member */
    Map own_tids;                    /* a tid that the merge changed to what it was */
} Reader;

_Noreturn void reader_damaged(Reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void reader_out_of_memory(Reader *reader);
bool reader_at_end(Reader *reader);
const void *reader_take_across_blocks(Reader *reader, size_t size);

/* The next bytes, up to LARGEST_RECORD of them. They last until the next read. */
static inline const void *reader_take(Reader *reader, size_t size)
{
    const uint8_t *bytes = reader->next;
    if (RARELY((size_t)(reader->end - bytes) < size))
        return reader_take_across_blocks(reader, size);
    reader->next = bytes + size;
    return bytes;
}

/* A number or record, by value: the one at `bytes`, and the next one. */
#define PEEK(bytes, Type) (((const struct PACKED { Type value; } *)(bytes))->value)
#define READ(reader, Type) PEEK(reader_take(reader, sizeof(Type)), Type)

/* Runs the statement that follows once for each item of a counted list. */
#define FOR_LIST(reader, left) \
    for (uint64_t left = READ(reader, uint64_t); left > 0; left--) /* NOLINT(*-parentheses) */

/* Any number of bytes, which last until the next read. */
const char *read_bytes(Reader *reader, uint64_t size);
uint32_t read_u24(Reader *reader);
/* Passes over a count that the reader has no need of. */
void skip_count(Reader *reader);

static inline void must(Reader *reader, bool allocated)
{
    if (!allocated)
        reader_out_of_memory(reader);
}

/* Passes on what a builder_add function returned. */
static inline uint32_t must_index(Reader *reader, int64_t index)
{
    must(reader, index >= 0);
    return (uint32_t)index;
}

#define ADD_ROW(reader, table, ...) \
    must(reader, builder_add_row((reader)->builder, table, __VA_ARGS__) >= 0)

static inline int64_t checked_time(Reader *reader, int64_t time)
{
    if (time <= -TIME_LIMIT || time >= TIME_LIMIT)
        reader_damaged(reader, "a time is out of range");
    return time;
}

/* Moves a list's clock on. */
static inline int64_t advance(Reader *reader, int64_t *clock, int64_t delta)
{
    *clock = checked_time(reader, *clock + delta);
    return *clock;
}

static inline Process *reader_process(Reader *reader)
{
    return reader->builder->trace->processes.items;
}

static inline Table *reader_table(Reader *reader, TableKind kind)
{
    return builder_process_table(reader->builder, 0, kind);
}

/* Each gives the store's form of a value in the file. */
int64_t to_duration(Reader *reader, int64_t start, int64_t end);
StringId to_string(Reader *reader, uint32_t number);
StringId to_name(Reader *reader, uint64_t key);
StringId to_referred(Reader *reader, FileRef ref);
uint32_t to_site(Reader *reader, int16_t site);
uint32_t to_callstack(Reader *reader, uint32_t callstack);
int64_t to_thread(Reader *reader, uint64_t tid); /* ABSENT for 0 */
uint64_t to_local_tid(Reader *reader, uint16_t thread);

/* A thread's table is filled once. Adding to it time and again would pack it anew each time. */
void refuse_second_listing(Reader *reader, const Table *table);
/* Frees the room that a table has for more rows. */
void reader_seal(Reader *reader, Table *table);
void set_system_thread(Reader *reader, uint64_t tid, int column, int64_t value);

/* The sections, by the file that holds them. */
void read_header(Reader *reader);
void read_topology(Reader *reader);
void read_crash(Reader *reader);
void read_frames(Reader *reader);
void read_sections(Reader *reader);
void read_strings(Reader *reader);
void read_sites(Reader *reader);
void name_threads(Reader *reader);

void read_messages(Reader *reader);
void read_thread_messages(Reader *reader, uint32_t thread);
void forget_message_keys(Reader *reader);

void read_thread_samples(Reader *reader, uint32_t thread);
/* Once the thread's context switches have been read. */
void find_unmarked_wait_stacks(Reader *reader, uint32_t thread);

void read_extras(Reader *reader);
void read_threads(Reader *reader);
void read_gpu(Reader *reader);

void read_locks(Reader *reader);
void read_plots(Reader *reader);
void read_memory(Reader *reader);
void read_app_info(Reader *reader);
void read_images(Reader *reader);

/* Returns whether the text is a member line. */
bool read_member_line(Reader *reader, const char *text);
/* The last step, once the whole file has been read. */
void split_into_members(Reader *reader);

void read_callstacks(Reader *reader);
void read_switches(Reader *reader);
void read_cpus(Reader *reader);
void read_symbols(Reader *reader);
void read_hardware_samples(Reader *reader);
void read_source_files(Reader *reader);

#endif
