/* Work that goes on after its call has returned. Each task has a thread; its result is kept for an
 * hour, or until its memory is needed. Thread-safe. */
#ifndef SERVICE_TASKS_H
#define SERVICE_TASKS_H

#include "base/progress.h"
#include "base/vec.h"

enum { TASK_ID_SIZE = 24 };

typedef struct Tasks Tasks;

typedef enum { TASK_RUNNING, TASK_COMPLETED, TASK_FAILED, TASK_CANCELLED } TaskState;

/* Runs once, and frees `context`. Returns its result as text in `budget`, or NULL. */
typedef char *TaskWork(void *context, Progress *progress, Budget *budget, Error *error);

Tasks *tasks_new(Budget *budget);
/* Cancels them, but gives those that write files a few seconds, counted from now. */
void tasks_wind_down(Tasks *tasks);
void tasks_finish(Tasks *tasks); /* winds them down and waits */
void tasks_free(Tasks *tasks);   /* after that; accepts NULL */

/* `name` is a literal. On failure `context` stays the caller's. */
bool tasks_start(Tasks *tasks, const char *name, bool writes_file, TaskWork *work, void *context,
                 char id[TASK_ID_SIZE], Error *error);

typedef struct {
    char id[TASK_ID_SIZE];
    const char *name;
    TaskState state;
    double progress, elapsed_s;
} TaskInfo;

/* Waits until `deadline` for the task to end. A completed task's result is copied into `budget`,
 * and a failed one's error into `failure`. */
bool tasks_poll(Tasks *tasks, const char *id, int64_t deadline, Budget *budget, TaskInfo *info,
                char **result, Error *failure, Error *error);
/* Returns without waiting for the task to end. An unknown id is ignored. */
void tasks_cancel(Tasks *tasks, const char *id);

enum { MAX_TASKS = 256 };
size_t tasks_list(Tasks *tasks, TaskInfo infos[MAX_TASKS]);
size_t tasks_running(Tasks *tasks);
void tasks_expire(Tasks *tasks, int64_t now);
/* Frees one large result: the oldest that a caller has seen, else the oldest. False if none. */
bool tasks_drop_result(Tasks *tasks);

const char *task_state_name(TaskState state);

#endif
