/* What the operating system tells of the whole machine: scheduling, counters and its CPUs. The
 * index of a SystemThread is also its row in TABLE_SYSTEM_THREADS. */
#include "tracy/decode/decode.h"

static void set_system_value(Decoder *decoder, const SystemThread *thread, int column,
                             int64_t value)
{
    store_value(decoder, decoded_table(decoder, TABLE_SYSTEM_THREADS),
                (uint64_t)(thread - decoder->system.items), column, value);
}

static SystemThread *find_system_thread(Decoder *decoder, uint64_t tid)
{
    uint64_t number = value_in(&decoder->system_threads, tid);
    return number ? &decoder->system.items[number - 1] : NULL;
}

/* A thread may be scheduled long before its first event shows that it is the program's. Until then
 * its switches are kept in a table of the decoder's. */
void adopt_system_thread(Decoder *decoder, uint32_t index)
{
    SystemThread *thread =
        find_system_thread(decoder, decoded_trace(decoder)->threads.items[index].tid);
    if (!thread)
        return;
    Table *own = builder_thread_table(decoder->builder, index, TABLE_SWITCHES);
    if (thread->switches) {
        Table empty = *own;
        *own = *thread->switches;
        *thread->switches = empty;
        table_free(thread->switches);
    } else {
        thread->state = THREAD_ASLEEP;
    }
    thread->switches = own;
    thread->is_ours = true;
}

static SystemThread *system_thread(Decoder *decoder, uint64_t tid)
{
    uint64_t *number = slot_in(decoder, &decoder->system_threads, tid);
    if (*number)
        return &decoder->system.items[*number - 1];
    Table *rows = decoded_table(decoder, TABLE_SYSTEM_THREADS);
    COVER(decoder, &decoder->system, rows->end);
    *number =
        1 +
        STORE_ROW(
            decoder, rows, [SYSTEM_TID] = (int64_t)tid, [SYSTEM_PID] = ABSENT,
            [SYSTEM_RUNNING_NS] = ABSENT, [SYSTEM_REGIONS] = ABSENT, [SYSTEM_MIGRATIONS] = ABSENT);
    SystemThread *thread = &decoder->system.items[*number - 1];
    thread->early_wakeup = ABSENT;
    int64_t known = builder_find_thread(decoder->builder, 0, tid);
    if (known >= 0)
        adopt_system_thread(decoder, (uint32_t)known);
    else
        require(decoder, (thread->switches = table_new(decoder->builder->budget, TABLE_SWITCHES)));
    return thread;
}

void drop_system_switches(Decoder *decoder, int64_t ts)
{
    for (size_t i = 0; i < decoder->system.count; i++)
        if (decoder->system.items[i].switches)
            table_drop_before(decoder->system.items[i].switches, ts);
}

static void forget_switches(SystemThread *thread)
{
    if (thread->is_ours)
        return;
    table_free(thread->switches);
    thread->switches = NULL;
}

void forget_system_switches(Decoder *decoder)
{
    for (size_t i = 0; i < decoder->system.count; i++)
        forget_switches(&decoder->system.items[i]);
}

static void set_switch_value(Decoder *decoder, const SystemThread *thread, int column,
                             int64_t value)
{
    if (thread->switches)
        store_value(decoder, thread->switches, thread->switches->end - 1, column, value);
}

static void wake(Decoder *decoder, SystemThread *thread, int64_t ts, uint8_t cpu)
{
    if (thread->switches)
        STORE_ROW(decoder, thread->switches, [SWITCH_WAKEUP] = ts, [SWITCH_START] = ABSENT,
                  [SWITCH_DUR] = ABSENT, [SWITCH_WAKEUP_CPU] = cpu, [SWITCH_REASON] = -1,
                  [SWITCH_STATE] = -1, [SWITCH_FIBER_HOST] = ABSENT);
    thread->state = THREAD_WOKEN;
}

static void switch_out(Decoder *decoder, SystemThread *thread, const Event *event)
{
    int64_t dur = time_between(decoder, thread->started, event->ts);
    thread->state = THREAD_ASLEEP;
    thread->running_ns += dur;
    set_switch_value(decoder, thread, SWITCH_DUR, dur);
    set_switch_value(decoder, thread, SWITCH_REASON, (int8_t)event->fields[17]);
    set_switch_value(decoder, thread, SWITCH_STATE, (int8_t)event->fields[18]);
    set_system_value(decoder, thread, SYSTEM_RUNNING_NS, thread->running_ns);
    set_system_value(decoder, thread, SYSTEM_REGIONS, ++thread->regions);
    set_system_value(decoder, thread, SYSTEM_MIGRATIONS, thread->migrations);
}

static void switch_in(Decoder *decoder, uint32_t tid, int64_t ts, uint8_t cpu)
{
    SystemThread *thread = system_thread(decoder, tid);
    if (!thread->has_run)
        decoder_ask(decoder, QUERY_EXTERNAL_NAME, tid, 0);
    bool woke_early = thread->early_wakeup != ABSENT && thread->early_wakeup <= ts;
    if (thread->state != THREAD_WOKEN)
        wake(decoder, thread, woke_early ? thread->early_wakeup : ts,
             woke_early ? thread->early_wakeup_cpu : cpu);
    set_switch_value(decoder, thread, SWITCH_START, ts);
    set_switch_value(decoder, thread, SWITCH_CPU, cpu);
    if (decoder->protocol < SINCE_WAKEUP_CPUS)
        set_switch_value(decoder, thread, SWITCH_WAKEUP_CPU, cpu);
    thread->migrations += thread->has_run && thread->cpu != cpu;
    thread->state = THREAD_RUNNING;
    thread->has_run = true;
    thread->started = ts;
    thread->cpu = cpu;
    thread->early_wakeup = ABSENT;
}

void on_context_switch(Decoder *decoder, const Event *event)
{
    uint32_t old_tid = wire_u32(event->fields + 8), new_tid = wire_u32(event->fields + 12);
    uint8_t cpu = event->fields[16];
    Table *slices = decoded_table(decoder, TABLE_CPU_SLICES);
    SystemThread *old = old_tid ? find_system_thread(decoder, old_tid) : NULL;
    if (old && old->state == THREAD_RUNNING)
        switch_out(decoder, old, event);
    if (decoder->open_slices[cpu])
        end_row(decoder, slices, decoder->open_slices[cpu] - 1, SLICE_DUR, event->ts);
    decoder->open_slices[cpu] = 0;
    if (!new_tid)
        return;
    switch_in(decoder, new_tid, event->ts, cpu);
    if (decoder->mixes_wait_stacks)
        claim_early_wait_stack(decoder, new_tid, event->ts);
    decoder->open_slices[cpu] =
        1 + STORE_ROW(decoder, slices, [SLICE_TS] = event->ts, [SLICE_DUR] = ABSENT,
                      [SLICE_CPU] = cpu, [SLICE_TID] = new_tid);
}

void on_thread_wakeup(Decoder *decoder, const Event *event)
{
    SystemThread *thread = system_thread(decoder, wire_u32(event->fields + 8));
    uint8_t cpu = decoder->protocol >= SINCE_WAKEUP_CPUS ? event->fields[12] : 0;
    if (thread->state == THREAD_ASLEEP) {
        wake(decoder, thread, event->ts, cpu);
    } else if (thread->state == THREAD_RUNNING) {
        thread->early_wakeup = event->ts;
        thread->early_wakeup_cpu = cpu;
    }
}

void on_tid_to_pid(Decoder *decoder, const Event *event)
{
    SystemThread *thread = system_thread(decoder, wire_u64(event->fields));
    set_system_value(decoder, thread, SYSTEM_PID, wire_i64(event->fields + 8));
    if (wire_u64(event->fields + 8) != decoded_process(decoder)->pid)
        forget_switches(thread);
}

void on_external_name(Decoder *decoder, const Event *event)
{
    SystemThread *thread = find_system_thread(decoder, wire_u64(event->fields));
    if (!thread)
        return;
    bool is_program = event->opcode->type == EVENT_EXTERNAL_NAME;
    StringId *name = is_program ? &thread->program : &thread->name;
    if (!*name)
        *name = store_name(decoder, event->data, event->size);
    set_system_value(decoder, thread, is_program ? SYSTEM_PROGRAM : SYSTEM_NAME, *name);
}

void name_threads_by_system(Decoder *decoder)
{
    Trace *trace = decoded_trace(decoder);
    for (size_t i = 0; i < trace->threads.count; i++) {
        Thread *thread = &trace->threads.items[i];
        const SystemThread *known = find_system_thread(decoder, thread->tid);
        thread->name =
            better_thread_name(trace, thread->tid, thread->name, known ? known->name : 0);
    }
}

void on_hardware_sample(Decoder *decoder, const Event *event)
{
    STORE_ROW(decoder, decoded_table(decoder, TABLE_HARDWARE_SAMPLES), [HARDWARE_TS] = event->ts,
              [HARDWARE_ADDRESS] = wire_i64(event->fields),
              [HARDWARE_KIND] = event->opcode->type - EVENT_HW_CYCLE);
}

void on_cpu_topology(Decoder *decoder, const Event *event)
{
    const uint8_t *end = event->fields + event->opcode->size;
    STORE_ROW(
        decoder,
        decoded_table(decoder, TABLE_CPU_TOPOLOGY), [TOPOLOGY_PACKAGE] = wire_u32(event->fields),
        [TOPOLOGY_DIE] = decoder->protocol >= SINCE_CPU_DIES ? wire_u32(event->fields + 4) : 0,
        [TOPOLOGY_CORE] = wire_u32(end - 8), [TOPOLOGY_THREAD] = wire_u32(end - 4));
}
