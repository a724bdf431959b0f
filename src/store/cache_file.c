/* After the header comes a run of pieces, each a 64-bit size and that many bytes, padded to 8: a
 * CacheTrace, the arrays, each block of strings, and each table followed by its chunks. Last is the
 * checksum of all before it. */
#include "store/cache_file.h"

#include "base/file.h"
#include "base/mapping.h"
#include "store/table_write.h"

#include <errno.h>

#define XXH_STATIC_LINKING_ONLY /* for a state on the stack */
#include <xxhash.h>

#define CACHE_MAGIC UINT64_C(0x676d697963617274) /* "tracyimg" */
#define CHECKSUM_STEP (16 * MIB)

enum { CACHE_VERSION = 3, WRITE_STEP = 256 << 10 };

#define CACHE_ARRAYS(X) \
    TRACE_ARRAYS(X) \
    X(SiteStats, running_stats.base.sites) X(uint32_t, running_stats.base.buckets)

typedef struct {
    uint64_t magic;
    uint64_t version, layout, key;
} CacheHeader;

typedef struct {
    uint64_t string_blocks, tables, windowed, partial;
    CounterWraps wraps;
    char warning[sizeof((Trace *)NULL)->warning];
} CacheTrace;

typedef struct {
    uint64_t kind, first, end, sorted, first_chunk, end_chunk;
    int64_t bias[TABLE_MAX_COLUMNS];
} CacheTable;

/* Changes by itself with most changes to the store. Any other needs a new CACHE_VERSION. */
static uint64_t layout_hash(void)
{
#define X(Type, name) sizeof(Type),
    static const uint64_t sizes[] = {CACHE_ARRAYS(X) sizeof(PackedColumn), sizeof(DirectoryEntry),
                                     CHUNK_ROWS, BUCKET_BITS, STRING_OFFSET_BITS};
#undef X
    return XXH3_64bits_withSeed(sizes, sizeof sizes,
                                XXH3_64bits(table_layouts, sizeof table_layouts));
}

static size_t padding_after(uint64_t size)
{
    return (size_t)(-size % 8);
}

typedef struct {
    XXH3_state_t checksum;
    int fd; /* -1 only to measure */
    bool failed;
    uint64_t size;
    Progress *progress;
    Error *error;
    size_t filled;
    char buffer[WRITE_STEP];
} CacheWriter;

static void flush(CacheWriter *writer)
{
    XXH3_64bits_update(&writer->checksum, writer->buffer, writer->filled);
    writer->failed = writer->failed || !progress_check(writer->progress, writer->error) ||
                     !(write_all(writer->fd, writer->buffer, writer->filled) ||
                       fail_errno(writer->error, errno, "the cache file cannot be written"));
    writer->filled = 0;
}

static void put(CacheWriter *writer, const void *data, size_t size)
{
    writer->size += size;
    for (size_t done = 0; done < size && writer->fd >= 0 && !writer->failed;) {
        size_t room = WRITE_STEP - writer->filled, step = size - done < room ? size - done : room;
        memcpy(writer->buffer + writer->filled, (const char *)data + done, step);
        done += step;
        writer->filled += step;
        if (writer->filled == WRITE_STEP)
            flush(writer);
    }
}

/* The first `blank` bytes are written as zeros: that is how a count of references is left out. */
static void put_piece(CacheWriter *writer, const void *data, uint64_t size, size_t blank)
{
    static const char zeros[8];
    put(writer, &size, sizeof size);
    if (size == 0)
        return;
    put(writer, zeros, blank);
    put(writer, (const char *)data + blank, size - blank);
    put(writer, zeros, padding_after(size));
}

static void put_table(CacheWriter *writer, const Table *table)
{
    CacheTable head = {table->kind,   table->first,        table->end,
                       table->sorted, table->chunks.first, table->chunks.end};
    memcpy(head.bias, table->bias, sizeof head.bias);
    put_piece(writer, &head, sizeof head, 0);
    for (uint64_t i = table->chunks.first; i < table->chunks.end && !writer->failed; i++) {
        const DirectoryEntry *entry = directory_at(&table->chunks, i);
        const Chunk *chunk = entry->data;
        put_piece(writer,
                  &(DirectoryEntry){.reach = entry->reach, .to_shallower = entry->to_shallower},
                  sizeof *entry, 0);
        put_piece(writer, chunk, chunk->size, sizeof chunk->references);
    }
}

static void put_trace(CacheWriter *writer, const Trace *trace, uint64_t key)
{
    put(writer, &(CacheHeader){CACHE_MAGIC, CACHE_VERSION, layout_hash(), key},
        sizeof(CacheHeader));
    CacheTrace head = {trace->strings.end, trace->tables.count, trace->windowed, trace->partial,
                       trace->running_stats.base.wraps};
    memcpy(head.warning, trace->warning, sizeof head.warning);
    put_piece(writer, &head, sizeof head, 0);
#define X(Type, name) put_piece(writer, trace->name.items, trace->name.count * sizeof(Type), 0);
    CACHE_ARRAYS(X)
#undef X
    for (size_t i = 0; i < trace->strings.end; i++) {
        const DirectoryEntry *entry = directory_find(&trace->strings, i);
        const StringBlock *block = entry ? entry->data : NULL;
        put_piece(writer, block, block ? sizeof *block + entry->used : 0, sizeof block->references);
    }
    for (size_t i = 0; i < trace->tables.count; i++)
        put_table(writer, trace->tables.items[i]);
}

uint64_t cache_file_size(const Trace *trace)
{
    CacheWriter writer = {.fd = -1};
    put_trace(&writer, trace, 0);
    return writer.size + sizeof(uint64_t);
}

bool cache_file_write(const Trace *trace, uint64_t key, int fd, Progress *progress, Error *error)
{
    if (trace->running_stats.backlog.count)
        return fail(error, ERROR_NOT_READY, "the capture is still growing");
    CacheWriter writer = {.fd = fd, .progress = progress, .error = error};
    XXH3_64bits_reset(&writer.checksum);
    put_trace(&writer, trace, key);
    flush(&writer);
    uint64_t checksum = XXH3_64bits_digest(&writer.checksum);
    put(&writer, &checksum, sizeof checksum);
    flush(&writer);
    return !writer.failed && trace_check(trace, error);
}

typedef struct {
    Trace *trace;
    char *next, *end;
    bool overran;
} CacheReader;

/* NULL for an empty piece, and for one that is not there. */
static void *take_piece(CacheReader *reader, size_t *size)
{
    size_t left = (size_t)(reader->end - reader->next);
    uint64_t stated = 0;
    if (left >= sizeof stated)
        memcpy(&stated, reader->next, sizeof stated);
    reader->overran |= left < sizeof stated || stated > left - sizeof stated;
    *size = reader->overran ? 0 : (size_t)stated;
    if (reader->overran)
        return NULL;
    char *piece = reader->next + sizeof stated;
    reader->next = piece + stated + padding_after(stated);
    return stated ? piece : NULL;
}

static void *take_at_least(CacheReader *reader, size_t least)
{
    size_t size;
    void *piece = take_piece(reader, &size);
    reader->overran |= size < least;
    return reader->overran ? NULL : piece;
}

static bool add_entry(CacheReader *reader, Directory *directory, DirectoryEntry entry)
{
    DirectoryEntry *place = directory_reserve(reader->trace->budget, directory);
    if (!place)
        return false;
    *place = entry;
    directory->end++;
    return true;
}

static bool take_string_block(CacheReader *reader)
{
    size_t size;
    StringBlock *block = take_piece(reader, &size);
    size_t used = size > sizeof *block ? size - sizeof *block : 0;
    return !reader->overran &&
           add_entry(reader, &reader->trace->strings,
                     (DirectoryEntry){block, .used = used, .needed_until = INT64_MAX});
}

static bool take_table(CacheReader *reader)
{
    Trace *trace = reader->trace;
    const CacheTable *head = take_at_least(reader, sizeof *head);
    reader->overran = !head || head->kind >= TABLE_KIND_COUNT;
    Table *table = reader->overran ? NULL : table_new(trace->budget, (TableKind)head->kind);
    if (!table || !vec_push(trace->budget, &trace->tables, table))
        return false;
    table->first = head->first;
    table->end = table->packed_end = head->end;
    table->sorted = head->sorted;
    table->chunks.first = table->chunks.end = head->first_chunk;
    memcpy(table->bias, head->bias, sizeof table->bias);
    while (table->chunks.end < head->end_chunk) {
        const DirectoryEntry *entry = take_at_least(reader, sizeof *entry);
        Chunk *chunk = take_at_least(reader, sizeof *chunk);
        if (!entry || !chunk ||
            !add_entry(reader, &table->chunks,
                       (DirectoryEntry){chunk, .reach = entry->reach,
                                        .to_shallower = entry->to_shallower}))
            return false;
    }
    return true;
}

/* Fails if it overran, or else for want of memory. */
static bool take_trace(CacheReader *reader)
{
    Trace *trace = reader->trace;
    const CacheTrace *head = take_at_least(reader, sizeof *head);
    if (!head)
        return false;
    trace->windowed = head->windowed;
    trace->partial = head->partial;
    trace->running_stats.base.wraps = head->wraps;
    memcpy(trace->warning, head->warning, sizeof trace->warning - 1);
    size_t size;
#define X(Type, name) \
    trace->name.items = take_piece(reader, &size); \
    trace->name.count = size / sizeof(Type);
    CACHE_ARRAYS(X)
#undef X
    bool done = !reader->overran;
    for (uint64_t i = 0; done && i < head->string_blocks; i++)
        done = take_string_block(reader);
    for (uint64_t i = 0; done && i < head->tables; i++)
        done = take_table(reader);
    return done;
}

static bool check_file(const char *data, size_t size, uint64_t key, Progress *progress,
                       Error *error)
{
    const CacheHeader *header = (const void *)data;
    uint64_t stored;
    if (size < sizeof *header + sizeof stored || padding_after(size) ||
        header->magic != CACHE_MAGIC)
        return fail(error, ERROR_DAMAGED, "it is cut short, or no cache file");
    if (header->version != CACHE_VERSION || header->layout != layout_hash())
        return fail(error, ERROR_UNSUPPORTED_VERSION, "it has the layout of another tracyd");
    if (header->key != key)
        return fail(error, ERROR_NOT_FOUND, "the file or tracyd has changed since it was made");

    size -= sizeof stored;
    memcpy(&stored, data + size, sizeof stored);
    XXH3_state_t checksum = {0};
    XXH3_64bits_reset(&checksum);
    for (size_t done = 0; done < size; done += CHECKSUM_STEP) {
        if (!progress_check(progress, error))
            return false;
        XXH3_64bits_update(&checksum, data + done,
                           size - done < CHECKSUM_STEP ? size - done : CHECKSUM_STEP);
    }
    return XXH3_64bits_digest(&checksum) == stored ||
           fail(error, ERROR_DAMAGED, "its checksum does not match");
}

static bool map_into(Trace *trace, const char *path, uint64_t key, Progress *progress, Error *error)
{
    trace->cache_file = mapping_open(path, trace->budget, error);
    if (!trace->cache_file)
        return false;
    /* Nothing writes to a sealed trace, or to chunks and blocks without a count of references. */
    char *data = (char *)mapping_data(trace->cache_file);
    size_t size = mapping_size(trace->cache_file);
    if (!check_file(data, size, key, progress, error))
        return false;
    CacheReader reader = {trace, data + sizeof(CacheHeader), data + size - sizeof(uint64_t)};
    return take_trace(&reader) ||
           (reader.overran ? fail(error, ERROR_DAMAGED, "its pieces do not fit together")
                           : fail_memory(error, trace->budget));
}

Trace *cache_file_map(const char *path, uint64_t key, Budget *parent, Progress *progress,
                      Error *error)
{
    Trace *trace = trace_new(parent);
    if (!trace)
        budget_explain(parent, error);
    else if (map_into(trace, path, key, progress, error))
        return trace;
    trace_release(trace);
    return NULL;
}
