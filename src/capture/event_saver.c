#include "capture/event_saver.h"

#include "base/thread.h"

static void save(void *context)
{
    EventSaver *saver = context;
    thread_set_activity("save_on", "");
    /* The event may not come again, so work that can be repeated gives way. */
    budget_set_urgent(true);
    event_files_save(saver->files, saver->snapshot, &saver->burst);
    trace_release(saver->snapshot);
    saver->is_busy = false;
}

void event_saver_start(EventSaver *saver, Trace *snapshot, const Burst *burst)
{
    event_saver_wait(saver);
    saver->snapshot = snapshot;
    saver->burst = *burst;
    saver->is_busy = true;
    Error error;
    saver->has_thread = thread_start(&saver->thread, "save_on", save, saver, &error);
    if (saver->has_thread)
        return;
    saver->is_busy = false;
    trace_release(snapshot);
    event_files_give_up(saver->files, burst, error.message);
}

void event_saver_wait(EventSaver *saver)
{
    if (saver->has_thread)
        pthread_join(saver->thread, NULL);
    saver->has_thread = false;
}
