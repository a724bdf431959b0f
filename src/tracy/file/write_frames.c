/* The sections of frames, of their images, and of the program's own sections. */
#include "tracy/file/write.h"

#include <stdio.h>
#include <zdict.h>

enum { NO_IMAGE = -1, DICTIONARY_SIZE = 1 << 20, DICTIONARY_SAMPLES = 32 << 20 };

static int32_t claim_image(Writer *writer, uint32_t process, int64_t number)
{
    const Table *images = trace_process_table(writer->trace, process, TABLE_IMAGES);
    uint64_t row = (uint64_t)number - 1;
    if (number == 0 || row < images->first || row >= images->end)
        return NO_IMAGE;
    add_entry(writer, &writer->images, (Entry){.owner = process, .row = row});
    return (int32_t)writer->images.count - 1;
}

static void put_mark(Writer *writer, int64_t *clock, int64_t time, int32_t image)
{
    PUT(writer, int64_t, delta_to(clock, time));
    PUT(writer, int32_t, image);
}

static Rows without_startup_marks(const Writer *writer, const FrameSet *set, Rows rows)
{
    while (rows.first < rows.end && frame_is_startup(writer->trace, set, rows.first))
        rows.first++;
    return rows;
}

/* Settles which rows of the main set are saved, and returns how many opening marks must be made up.
 * A trace without its beginning is saved as if the profiler had connected on demand, which makes
 * Tracy open it where the data is, and keeps the numbers of the frames. */
static uint64_t plan_opening(Writer *writer, const FrameSet *set, Rows *rows)
{
    const Table *frames = trace_table(writer->trace, set->frames);
    const Process *owner = &writer->trace->processes.items[set->process];
    Process *process = &writer->process;
    *rows = rows_in_range(writer, frames);
    /* One member's moment of connection would hide what the others did before it. */
    if (frame_is_startup(writer->trace, set, 0) && frames->first == 0 &&
        rows->first <= OPENING_MARKS && !(writer->is_group && owner->on_demand)) {
        rows->first = 0;
        process->on_demand = owner->on_demand;
        process->frame_offset = owner->frame_offset;
        return 0;
    }
    *rows = without_startup_marks(writer, set, *rows);
    int64_t number = frame_number(writer->trace, set, rows->first);
    process->on_demand = rows->first > 0;
    process->frame_offset = number > OPENING_MARKS ? (uint64_t)number - OPENING_MARKS : 0;
    return process->on_demand ? ON_DEMAND_OPENING_MARKS : OPENING_MARKS;
}

/* `set` may be NULL. */
static void put_main_frames(Writer *writer, const FrameSet *set)
{
    const Process *process = &writer->process;
    const Table *frames = set ? trace_table(writer->trace, set->frames) : NULL;
    Rows rows = {0};
    uint64_t added_before = set ? plan_opening(writer, set, &rows) : 0;
    uint64_t count = added_before + rows.end - rows.first;
    uint64_t least = process->on_demand ? ON_DEMAND_OPENING_MARKS : OPENING_MARKS;
    uint64_t added_after = count < least ? least - count : 0;
    count_change(writer, CHANGE_FRAMES_ADDED, added_before + added_after);

    PUT(writer, uint64_t, 0);
    PUT(writer, uint8_t, true);
    PUT(writer, uint64_t, count + added_after);
    int64_t clock = 0;
    for (uint64_t i = 0; i < added_before; i++)
        put_mark(writer, &clock, i < OPENING_MARKS ? 0 : process->first_time, NO_IMAGE);
    for (uint64_t row = rows.first; row < rows.end; row++)
        put_mark(writer, &clock, file_time(writer, table_get(frames, row, FRAME_TS)),
                 claim_image(writer, set->process, table_get(frames, row, FRAME_IMAGE)));
    for (uint64_t i = 0; i < added_after; i++)
        put_mark(writer, &clock, clock > process->first_time ? clock : process->first_time,
                 NO_IMAGE);
}

static void put_named_frames(Writer *writer, size_t index, Rows rows)
{
    const FrameSet *set = &writer->trace->frame_sets.items[index];
    const Table *frames = trace_table(writer->trace, set->frames);
    Text name = writer_labelled(writer, set->process, trace_frame_set_name(writer->trace, index));
    PUT(writer, uint64_t, file_name(writer, name, index));
    PUT(writer, uint8_t, set->continuous);
    PUT(writer, uint64_t, rows.end - rows.first);
    int64_t clock = 0;
    for (uint64_t row = rows.first; row < rows.end; row++) {
        int64_t ts = table_get(frames, row, FRAME_TS), time = file_time(writer, ts);
        if (!set->continuous) {
            PUT(writer, int64_t, delta_to(&clock, time));
            time = file_end(writer, ts, table_get(frames, row, FRAME_DUR));
        }
        put_mark(writer, &clock, time, NO_IMAGE);
    }
}

const FrameSet *main_frame_set(const Trace *trace)
{
    for (size_t i = 0; i < trace->frame_sets.count; i++)
        if (!trace->frame_sets.items[i].name && trace->frame_sets.items[i].continuous)
            return &trace->frame_sets.items[i];
    return NULL;
}

void write_frames(Writer *writer)
{
    const Trace *trace = writer->trace;
    const FrameSet *main = main_frame_set(trace);
    size_t sets = put_count(writer);
    add_to_count(writer, sets, 1);
    writer->images.count = 0;
    put_main_frames(writer, main);
    for (size_t i = 0; i < trace->frame_sets.count; i++) {
        const FrameSet *set = &trace->frame_sets.items[i];
        if (set == main)
            continue;
        /* The main sets of other processes get a name, and then every mark counts as a frame. */
        Rows all = rows_in_range(writer, trace_table(trace, set->frames));
        Rows rows = without_startup_marks(writer, set, all);
        count_change(writer, CHANGE_STARTUP_MARKS, rows.first - all.first);
        if (rows.first == rows.end)
            continue;
        add_to_count(writer, sets, 1);
        put_named_frames(writer, i, rows);
    }
}

/* The image's bytes, in as many as its size calls for. */
static void *load_image(Writer *writer, size_t index, FileImage *image, size_t *size)
{
    const Entry *entry = &writer->images.items[index];
    int64_t values[TABLE_MAX_COLUMNS];
    table_get_row(trace_process_table(writer->trace, entry->owner, TABLE_IMAGES), entry->row,
                  values);
    *image = (FileImage){(uint16_t)values[IMAGE_WIDTH], (uint16_t)values[IMAGE_HEIGHT],
                         (uint8_t)values[IMAGE_FLIP]};
    *size = (size_t)image->width * image->height / 2;
    size_t stored;
    char *data = trace_blob(writer->trace, values[IMAGE_DATA], writer->scratch, &stored);
    need(writer, data != NULL);
    if (stored < *size) {
        data = mem_resize(writer->scratch, data, *size);
        need(writer, data != NULL);
        memset(data + stored, 0, *size - stored);
    }
    return data;
}

/* Too few images to learn from give an empty dictionary. */
static void put_dictionary(Writer *writer)
{
    Buffer samples = {.budget = writer->scratch};
    VEC(size_t) sizes = {0};
    while (sizes.count < writer->images.count && samples.size < DICTIONARY_SAMPLES) {
        FileImage image;
        size_t size;
        void *data = load_image(writer, sizes.count, &image, &size);
        buffer_add(&samples, data, size);
        need(writer, !samples.failed && vec_push(writer->scratch, &sizes, size));
        mem_free(data);
    }
    void *dictionary = writer_zeroed(writer, DICTIONARY_SIZE, 1);
    size_t size = ZDICT_trainFromBuffer(dictionary, DICTIONARY_SIZE, samples.data, sizes.items,
                                        (unsigned)sizes.count);
    size = ZDICT_isError(size) ? 0 : size;
    PUT(writer, uint32_t, (uint32_t)size);
    put(writer, dictionary, size);
    mem_free(dictionary);
    buffer_free(&samples);
    vec_free(&sizes);
}

void write_images(Writer *writer)
{
    if (writer->rehearsing)
        return;
    if (writer->options.image_dictionary && writer->images.count > 0)
        put_dictionary(writer);
    else
        PUT(writer, uint32_t, 0);
    PUT(writer, uint64_t, writer->images.count);
    for (size_t i = 0; i < writer->images.count; i++) {
        FileImage image;
        size_t size;
        void *data = load_image(writer, i, &image, &size);
        put(writer, &image, sizeof image);
        put(writer, data, size);
        mem_free(data);
    }
    uint64_t in_range = 0;
    for (Sweep sweep = {writer->trace, TABLE_IMAGES}; sweep_next(&sweep);)
        in_range += in_saved_range(writer, sweep.values[IMAGE_TS]);
    if (in_range > writer->images.count)
        count_change(writer, CHANGE_IMAGES, in_range - writer->images.count);
}

typedef struct {
    uint16_t number;
    uint32_t process;
    uint16_t id;
    StringId name;
} Category;

typedef struct {
    VEC(Category) list;
    Map places;
} Categories;

/* In a group the categories are numbered anew, so that each process keeps its own. */
static Category *find_category(Writer *writer, Categories *categories, uint32_t process, int64_t id)
{
    uint64_t key = (uint64_t)process << 16 | (uint16_t)id;
    uint64_t *place = map_slot(writer->scratch, &categories->places, key);
    need(writer, place != NULL);
    if (!*place) {
        size_t count = categories->list.count;
        bool has_room = count <= UINT16_MAX;
        Category category = {(uint16_t)(writer->is_group ? count : key), process, (uint16_t)id};
        need(writer, !has_room || vec_push(writer->scratch, &categories->list, category));
        count_change(writer, CHANGE_CATEGORIES, !has_room);
        *place = categories->list.count;
    }
    return &categories->list.items[*place - 1];
}

static void put_category(Writer *writer, const Category *category)
{
    char unnamed[32];
    snprintf(unnamed, sizeof unnamed, "Category %u", category->id);
    const char *name = trace_string(writer->trace, category->name);
    PUT(writer, uint16_t, category->number);
    put_u24(writer, name || writer->is_group
                        ? file_text(writer, writer_labelled(writer, category->process,
                                                            name ? name : unnamed))
                        : 0);
}

static void put_section_list(Writer *writer, const Entries *sections, size_t first, size_t end)
{
    PUT(writer, uint64_t, end - first);
    for (size_t i = first; i < end; i++) {
        const Entry *entry = &sections->items[i];
        const Table *table = trace_process_table(writer->trace, entry->owner, TABLE_SECTIONS);
        PUT(writer, FileSection, file_time(writer, entry->order),
            file_end(writer, entry->order, table_get(table, entry->row, SECTION_DUR)),
            file_string_or_unknown(writer, table_get(table, entry->row, SECTION_TEXT)));
    }
}

void write_sections(Writer *writer)
{
    uint32_t version = writer->options.version;
    bool has_categories = version >= SINCE_SECTION_CATEGORIES;
    Categories categories = {0};
    for (Sweep sweep = {writer->trace, TABLE_SECTION_CATEGORIES}; sweep_next(&sweep);)
        find_category(writer, &categories, sweep.process, sweep.values[CATEGORY_ID])->name =
            sweep.values[CATEGORY_NAME];
    Entries sections = {0};
    for (Sweep sweep = {writer->trace, TABLE_SECTIONS}; sweep_next(&sweep);) {
        uint16_t category =
            find_category(writer, &categories, sweep.process, sweep.values[SECTION_CATEGORY])
                ->number;
        Entry entry = {has_categories ? category : 0, sweep.values[SECTION_TS], sweep.process,
                       sweep.row};
        if (in_saved_range(writer, entry.order))
            add_entry(writer, &sections, entry);
    }
    sort_entries(writer, &sections);

    if (has_categories) {
        size_t lists = put_count(writer);
        for (size_t first = 0, end; first < sections.count; first = end) {
            end = group_end(&sections, first);
            add_to_count(writer, lists, 1);
            PUT(writer, uint16_t, (uint16_t)sections.items[first].group);
            put_section_list(writer, &sections, first, end);
        }
        PUT(writer, uint64_t, categories.list.count);
        for (size_t i = 0; i < categories.list.count; i++)
            put_category(writer, &categories.list.items[i]);
    } else if (version == SINCE_SECTIONS) {
        put_section_list(writer, &sections, 0, sections.count);
        for (size_t i = 0; i < categories.list.count; i++)
            count_change(writer, CHANGE_CATEGORIES,
                         categories.list.items[i].number || categories.list.items[i].name);
    } else {
        count_change(writer, CHANGE_SECTIONS, sections.count);
    }
    for (Sweep sweep = {writer->trace, TABLE_LINKS}; sweep_next(&sweep);)
        count_change(writer, CHANGE_LINKS, in_saved_range(writer, sweep.values[LINK_TS]));
    vec_free(&sections);
    vec_free(&categories.list);
    map_free(&categories.places);
}
