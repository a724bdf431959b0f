/* What each CPU ran at any time, in any program. Read-only on the trace. A CpuIndex lives in the
 * scope's budget and never changes. */
#ifndef ANALYSIS_WAITS_CPUS_H
#define ANALYSIS_WAITS_CPUS_H

#include "analysis/scope.h"

enum { CPU_LIMIT = 256 }; /* Tracy sends a CPU's number in one byte */

/* A thread of the machine, which need not be one of the trace. */
typedef struct {
    int64_t tid;    /* ABSENT for nobody */
    int64_t thread; /* its index in Trace.threads, or ABSENT */
} SystemThreadId;

#define NO_SYSTEM_THREAD ((SystemThreadId){ABSENT, ABSENT})

typedef struct {
    SystemThreadId who;
    int64_t ts, end; /* INT64_MAX if it never ended */
} CpuSlice;

typedef struct {
    const Trace *trace;
    struct Machine **machines; /* by process: the machine as it saw it; NULL without slices */
} CpuIndex;

/* Reads every slice once, and keeps a few bytes for each chunk and CPU. */
bool cpu_index_open(const Scope *scope, CpuIndex *index);

/* What a CPU of the process's machine ran at `ts`; nobody if it was idle or nothing tells. In a
 * group, the threads of other members on that machine are found too. */
CpuSlice cpu_slice_at(const CpuIndex *index, size_t process, int64_t cpu, int64_t ts);

/* Whether a thread is on the machine of a process that has slices. */
bool cpu_index_sees(const CpuIndex *index, size_t process, size_t thread);
/* Whether it is only a parent process's copy of a thread that the trace also holds in its own. */
bool cpu_index_is_guest(const CpuIndex *index, size_t thread);

/* What the system told of a thread. Texts are NULL and `pid` ABSENT where it did not. */
typedef struct {
    int64_t pid;
    const char *program, *name;
} SystemThreadInfo;

SystemThreadInfo system_thread_info(const CpuIndex *index, size_t process, int64_t tid);

#endif
