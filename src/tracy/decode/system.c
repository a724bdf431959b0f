#include "tracy/decode/system.h"

static void set_system_value(Machine *machine, const SystemThread *thread, int column,
                             int64_t value)
{
    Core *core = machine->core;
    store_value(core, decoded_table(core, TABLE_SYSTEM_THREADS),
                (uint64_t)(thread - machine->threads.items), column, value);
}

static SystemThread *find_system_thread(Machine *machine, uint64_t tid)
{
    uint64_t number = value_in(&machine->by_tid, tid);
    return number ? &machine->threads.items[number - 1] : NULL;
}

/* A thread may be scheduled long before its first event shows that it is the program's. Until then
 * its switches are kept in a table of the decoder's. */
void adopt_system_thread(Machine *machine, uint32_t index)
{
    Core *core = machine->core;
    SystemThread *thread =
        find_system_thread(machine, decoded_trace(core)->threads.items[index].tid);
    if (!thread)
        return;
    Table *own = builder_thread_table(core->builder, index, TABLE_SWITCHES);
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

void disown_system_thread(Machine *machine, uint32_t index)
{
    SystemThread *thread =
        find_system_thread(machine, decoded_trace(machine->core)->threads.items[index].tid);
    if (thread && thread->is_ours) {
        thread->switches = NULL;
        thread->is_ours = false;
    }
}

static SystemThread *system_thread(Machine *machine, uint64_t tid)
{
    Core *core = machine->core;
    uint64_t *number = slot_in(core, &machine->by_tid, tid);
    if (*number)
        return &machine->threads.items[*number - 1];
    Table *rows = decoded_table(core, TABLE_SYSTEM_THREADS);
    COVER(core, &machine->threads, rows->end);
    *number =
        1 +
        STORE_ROW(
            core, rows, [SYSTEM_TID] = (int64_t)tid, [SYSTEM_PID] = ABSENT,
            [SYSTEM_RUNNING_NS] = ABSENT, [SYSTEM_REGIONS] = ABSENT, [SYSTEM_MIGRATIONS] = ABSENT);
    SystemThread *thread = &machine->threads.items[*number - 1];
    thread->early_wakeup = ABSENT;
    int64_t known = builder_find_thread(core->builder, 0, tid);
    if (known >= 0)
        adopt_system_thread(machine, (uint32_t)known);
    else
        require(core, (thread->switches = builder_new_table(core->builder, TABLE_SWITCHES)));
    return thread;
}

void drop_system_switches(Machine *machine, int64_t ts)
{
    for (size_t i = 0; i < machine->threads.count; i++)
        if (machine->threads.items[i].switches)
            table_drop_before(machine->threads.items[i].switches, ts);
}

static void forget_switches(SystemThread *thread)
{
    if (thread->is_ours)
        return;
    table_free(thread->switches);
    thread->switches = NULL;
}

void forget_system_switches(Machine *machine)
{
    for (size_t i = 0; i < machine->threads.count; i++)
        forget_switches(&machine->threads.items[i]);
}

static void set_switch_value(Machine *machine, const SystemThread *thread, int column,
                             int64_t value)
{
    if (thread->switches)
        store_value(machine->core, thread->switches, thread->switches->end - 1, column, value);
}

static void wake(Machine *machine, SystemThread *thread, int64_t ts, uint8_t cpu)
{
    if (thread->switches)
        STORE_ROW(machine->core, thread->switches, [SWITCH_WAKEUP] = ts, [SWITCH_START] = ABSENT,
                  [SWITCH_DUR] = ABSENT, [SWITCH_WAKEUP_CPU] = cpu, [SWITCH_REASON] = -1,
                  [SWITCH_STATE] = -1, [SWITCH_FIBER_HOST] = ABSENT);
    thread->state = THREAD_WOKEN;
}

static void switch_out(Machine *machine, SystemThread *thread, const Event *event)
{
    const WireContextSwitch *fields = event->fields;
    int64_t dur = time_between(machine->core, thread->started, event->ts);
    thread->state = THREAD_ASLEEP;
    thread->running_ns += dur;
    set_switch_value(machine, thread, SWITCH_DUR, dur);
    set_switch_value(machine, thread, SWITCH_REASON, fields->reason);
    set_switch_value(machine, thread, SWITCH_STATE, fields->state);
    set_system_value(machine, thread, SYSTEM_RUNNING_NS, thread->running_ns);
    set_system_value(machine, thread, SYSTEM_REGIONS, ++thread->regions);
    set_system_value(machine, thread, SYSTEM_MIGRATIONS, thread->migrations);
}

static void switch_in(Machine *machine, uint32_t tid, int64_t ts, uint8_t cpu)
{
    SystemThread *thread = system_thread(machine, tid);
    if (!thread->has_run)
        queries_ask(machine->queries, QUERY_EXTERNAL_NAME, tid, 0);
    bool woke_early = thread->early_wakeup != ABSENT && thread->early_wakeup <= ts;
    if (thread->state != THREAD_WOKEN)
        wake(machine, thread, woke_early ? thread->early_wakeup : ts,
             woke_early ? thread->early_wakeup_cpu : cpu);
    set_switch_value(machine, thread, SWITCH_START, ts);
    set_switch_value(machine, thread, SWITCH_CPU, cpu);
    if (machine->core->protocol < SINCE_WAKEUP_CPUS)
        set_switch_value(machine, thread, SWITCH_WAKEUP_CPU, cpu);
    thread->migrations += thread->has_run && thread->cpu != cpu;
    thread->state = THREAD_RUNNING;
    thread->has_run = true;
    thread->started = ts;
    thread->cpu = cpu;
    thread->early_wakeup = ABSENT;
}

void on_context_switch(Machine *machine, const Event *event)
{
    Core *core = machine->core;
    const WireContextSwitch *fields = event->fields;
    uint32_t old_tid = fields->old_tid, new_tid = fields->new_tid;
    uint8_t cpu = fields->cpu;
    Table *slices = decoded_table(core, TABLE_CPU_SLICES);
    SystemThread *old = old_tid ? find_system_thread(machine, old_tid) : NULL;
    if (old && old->state == THREAD_RUNNING)
        switch_out(machine, old, event);
    if (machine->open_slices[cpu])
        end_row(core, slices, machine->open_slices[cpu] - 1, SLICE_DUR, event->ts);
    machine->open_slices[cpu] = 0;
    if (!new_tid)
        return;
    switch_in(machine, new_tid, event->ts, cpu);
    machine->open_slices[cpu] =
        1 + STORE_ROW(core, slices, [SLICE_TS] = event->ts, [SLICE_DUR] = ABSENT, [SLICE_CPU] = cpu,
                      [SLICE_TID] = new_tid);
}

void on_thread_wakeup(Machine *machine, const Event *event)
{
    const WireWakeup *fields = event->fields;
    SystemThread *thread = system_thread(machine, fields->tid);
    uint8_t cpu = machine->core->protocol >= SINCE_WAKEUP_CPUS ? fields->cpu : 0;
    if (thread->state == THREAD_ASLEEP) {
        wake(machine, thread, event->ts, cpu);
    } else if (thread->state == THREAD_RUNNING) {
        thread->early_wakeup = event->ts;
        thread->early_wakeup_cpu = cpu;
    }
}

void on_tid_to_pid(Machine *machine, const Event *event)
{
    const WireTidToPid *fields = event->fields;
    SystemThread *thread = system_thread(machine, fields->tid);
    set_system_value(machine, thread, SYSTEM_PID, (int64_t)fields->pid);
    if (fields->pid != decoded_process(machine->core)->pid)
        forget_switches(thread);
}

void on_external_name(Machine *machine, const Event *event)
{
    SystemThread *thread = find_system_thread(machine, key_of(event));
    if (!thread)
        return;
    bool is_program = event->opcode->type == EVENT_EXTERNAL_NAME;
    StringId *name = is_program ? &thread->program : &thread->name;
    if (!*name)
        *name = store_name(machine->core, event->data, event->size);
    set_system_value(machine, thread, is_program ? SYSTEM_PROGRAM : SYSTEM_NAME, *name);
}

void name_threads_by_system(Machine *machine)
{
    Trace *trace = decoded_trace(machine->core);
    for (size_t i = 0; i < trace->threads.count; i++) {
        Thread *thread = &trace->threads.items[i];
        const SystemThread *known = find_system_thread(machine, thread->tid);
        thread->name =
            better_thread_name(trace, thread->tid, thread->name, known ? known->name : 0);
    }
}

void on_hardware_sample(Core *core, const Event *event)
{
    const WireHardwareSample *fields = event->fields;
    STORE_ROW(core, decoded_table(core, TABLE_HARDWARE_SAMPLES), [HARDWARE_TS] = event->ts,
              [HARDWARE_ADDRESS] = (int64_t)fields->address,
              [HARDWARE_KIND] = event->opcode->type - EVENT_HW_CYCLE);
}

void on_cpu_topology(Core *core, const Event *event)
{
    const WireOldTopology *old = event->fields;
    WireTopology cpu = core->protocol >= SINCE_CPU_DIES
                           ? *(const WireTopology *)event->fields
                           : (WireTopology){old->package, 0, old->core, old->thread};
    STORE_ROW(core, decoded_table(core, TABLE_CPU_TOPOLOGY), [TOPOLOGY_PACKAGE] = cpu.package,
              [TOPOLOGY_DIE] = cpu.die, [TOPOLOGY_CORE] = cpu.core, [TOPOLOGY_THREAD] = cpu.thread);
}
