#include "tracy/file/read.h"

#include <inttypes.h>
#include <stdio.h>

void reader_damaged(Reader *reader, const char *format, ...)
{
    char cause[256];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    error_set(reader->error, ERROR_DAMAGED,
              "%s (section \"%s\", file offset %" PRIu64 ", decompressed offset %" PRIu64 ")",
              cause, reader->section, reader->block_offset,
              reader->unpacked - (uint64_t)(reader->end - reader->next));
    longjmp(reader->exit, 1);
}

void reader_out_of_memory(Reader *reader)
{
    budget_explain(reader->builder->failed ? reader->builder->budget : reader->scratch,
                   reader->error);
    longjmp(reader->exit, 1);
}

/* Refuses a file that takes far more than its size can explain. */
static void check_growth(Reader *reader)
{
    uint64_t size = input_file_size(reader->input);
    uint64_t memory = budget_used(reader->scratch) + budget_used(reader->builder->budget);
    bool unpacks_too_far = reader->unpacked > FREE_ALLOWANCE + size * UNPACKED_PER_BYTE;
    if (!unpacks_too_far && memory <= FREE_ALLOWANCE + size * MEMORY_PER_BYTE)
        return;
    error_set(reader->error, ERROR_TOO_LARGE,
              "it passes the limit against compression bombs: a file may %s at most %d MiB plus %d "
              "times its size, which is %" PRIu64 " bytes. If it is a real capture, compress it "
              "less, as with: tracy-update -4 IN OUT",
              unpacks_too_far ? "decompress to" : "take in memory", FREE_ALLOWANCE >> 20,
              unpacks_too_far ? UNPACKED_PER_BYTE : MEMORY_PER_BYTE, size);
    longjmp(reader->exit, 1);
}

static void next_block(Reader *reader)
{
    const Block *block = input_next(reader->input);
    reader->block_offset = block->offset;
    reader->was_cut = block->status == BLOCK_END || block->status == BLOCK_CUT;
    if (reader->was_cut)
        reader_damaged(reader, "the file is cut short");
    must(reader, block->status != BLOCK_NO_MEMORY);
    if (block->status == BLOCK_UNREADABLE) {
        error_set(reader->error, ERROR_IO,
                  "the file cannot be read at offset %" PRIu64 ". Check the disk that holds it",
                  block->offset);
        longjmp(reader->exit, 1);
    }
    if (block->status == BLOCK_CORRUPT || reader->unpacked % BLOCK_SIZE != 0)
        reader_damaged(reader, "a block does not decompress to its size");
    reader->next = block->data;
    reader->end = block->data + block->size;
    reader->unpacked += block->size;
    check_growth(reader);
    if (!progress_report(reader->progress, block->offset, input_file_size(reader->input),
                         reader->error))
        longjmp(reader->exit, 1);
}

bool reader_at_end(Reader *reader)
{
    return reader->next == reader->end && input_next(reader->input)->status == BLOCK_END;
}

/* Takes what the current block has of `wanted` bytes. */
static const uint8_t *take_some(Reader *reader, uint64_t wanted, size_t *size)
{
    if (reader->next == reader->end)
        next_block(reader);
    size_t left = (size_t)(reader->end - reader->next);
    *size = wanted < left ? (size_t)wanted : left;
    reader->next += *size;
    return reader->next - *size;
}

const void *reader_take_across_blocks(Reader *reader, size_t size)
{
    for (size_t have = 0, got; have < size; have += got) {
        const uint8_t *piece = take_some(reader, size - have, &got);
        memcpy(reader->seam + have, piece, got);
    }
    return reader->seam;
}

const char *read_bytes(Reader *reader, uint64_t size)
{
    if (size <= (size_t)(reader->end - reader->next))
        return reader_take(reader, (size_t)size);
    if (size > BLOB_LIMIT)
        reader_damaged(reader, "a text or block of data claims %" PRIu64 " bytes", size);
    buffer_truncate(&reader->bytes, 0);
    for (size_t got; size > 0; size -= got) {
        const uint8_t *piece = take_some(reader, size, &got);
        buffer_add(&reader->bytes, piece, got);
        must(reader, !reader->bytes.failed);
    }
    return reader->bytes.data;
}

uint32_t read_u24(Reader *reader)
{
    uint32_t value = 0;
    memcpy(&value, reader_take(reader, 3), 3);
    return value;
}

void skip_count(Reader *reader)
{
    reader_take(reader, sizeof(uint64_t));
}

int64_t to_duration(Reader *reader, int64_t start, int64_t end)
{
    if (end < 0)
        return ABSENT;
    if (end >= start)
        return end - start;
    builder_count_oddity(reader->builder, 0, ODDITY_NEGATIVE_DURATION);
    return 0;
}

static StringId string_at(Reader *reader, uint64_t index)
{
    if (index >= reader->strings.count)
        reader_damaged(reader, "string %" PRIu64 " is used, but there are %zu", index,
                       reader->strings.count);
    return reader->strings.items[index];
}

StringId to_string(Reader *reader, uint32_t number)
{
    return number ? string_at(reader, number - 1) : 0;
}

/* A capture that ended before the program answered has keys without a text. */
StringId to_name(Reader *reader, uint64_t key)
{
    const uint64_t *address = map_find(&reader->names, key);
    StringId name = address ? (StringId)*map_find(&reader->strings_by_address, *address) : 0;
    if (!name)
        name = builder_name(reader->builder, UNKNOWN_NAME, strlen(UNKNOWN_NAME));
    must(reader, name != 0);
    return name;
}

StringId to_referred(Reader *reader, FileRef ref)
{
    if (!(ref.flags & REF_IS_SET))
        return 0;
    return ref.flags & REF_IS_INDEX ? string_at(reader, ref.value) : to_name(reader, ref.value);
}

uint32_t to_site(Reader *reader, int16_t site)
{
    uint32_t *number = &reader->sites[(uint16_t)site];
    if (!*number && site != 0 && site != EMPTY_SITE)
        reader_damaged(reader, "source location %d is used, but not defined", site);
    if (!*number)
        *number = 1 + must_index(reader, builder_add_site(reader->builder, (Site){0}));
    return *number - 1;
}

/* Call stacks come after the events that use them, so the check waits until then. */
uint32_t to_callstack(Reader *reader, uint32_t callstack)
{
    if (callstack > reader->last_callstack)
        reader->last_callstack = callstack;
    return callstack;
}

int64_t to_thread(Reader *reader, uint64_t tid)
{
    return tid ? (int64_t)must_index(reader, builder_thread(reader->builder, 0, tid)) : ABSENT;
}

uint64_t to_local_tid(Reader *reader, uint16_t thread)
{
    if (thread >= reader->local_tids.count)
        reader_damaged(reader, "thread %u is used, but not defined", thread);
    return reader->local_tids.items[thread];
}

void refuse_second_listing(Reader *reader, const Table *table)
{
    if (table->end > 0)
        reader_damaged(reader, "a thread is listed twice");
}

void reader_seal(Reader *reader, Table *table)
{
    must(reader, builder_check(reader->builder, table_seal(reader->builder->budget, table)));
}

void set_system_thread(Reader *reader, uint64_t tid, int column, int64_t value)
{
    Table *table = reader_table(reader, TABLE_SYSTEM_THREADS);
    uint64_t *number = map_slot(reader->scratch, &reader->system_threads, tid);
    must(reader, number != NULL);
    if (!*number) {
        ADD_ROW(
            reader, table, [SYSTEM_TID] = (int64_t)tid, [SYSTEM_PID] = ABSENT,
            [SYSTEM_RUNNING_NS] = ABSENT, [SYSTEM_REGIONS] = ABSENT, [SYSTEM_MIGRATIONS] = ABSENT);
        *number = table->end;
    }
    uint64_t row = *number - 1;
    /* A saved group lists a thread once for each member that saw it. As in Tracy, the first holds:
     * the CPU slices are that member's too. */
    uint64_t *is_set = map_slot(reader->scratch, &reader->system_cells,
                                row * TABLE_MAX_COLUMNS + (uint64_t)column);
    must(reader, is_set && (*is_set || builder_set(reader->builder, table, row, column, value)));
    *is_set = true;
}
