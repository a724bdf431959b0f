/* What the operating system tells of the whole machine: scheduling, hardware counters and its CPUs.
 * The rules of core.h apply. */
#ifndef TRACY_DECODE_SYSTEM_H
#define TRACY_DECODE_SYSTEM_H

#include "tracy/decode/queries.h"

enum { CPU_IDS = 256 };

/* Any thread on the machine. Its index is also its row in TABLE_SYSTEM_THREADS. */
typedef struct {
    Table *switches; /* NULL once it is known to be another process's */
    bool is_ours, has_run;
    StringId program, name;
    enum { THREAD_ASLEEP, THREAD_WOKEN, THREAD_RUNNING } state;
    int64_t started, running_ns, regions, migrations;
    int64_t early_wakeup; /* one that came while it still ran; or ABSENT */
    uint8_t cpu, early_wakeup_cpu;
} SystemThread;

typedef struct {
    Core *core;
    Queries *queries;
    VEC(SystemThread) threads;
    Map by_tid;
    uint64_t open_slices[CPU_IDS]; /* 1 + a row of TABLE_CPU_SLICES */
} Machine;

/* Gives a thread that is new to the trace the switches that it has had so far. */
void adopt_system_thread(Machine *machine, uint32_t index);
/* Undoes that for a thread that the trace has retired. */
void disown_system_thread(Machine *machine, uint32_t index);
/* These two are about the switches of threads that are not in the trace. */
void drop_system_switches(Machine *machine, int64_t ts);
void forget_system_switches(Machine *machine);
/* At the end, names the threads that the program left unnamed. */
void name_threads_by_system(Machine *machine);

void on_context_switch(Machine *machine, const Event *event);
void on_thread_wakeup(Machine *machine, const Event *event);
void on_tid_to_pid(Machine *machine, const Event *event);
void on_external_name(Machine *machine, const Event *event);
void on_hardware_sample(Core *core, const Event *event);
void on_cpu_topology(Core *core, const Event *event);

#endif
