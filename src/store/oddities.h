/* The ways in which a capture can be odd without being unusable. Each is counted for its process
 * and reported by name. Constant data only. */
#ifndef STORE_ODDITIES_H
#define STORE_ODDITIES_H

/* Constant, public name and meaning. */
#define ODDITIES(X) \
    X(ODDITY_END_WITHOUT_BEGIN, "zone_end_without_begin", "a zone ended that had not begun") \
    X(ODDITY_END_OUT_OF_ORDER, "zone_end_out_of_order", \
      "a zone ended before one that began inside it; both keep their true times") \
    X(ODDITY_END_ON_OTHER_THREAD, "zone_end_on_other_thread", \
      "a zone ended on another thread than it began on") \
    X(ODDITY_NEGATIVE_DURATION, "negative_duration", \
      "something ended before it began, and counts as 0 ns") \
    X(ODDITY_ANNOTATION_WITHOUT_ZONE, "annotation_without_zone", \
      "text, a name or a color came with no zone open") \
    X(ODDITY_FREE_WITHOUT_ALLOCATION, "free_without_allocation", \
      "an address was freed that was not allocated") \
    X(ODDITY_ALLOCATED_TWICE, "allocated_twice", "an address was allocated again without a free") \
    X(ODDITY_UNKNOWN_GPU_CONTEXT, "unknown_gpu_context", \
      "a GPU context was used that was never announced; a placeholder stands for it") \
    X(ODDITY_UNKNOWN_LOCK, "unknown_lock", "a lock was used that was never announced") \
    X(ODDITY_UNMATCHED_EVENT, "unmatched_event", \
      "a frame, fiber, lock or GPU zone ended that had not begun") \
    X(ODDITY_UNUSABLE_VALUE, "unusable_value", \
      "a plot point, GPU time or frame image made no sense, and was skipped") \
    X(ODDITY_UNANSWERED_QUERY, "unanswered_query", \
      "the program went before it sent a name or symbol, which shows as ???") \
    /* Imported traces */ \
    X(ODDITY_OVERLAP_WITHOUT_NESTING, "overlap_without_nesting", \
      "events overlapped without nesting, and were moved to an extra lane of their thread") \
    X(ODDITY_CROSSING_TRIMMED, "crossing_trimmed", \
      "two zones of a thread crossed, and one was ended early so that no time counts twice") \
    X(ODDITY_MALFORMED_EVENT, "malformed_event", \
      "an event was unreadable or had no usable phase, time or value, and was skipped") \
    X(ODDITY_ARGS_TOO_LARGE, "args_too_large", \
      "an event was kept without its args: over 1 MiB, or past 65,535 different on a GPU queue") \
    X(ODDITY_SKIPPED_FLOW, "skipped_flow_event", \
      "an arrow between events lacked its start or end") \
    X(ODDITY_SKIPPED_OBJECT, "skipped_object_event", \
      "object lifetimes and snapshots are not imported") \
    X(ODDITY_SKIPPED_SAMPLE, "skipped_sample_event", \
      "a sample was of an idle thread, or had no known call stack") \
    X(ODDITY_SKIPPED_MEMORY_DUMP, "skipped_memory_dump", "memory dumps are not imported") \
    X(ODDITY_SKIPPED_SYSTEM_TRACE, "skipped_system_trace", \
      "the system trace beside the events is not imported") \
    X(ODDITY_SKIPPED_OTHER, "skipped_other_event", "events of an unknown kind are not imported")

#define X(constant, name, meaning) constant,
typedef enum { ODDITIES(X) ODDITY_COUNT } Oddity;
#undef X

const char *oddity_name(Oddity oddity);
const char *oddity_meaning(Oddity oddity);

#endif
