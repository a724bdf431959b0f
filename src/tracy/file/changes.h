/* The ways in which a saved file can differ from its trace. Each is counted and reported by name.
 * Constant data only. */
#ifndef TRACY_FILE_CHANGES_H
#define TRACY_FILE_CHANGES_H

#include <stdbool.h>

/* Constant, public name, whether data is lost rather than adapted, and what the count is of. */
#define SAVE_CHANGES(X) \
    X(CHANGE_TIMES_SHIFTED, "times_shifted", false, \
      "nanoseconds were added to or taken from all times, as the format holds 0 to 39 hours") \
    X(CHANGE_TIMES_CLAMPED, "times_clamped", false, \
      "times lay before the file's start or past 39 hours, and were moved to the nearest limit") \
    X(CHANGE_TIME_CUT, "time_cut", true, \
      "nanoseconds past the first 39 hours are left out; save them with a later from_ns") \
    X(CHANGE_PROCESSES_MERGED, "processes_merged", false, \
      "processes are one to Tracy, with names that show which; tracyd loads them apart again") \
    X(CHANGE_THREAD_IDS, "thread_ids_changed", false, "threads got a new id, as theirs was taken") \
    X(CHANGE_THREADS_UNNUMBERED, "threads_unnumbered", true, \
      "threads past 65,535 are not named by their allocations, GPU zones and CPU slices") \
    X(CHANGE_ADDRESSES, "code_addresses_tagged", false, \
      "code addresses carry their process's number in bits 48 to 60") \
    X(CHANGE_SITES_MOVED, "sites_moved", false, \
      "sites past 32,766 of one kind, static or dynamic, are stored as the other kind") \
    X(CHANGE_SITES_FOLDED, "sites_folded", true, \
      "rarely used sites share one site for lack of room; their zones keep the name as their own") \
    X(CHANGE_TEXTS, "texts_dropped", true, "texts past 16,777,215 different ones are a stand-in") \
    X(CHANGE_HEADER_TEXTS, "header_texts_cut", true, "names in the header were cut to 1023 bytes") \
    X(CHANGE_CALLSTACKS, "callstacks_dropped", true, "call stacks past 16,777,215 are left out") \
    X(CHANGE_EMPTY_CALLSTACKS, "empty_callstacks_removed", false, \
      "events had a call stack with no frames, which Tracy cannot show, and now have none") \
    X(CHANGE_SAMPLES, "samples_dropped", true, "samples have no call stack, which Tracy needs") \
    X(CHANGE_SIZES_CLAMPED, "sizes_clamped", true, "allocations were cut to 128 TiB") \
    X(CHANGE_FRAMES_ADDED, "frames_added", false, "start-up frame marks were added for Tracy") \
    X(CHANGE_STARTUP_MARKS, "startup_marks_removed", false, \
      "start-up marks of later processes are hidden from Tracy, where their first frame is 1") \
    X(CHANGE_IMAGES, "frame_images_dropped", true, "images belong to no frame of the main set") \
    X(CHANGE_LOCKS_SPLIT, "locks_split", false, \
      "locks had over 64 threads, and became one lock of the same name for each 64") \
    X(CHANGE_LOCK_IDS, "lock_ids_changed", false, "locks got a new id, as theirs was taken") \
    X(CHANGE_LOCK_WAITS, "lock_waits_added", false, \
      "waits began before the saved range, and are stored with no length") \
    X(CHANGE_LOCK_EVENTS, "lock_events_dropped", true, \
      "lock events have no thread, or end a hold that began before the saved range") \
    X(CHANGE_MESSAGE_THREADS, "messages_rehomed", false, \
      "messages had no thread, and were given to the first") \
    X(CHANGE_CRASHES, "crashes_as_messages", false, \
      "crashes after the first are messages, as the format holds one") \
    X(CHANGE_CPU_SLICES, "cpu_slices_dropped", true, \
      "rows of cpu_slices are left out: the format holds those of one process, on 256 CPUs") \
    X(CHANGE_SECTIONS, "sections_dropped", true, "sections need tracy_version 0.14") \
    X(CHANGE_CATEGORIES, "section_categories_dropped", true, \
      "categories of sections need tracy_version 0.14, which holds 65,536") \
    X(CHANGE_LINKS, "links_dropped", true, "links are left out: the format has no arrows") \
    X(CHANGE_SEVERITIES, "severities_dropped", true, \
      "messages lose their severity or source, which need tracy_version 0.14") \
    X(CHANGE_GPU_NOTES, "gpu_notes_dropped", true, "GPU annotations need tracy_version 0.13") \
    X(CHANGE_GPU_TYPES, "gpu_types_dropped", true, \
      "GPU contexts use an API that this version has no name for") \
    X(CHANGE_WAKEUP_CPUS, "wakeup_cpus_dropped", true, \
      "context switches lose the CPU that woke them, which needs tracy_version 0.12") \
    X(CHANGE_CPU_DIES, "cpu_dies_dropped", true, \
      "CPUs lose their die, which needs tracy_version 0.12") \
    X(CHANGE_GROUP_HINTS, "group_hints_dropped", true, \
      "threads lose their group hint, which needs tracy_version 0.11.1")

#define X(constant, name, is_loss, meaning) constant,
typedef enum { SAVE_CHANGES(X) CHANGE_COUNT } Change;
#undef X

typedef struct {
    const char *name;
    bool is_loss;
    const char *meaning; /* reads on from the count */
} ChangeInfo;

extern const ChangeInfo save_changes[CHANGE_COUNT];

#endif
