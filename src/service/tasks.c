#include "service/tasks.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAX_RUNNING = 32 };
#define RESULT_LIFETIME (3600 * NS_PER_S)
#define LEAST_WORTH_DROPPING (MIB / 16)
#define TIME_TO_FINISH_FILES (5 * NS_PER_S)

typedef struct {
    Tasks *tasks;
    Budget *budget;        /* holds this struct; a poll takes a reference */
    Budget *result_budget; /* under the lock; NULL once the result was dropped for its memory */
    bool was_collected;    /* under the lock: a caller has seen the result */
    TaskWork *work;
    void *context;
    bool writes_file;
    Progress progress;
    int64_t started, ended;
    TaskInfo info; /* its state is under the lock; the rest of the task is fixed once it ends */
    char *result;
    Error error;
} Task;

struct Tasks {
    Budget *budget;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t one_ended;
    Task *all[MAX_TASKS]; /* oldest first */
    size_t count;
    atomic_size_t running;
    uint64_t next_id;
    int64_t closing_time;
};

Tasks *tasks_new(Budget *budget)
{
    Tasks *tasks = calloc(1, sizeof *tasks);
    if (!tasks)
        return NULL;
    tasks->budget = budget;
    /* An id from before a restart must not name another task. */
    tasks->next_id = (uint64_t)(clock_wall() / NS_PER_MS);
    pthread_mutex_init(&tasks->lock, NULL);
    pthread_cond_init(&tasks->one_ended, NULL);
    return tasks;
}

static void free_task(Task *task)
{
    budget_release(task->result_budget);
    budget_release(task->budget);
}

/* Forgets up to `most` of the tasks that ended before `ts`, oldest first. */
static void forget(Tasks *tasks, int64_t ts, size_t most)
{
    size_t kept = 0;
    for (size_t i = 0; i < tasks->count; i++) {
        Task *task = tasks->all[i];
        if (i - kept < most && task->info.state != TASK_RUNNING && task->ended < ts)
            free_task(task);
        else
            tasks->all[kept++] = task;
    }
    tasks->count = kept;
}

void tasks_expire(Tasks *tasks, int64_t now)
{
    pthread_mutex_lock(&tasks->lock);
    forget(tasks, now - RESULT_LIFETIME, SIZE_MAX);
    pthread_mutex_unlock(&tasks->lock);
}

bool tasks_drop_result(Tasks *tasks)
{
    pthread_mutex_lock(&tasks->lock);
    Task *chosen = NULL;
    for (size_t i = 0; i < tasks->count; i++) {
        Task *task = tasks->all[i];
        if (task->info.state == TASK_COMPLETED && task->result_budget &&
            budget_used(task->result_budget) >= LEAST_WORTH_DROPPING &&
            (!chosen || (task->was_collected && !chosen->was_collected)))
            chosen = task;
    }
    if (chosen) {
        budget_release(chosen->result_budget);
        chosen->result_budget = NULL;
    }
    pthread_mutex_unlock(&tasks->lock);
    return chosen != NULL;
}

void tasks_wind_down(Tasks *tasks)
{
    pthread_mutex_lock(&tasks->lock);
    if (!tasks->closing_time)
        tasks->closing_time = clock_now() + TIME_TO_FINISH_FILES;
    for (size_t i = 0; i < tasks->count; i++)
        if (!tasks->all[i]->writes_file)
            progress_cancel(&tasks->all[i]->progress);
    pthread_mutex_unlock(&tasks->lock);
}

void tasks_finish(Tasks *tasks)
{
    tasks_wind_down(tasks);
    pthread_mutex_lock(&tasks->lock);
    while (tasks->running && clock_wait(&tasks->one_ended, &tasks->lock, tasks->closing_time)) {
    }
    for (size_t i = 0; i < tasks->count; i++)
        if (tasks->all[i]->info.state == TASK_RUNNING) {
            log_line("cancelled %s, %s, which did not finish in time", tasks->all[i]->info.id,
                     tasks->all[i]->info.name);
            progress_cancel(&tasks->all[i]->progress);
        }
    while (tasks->running)
        pthread_cond_wait(&tasks->one_ended, &tasks->lock);
    forget(tasks, INT64_MAX, SIZE_MAX);
    pthread_mutex_unlock(&tasks->lock);
}

void tasks_free(Tasks *tasks)
{
    if (!tasks)
        return;
    pthread_cond_destroy(&tasks->one_ended);
    pthread_mutex_destroy(&tasks->lock);
    free(tasks);
}

static void run(void *context)
{
    Task *task = context;
    Tasks *tasks = task->tasks;
    char *result = task->work(task->context, &task->progress, task->result_budget, &task->error);

    pthread_mutex_lock(&tasks->lock);
    task->result = result;
    task->ended = clock_now();
    task->info.state = result                                ? TASK_COMPLETED
                       : task->error.code == ERROR_CANCELLED ? TASK_CANCELLED
                                                             : TASK_FAILED;
    tasks->running--;
    pthread_cond_broadcast(&tasks->one_ended);
    pthread_mutex_unlock(&tasks->lock);
}

static bool launch(Tasks *tasks, Task *task, Error *error)
{
    if (tasks->running == MAX_RUNNING)
        return fail(error, ERROR_AT_CAPACITY,
                    "%d tasks are running already; wait for one, or cancel it with the task tool",
                    MAX_RUNNING);
    snprintf(task->info.id, TASK_ID_SIZE, "task-%" PRIx64, tasks->next_id++);
    pthread_t thread;
    if (!thread_start(&thread, "task", run, task, error))
        return false;
    pthread_detach(thread);
    if (tasks->count == MAX_TASKS)
        forget(tasks, INT64_MAX, 1);
    tasks->all[tasks->count++] = task;
    tasks->running++;
    return true;
}

bool tasks_start(Tasks *tasks, const char *name, bool writes_file, TaskWork *work, void *context,
                 char id[TASK_ID_SIZE], Error *error)
{
    Budget *budget;
    Task *task = mem_with_own_budget(tasks->budget, sizeof *task, &budget, error);
    if (!task)
        return false;
    *task = (Task){tasks,
                   budget,
                   budget_new(budget, 0),
                   .work = work,
                   .context = context,
                   .writes_file = writes_file,
                   .started = clock_now(),
                   .info.name = name};
    pthread_mutex_lock(&tasks->lock);
    bool started = task->result_budget ? launch(tasks, task, error) : fail_memory(error, NULL);
    memcpy(id, task->info.id, TASK_ID_SIZE);
    pthread_mutex_unlock(&tasks->lock);
    if (!started)
        free_task(task);
    return started;
}

static Task *find(Tasks *tasks, const char *id)
{
    for (size_t i = 0; i < tasks->count; i++)
        if (strcmp(tasks->all[i]->info.id, id) == 0)
            return tasks->all[i];
    return NULL;
}

static TaskInfo describe(const Task *task)
{
    TaskInfo info = task->info;
    info.progress = info.state == TASK_COMPLETED ? 1 : task->progress.fraction;
    info.elapsed_s =
        ns_to_seconds((info.state == TASK_RUNNING ? clock_now() : task->ended) - task->started);
    return info;
}

bool tasks_poll(Tasks *tasks, const char *id, int64_t deadline, Budget *budget, TaskInfo *info,
                char **result, Error *failure, Error *error)
{
    pthread_mutex_lock(&tasks->lock);
    Task *task = find(tasks, id);
    Budget *result_budget = NULL;
    if (task) {
        budget_retain(task->budget);
        while (task->info.state == TASK_RUNNING &&
               clock_wait(&tasks->one_ended, &tasks->lock, deadline)) {
        }
        *info = describe(task);
        task->was_collected = info->state == TASK_COMPLETED;
        if (task->was_collected && task->result_budget)
            result_budget = budget_retain(task->result_budget);
    }
    pthread_mutex_unlock(&tasks->lock);
    if (!task)
        return fail(error, ERROR_NOT_FOUND,
                    "there is no task \"%.100s\". Results are kept for an hour; action=list shows "
                    "them",
                    id);

    *result = result_budget ? mem_string(budget, task->result) : NULL;
    if (info->state == TASK_FAILED)
        *failure = task->error;
    budget_release(result_budget);
    budget_release(task->budget);
    if (info->state == TASK_COMPLETED && !result_budget)
        return fail(error, ERROR_EVICTED,
                    "the task completed, but its result was dropped when the server reached "
                    "TRACYD_MEMORY_LIMIT_MB. Call %s again",
                    info->name);
    return *result || info->state != TASK_COMPLETED || fail_memory(error, budget);
}

void tasks_cancel(Tasks *tasks, const char *id)
{
    pthread_mutex_lock(&tasks->lock);
    Task *task = find(tasks, id);
    if (task)
        progress_cancel(&task->progress);
    pthread_mutex_unlock(&tasks->lock);
}

size_t tasks_list(Tasks *tasks, TaskInfo infos[MAX_TASKS])
{
    pthread_mutex_lock(&tasks->lock);
    size_t count = tasks->count;
    for (size_t i = 0; i < count; i++)
        infos[i] = describe(tasks->all[i]);
    pthread_mutex_unlock(&tasks->lock);
    return count;
}

size_t tasks_running(Tasks *tasks)
{
    return tasks->running;
}

const char *task_state_name(TaskState state)
{
    static const char *const names[] = {"running", "completed", "failed", "cancelled"};
    return names[state];
}
