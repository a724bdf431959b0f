#include "store/directory.h"

#include <string.h>
#include <sys/param.h>

void *entry_alloc(Budget *budget, Segments *segments, SegmentUse use, size_t size,
                  DirectoryEntry *entry)
{
    entry->data = segments_alloc(budget, segments, use, size, &entry->segment);
    if (entry->data)
        atomic_init((atomic_uint *)entry->data, !entry->segment);
    return entry->data;
}

static void entry_retain(const DirectoryEntry *entry)
{
    atomic_uint *references = entry->data;
    if (entry->segment)
        segment_retain(entry->segment);
    else if (references && *references)
        atomic_fetch_add(references, 1);
}

void entry_release(DirectoryEntry *entry)
{
    atomic_uint *references = entry->data;
    if (entry->segment)
        segment_release(entry->segment);
    else if (references && *references && atomic_fetch_sub(references, 1) == 1)
        mem_free(entry->data);
    entry->data = NULL;
    entry->segment = NULL;
}

static void release_entries(DirectoryPage *page, size_t first, size_t end)
{
    for (size_t i = first; i < MIN(end, page->capacity); i++)
        entry_release(&page->entries[i]);
}

static void release_page(DirectoryPage *page)
{
    if (!page || atomic_fetch_sub(&page->references, 1) != 1)
        return;
    release_entries(page, 0, PAGE_ENTRIES);
    mem_free(page);
}

/* Pages start small, since most tables are. */
DirectoryEntry *directory_edit(Budget *budget, Directory *directory, uint64_t number)
{
    DirectoryPage **place = directory_page(directory, number), *old = *place;
    size_t index = number % PAGE_ENTRIES, kept = old ? old->capacity : 0;
    if (index < kept && old->references == 1)
        return &old->entries[index];
    size_t capacity = index < kept ? kept : MIN(index + index / 2 + 1, PAGE_ENTRIES);
    DirectoryPage *page = mem_zeroed(budget, 1, sizeof *page + capacity * sizeof(DirectoryEntry));
    if (!page)
        return NULL;
    atomic_init(&page->references, 1);
    page->capacity = (uint32_t)capacity;
    for (size_t i = 0; i < kept; i++) {
        page->entries[i] = old->entries[i];
        entry_retain(&page->entries[i]);
    }
    release_page(old);
    *place = page;
    return &page->entries[index];
}

static size_t pages_up_to(const Directory *directory, uint64_t end)
{
    return howmany(end, PAGE_ENTRIES) - directory->first / PAGE_ENTRIES;
}

DirectoryEntry *directory_reserve(Budget *budget, Directory *directory)
{
    if (directory->pages.count < pages_up_to(directory, directory->end + 1) &&
        !vec_push(budget, &directory->pages, NULL))
        return NULL;
    DirectoryEntry *entry = directory_edit(budget, directory, directory->end);
    if (entry) /* It may have been dropped while its page was shared. */
        entry_release(entry);
    return entry;
}

void directory_clear(Budget *budget, Directory *directory, uint64_t number)
{
    DirectoryEntry *entry = directory_edit(budget, directory, number);
    if (!entry)
        return;
    entry_release(entry);
    DirectoryPage **page = directory_page(directory, number);
    for (size_t i = (*page)->capacity; i-- > 0;)
        if ((*page)->entries[i].data)
            return;
    release_page(*page);
    *page = NULL;
}

/* Here and below, what is dropped from a shared page stays in it for the time being. */
void directory_drop_before(Directory *directory, uint64_t number)
{
    DirectoryPage **pages = directory->pages.items;
    size_t unused = number / PAGE_ENTRIES - directory->first / PAGE_ENTRIES;
    for (size_t i = 0; i < unused; i++)
        release_page(pages[i]);
    directory->pages.count -= unused;
    directory->first = number;
    if (directory->pages.count == 0)
        return;
    memmove((void *)pages, (void *)(pages + unused),
            directory->pages.count * vec_item_size(&directory->pages));
    if (pages[0] && pages[0]->references == 1)
        release_entries(pages[0], 0, number % PAGE_ENTRIES);
}

void directory_drop_from(Directory *directory, uint64_t number)
{
    while (directory->pages.count > pages_up_to(directory, number))
        release_page(directory->pages.items[--directory->pages.count]);
    directory->end = number;
    DirectoryPage *last = number % PAGE_ENTRIES ? *directory_page(directory, number) : NULL;
    if (last && last->references == 1)
        release_entries(last, number % PAGE_ENTRIES, PAGE_ENTRIES);
}

bool directory_share(Budget *budget, Directory *directory, const Directory *source)
{
    uint64_t start = directory->pages.count * PAGE_ENTRIES;
    size_t count = MIN(source->pages.count, pages_up_to(source, source->end));
    if (!vec_append(budget, &directory->pages, source->pages.items, count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (source->pages.items[i])
            atomic_fetch_add(&source->pages.items[i]->references, 1);
    directory->end = start + source->end;
    return true;
}

void directory_free(Directory *directory)
{
    for (size_t i = 0; i < directory->pages.count; i++)
        release_page(directory->pages.items[i]);
    vec_free(&directory->pages);
    directory->first = directory->end = 0;
}
