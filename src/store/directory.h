/* A numbered list of a table's chunks, or of a trace's blocks of strings, that is cheap to share.
 *
 * The entries lie in pages, which are shared by counting references. Sharing a directory touches
 * each page and no entry. A page is copied before it changes if anyone else holds it, so each
 * holder's directory changes only by that holder's own calls. One thread may change a directory;
 * any number may read one that nobody changes. */
#ifndef STORE_DIRECTORY_H
#define STORE_DIRECTORY_H

#include "base/vec.h"
#include "store/segment.h"

#include <stdatomic.h>

enum { PAGE_ENTRIES = 256 };

/* An entry holds a reference to its data. Without a segment, the data begins with its own count of
 * references, an atomic_uint, which is 0 in a mapped cache file. */
typedef struct {
    void *data; /* NULL in an empty entry */
    Segment *segment;
    union {
        struct {           /* of a chunk */
            int64_t reach; /* the greatest value in column 0 up to and including this chunk */
            /* Where rows nest: how many chunks back the nearest with a shallower row is, or 0. */
            uint64_t to_shallower;
        };
        struct { /* of a block of strings */
            size_t used;
            int64_t needed_until; /* the time of the latest event that uses it */
        };
    };
} DirectoryEntry;

typedef struct {
    atomic_uint references;
    uint32_t capacity;
    DirectoryEntry entries[];
} DirectoryPage;

/* A zeroed directory is empty. An empty one may start at any number: set `first` and `end`. */
typedef struct {
    VEC(DirectoryPage *) pages; /* from that of `first` on; NULL for one with only empty entries */
    uint64_t first, end;
} Directory;

static inline DirectoryPage **directory_page(const Directory *directory, uint64_t number)
{
    return &directory->pages.items[number / PAGE_ENTRIES - directory->first / PAGE_ENTRIES];
}

/* For an entry that is known not to be empty. */
static inline const DirectoryEntry *directory_at(const Directory *directory, uint64_t number)
{
    return &(*directory_page(directory, number))->entries[number % PAGE_ENTRIES];
}

/* For any number from `first` to before `end`. NULL if the entry is empty. */
static inline const DirectoryEntry *directory_find(const Directory *directory, uint64_t number)
{
    const DirectoryPage *page = *directory_page(directory, number);
    size_t index = number % PAGE_ENTRIES;
    return page && index < page->capacity && page->entries[index].data ? &page->entries[index]
                                                                       : NULL;
}

/* Gives an entry data of `size` bytes, as segments_alloc does, and sets its count of references.
 * The entry must be empty. Returns the data, or NULL when out of memory. */
void *entry_alloc(Budget *budget, Segments *segments, SegmentUse use, size_t size,
                  DirectoryEntry *entry);
void entry_release(DirectoryEntry *entry); /* leaves it empty */

/* Both return an entry that may be changed, or NULL when out of memory. directory_reserve returns
 * the empty one at `end`, which the caller fills before it adds 1 to `end`. */
DirectoryEntry *directory_edit(Budget *budget, Directory *directory, uint64_t number);
DirectoryEntry *directory_reserve(Budget *budget, Directory *directory);
/* Empties an entry in the middle. It does nothing when out of memory. */
void directory_clear(Budget *budget, Directory *directory, uint64_t number);

/* The entries before `number`, or from it on, are no longer part of the directory. */
void directory_drop_before(Directory *directory, uint64_t number);
void directory_drop_from(Directory *directory, uint64_t number);

/* Appends the pages of `source`. `directory` must be empty and start where `source` does; or else
 * `source` must start at 0, and its entries are then numbered from the next whole page. */
bool directory_share(Budget *budget, Directory *directory, const Directory *source);
void directory_free(Directory *directory);

#endif
