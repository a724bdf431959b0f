/* The ways in which a capture can be odd without being unusable. Each is counted for its process
 * and reported by name. Constant data only. */
#ifndef TRACE_ODDITIES_H
#define TRACE_ODDITIES_H

/* Constant, public name and meaning. */
#define ODDITIES(X) \
    X(ODDITY_END_WITHOUT_BEGIN, "zone_end_without_begin", "a zone ended that had not begun") \
    X(ODDITY_NEGATIVE_DURATION, "negative_duration", \
      "something ended before it began, and counts as 0 ns") \
    X(ODDITY_ANNOTATION_WITHOUT_ZONE, "annotation_without_zone", \
      "text, a name or a color came with no zone open") \
    X(ODDITY_FREE_WITHOUT_ALLOCATION, "free_without_allocation", \
      "an address was freed that was not allocated") \
    X(ODDITY_ALLOCATED_TWICE, "allocated_twice", "an address was allocated again without a free") \
    X(ODDITY_UNKNOWN_GPU_CONTEXT, "unknown_gpu_context", \
      "a GPU context was used that was never announced; a placeholder stands for it") \
    /* Imported traces */ \
    X(ODDITY_OVERLAP_WITHOUT_NESTING, "overlap_without_nesting", \
      "events overlapped without nesting, and were moved to an extra lane of their thread")

#define X(constant, name, meaning) constant,
typedef enum { ODDITIES(X) ODDITY_COUNT } Oddity;
#undef X

const char *oddity_name(Oddity oddity);
const char *oddity_meaning(Oddity oddity);

#endif
