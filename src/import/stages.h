/* The stages by which import_run moves gathered events into the trace, and what they share.
 * Private to this folder. Each returns false when memory is refused, and frees what it has used. */
#ifndef IMPORT_STAGES_H
#define IMPORT_STAGES_H

#include "import/import.h"

/* Turns edges into slices. */
bool import_pair_edges(Import *import);
/* Ends a slice at an edge, with the texts of both. */
bool import_end_slice(Import *import, Slice *slice, const Edge *end);

bool import_place_slices(Import *import, ImportTrack *track);
bool import_place_gpu_work(Import *import);
bool import_place_links(Import *import);
bool import_place_samples(Import *import);
bool import_place_switches(Import *import);

/* The track's thread in the trace, which is added if need be; or -1. */
int64_t import_thread_of(Import *import, ImportTrack *track);

static inline uint32_t import_index_of(const Import *import, uint32_t process)
{
    return import->processes.items[process].index;
}

static inline Slices *import_slices_of(Import *import, uint32_t track, uint32_t operation)
{
    ImportTrack *found = &import->tracks.items[track];
    return operation ? &found->async_slices : &found->slices;
}

/* Whether the times fit the store. Counts the event if not, and extends the process if so. */
bool import_admit(Import *import, uint32_t process, int64_t ts, int64_t end);

/* As vec_sort, but quick for what is in order already, as most of a file is. */
#define import_sort(vec, compare) \
    import_sort_items((vec)->items, (vec)->count, vec_item_size(vec), compare)
void import_sort_items(void *items, size_t count, size_t size,
                       int (*compare)(const void *, const void *));

#endif
