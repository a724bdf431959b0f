/* A thread's samples. A file lists its wait stacks twice: alone, and again among the samples that
 * were taken on a CPU. The store keeps the two kinds apart. */
#include "tracy/file/read.h"

typedef struct {
    int64_t key;
    uint64_t left; /* how many samples with this key are still to be taken for wait stacks */
} WaitKey;

/* What tells the wait stacks among a thread's samples. */
typedef struct {
    VEC(WaitKey) keys; /* in order, once sort_keys has run */
    size_t next;       /* where the next sample's key probably is */
} WaitKeys;

/* A sample is known by its time. Where the system gave it none, its stack has to do. */
static int64_t key_of(int64_t ts, int64_t callstack)
{
    return ts ? ts : INT64_MIN + callstack;
}

static void add_key(Reader *reader, WaitKeys *waits, int64_t key)
{
    must(reader, vec_push(reader->scratch, &waits->keys, (WaitKey){key, 1}));
}

static int compare_keys(const void *a, const void *b)
{
    return ORDER_OF(((const WaitKey *)a)->key, ((const WaitKey *)b)->key);
}

/* Equal keys become one. */
static void sort_keys(WaitKeys *waits)
{
    WaitKey *keys = waits->keys.items;
    size_t ordered = 1, kept = 0;
    while (ordered < waits->keys.count && keys[ordered - 1].key <= keys[ordered].key)
        ordered++;
    if (ordered < waits->keys.count)
        vec_sort(&waits->keys, compare_keys);
    for (size_t i = 0; i < waits->keys.count; i++)
        if (kept && keys[kept - 1].key == keys[i].key)
            keys[kept - 1].left++;
        else
            keys[kept++] = keys[i];
    waits->keys.count = kept;
}

/* Returns whether the sample with that key is a wait stack. */
static bool take_key(WaitKeys *waits, int64_t key)
{
    WaitKey *keys = waits->keys.items;
    size_t count = waits->keys.count, low = waits->next;
    low += low < count && keys[low].key < key;
    if ((low > 0 && keys[low - 1].key >= key) || (low < count && keys[low].key < key)) {
        low = 0;
        for (size_t high = count; low < high;) {
            size_t middle = low + (high - low) / 2;
            if (keys[middle].key < key)
                low = middle + 1;
            else
                high = middle;
        }
    }
    waits->next = low;
    if (low == count || keys[low].key != key || keys[low].left == 0)
        return false;
    keys[low].left--;
    return true;
}

static void read_samples(Reader *reader, Table *samples, WaitKeys *waits)
{
    refuse_second_listing(reader, samples);
    int64_t clock = 0;
    FOR_LIST (reader, left) {
        FileSample sample = READ(reader, FileSample);
        int64_t ts = advance(reader, &clock, sample.delta);
        uint32_t callstack = to_callstack(reader, sample.callstack);
        if (samples->kind == TABLE_SWITCH_SAMPLES)
            add_key(reader, waits, key_of(ts, callstack));
        else if (take_key(waits, key_of(ts, callstack)))
            continue;
        ADD_ROW(reader, samples, [SAMPLE_TS] = ts, [SAMPLE_CALLSTACK] = callstack);
    }
    reader_seal(reader, samples);
}

void read_thread_samples(Reader *reader, uint32_t thread)
{
    WaitKeys waits = {0};
    read_samples(reader, builder_thread_table(reader->builder, thread, TABLE_SWITCH_SAMPLES),
                 &waits);
    sort_keys(&waits);
    read_samples(reader, builder_thread_table(reader->builder, thread, TABLE_SAMPLES), &waits);
    vec_free(&waits.keys);
}

/* A Windows client sends a wait stack as a plain sample, timed at the switch that ends the wait.
 * Tracy's GUI marks those as they arrive, but its capture tool does not. */
void find_unmarked_wait_stacks(Reader *reader, uint32_t thread)
{
    Builder *builder = reader->builder;
    Table *mixed = builder_thread_table(builder, thread, TABLE_SAMPLES);
    if (!table_count(mixed) ||
        !strstr(trace_name(builder->trace, reader_process(reader)->host_info), "OS: Windows"))
        return;
    WaitKeys waits = {0};
    const Table *switches = builder_thread_table(builder, thread, TABLE_SWITCHES);
    for (uint64_t row = 0; row < switches->end; row++)
        if (table_get(switches, row, SWITCH_START) > 0)
            add_key(reader, &waits, table_get(switches, row, SWITCH_START));
    sort_keys(&waits);

    Table *on_cpu = builder_new_table(builder, TABLE_SAMPLES);
    Table *wait_stacks = builder_thread_table(builder, thread, TABLE_SWITCH_SAMPLES);
    must(reader, on_cpu != NULL);
    for (uint64_t row = 0; row < mixed->end; row++) {
        int64_t sample[TABLE_MAX_COLUMNS];
        table_get_row(mixed, row, sample);
        Table *table = take_key(&waits, sample[SAMPLE_TS]) ? wait_stacks : on_cpu;
        must(reader, builder_append(builder, table, sample) >= 0);
    }
    reader_seal(reader, on_cpu);
    reader_seal(reader, wait_stacks);
    Table old = *mixed;
    *mixed = *on_cpu;
    *on_cpu = old;
    table_free(on_cpu);
    vec_free(&waits.keys);
}
