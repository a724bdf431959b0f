#include "tracy/decode/series.h"

#include <stdio.h>

enum { FORMAT_PERCENTAGE = 2, FORMAT_WATT = 3 };

static uint64_t add_frame_set(Series *series, StringId name, bool continuous)
{
    Core *core = series->core;
    COVER(core, &series->open_frames, decoded_trace(core)->frame_sets.count);
    FrameSet set = {.name = name, .continuous = continuous};
    return require_index(core, builder_add_frame_set(core->builder, set));
}

static Table *frames_of(Series *series, size_t set)
{
    Core *core = series->core;
    return builder_table(core->builder, decoded_trace(core)->frame_sets.items[set].frames);
}

static void store_image(Series *series, const HeldImage *image, uint64_t frame)
{
    Core *core = series->core;
    Table *frames = frames_of(series, 0);
    int64_t ts = table_peek(frames, frame, FRAME_TS);
    StringId data = builder_blob(core->builder, image->pixels,
                                 (size_t)image->about.width * image->about.height / 2, ts);
    require(core, data != 0);
    uint64_t row =
        STORE_ROW(core, decoded_table(core, TABLE_IMAGES), [IMAGE_TS] = ts,
                  [IMAGE_WIDTH] = image->about.width, [IMAGE_HEIGHT] = image->about.height,
                  [IMAGE_FLIP] = image->about.flip, [IMAGE_DATA] = data);
    store_value(core, frames, frame, FRAME_IMAGE, (int64_t)row + 1);
}

/* An image may come before its frame. Those of frames before an on-demand connection have none. */
static void release_held_images(Series *series)
{
    const Table *frames = frames_of(series, 0);
    const Process *process = decoded_process(series->core);
    while (queue_length(&series->held_images)) {
        HeldImage *image = queue_front(&series->held_images);
        int64_t frame = (int64_t)(image->about.frame - process->frame_offset + 1);
        if (frame >= (int64_t)frames->end)
            return;
        if (frame > process->on_demand && frame >= (int64_t)frames->first)
            store_image(series, image, (uint64_t)frame);
        queue_pop(&series->held_images);
        mem_free(image);
    }
}

static void mark_frame(Series *series, size_t set, EventType type, int64_t ts)
{
    Core *core = series->core;
    Table *frames = frames_of(series, set);
    bool *is_open = &series->open_frames.items[set];
    if (type == EVENT_FRAME_MARK_END) {
        if (*is_open)
            end_row(core, frames, frames->end - 1, FRAME_DUR, ts);
        else
            count_oddity(core, ODDITY_UNMATCHED_EVENT);
        *is_open = false;
        return;
    }
    int64_t last = table_count(frames) ? table_peek(frames, frames->end - 1, FRAME_TS) : ts;
    STORE_ROW(core, frames, [FRAME_TS] = last + time_between(core, last, ts), [FRAME_DUR] = ABSENT);
    *is_open = !decoded_trace(core)->frame_sets.items[set].continuous;
    if (set == 0)
        release_held_images(series);
}

void start_main_frames(Series *series, const int64_t *marks, size_t count)
{
    add_frame_set(series, 0, true);
    for (size_t i = 0; i < count; i++)
        mark_frame(series, 0, EVENT_FRAME_MARK, marks[i]);
}

static uint64_t add_plot(Series *series, Plot plot)
{
    Core *core = series->core;
    plot.fill = true;
    return require_index(core, builder_add_plot(core->builder, plot));
}

static void add_point(Series *series, uint64_t plot, int64_t ts, double value)
{
    Core *core = series->core;
    Table *points = builder_table(core->builder, decoded_trace(core)->plots.items[plot].points);
    if (isfinite(value))
        STORE_ROW(core, points, [POINT_TS] = ts, [POINT_VALUE] = double_to_bits(value));
    else
        count_oddity(core, ODDITY_UNUSABLE_VALUE);
}

static bool is_of_plot(EventType type)
{
    return type == EVENT_PLOT_DOUBLE || type == EVENT_PLOT_CONFIG;
}

static void apply_to_plot(Series *series, const HeldEvent *event, StringId name, uint64_t key)
{
    Core *core = series->core;
    uint64_t *number = slot_in(core, &series->plots, key);
    if (!*number)
        *number = 1 + add_plot(series, (Plot){.name = name});
    if (event->type == EVENT_PLOT_DOUBLE) {
        add_point(series, *number - 1, event->ts, event->value);
        return;
    }
    Plot *plot = &decoded_trace(core)->plots.items[*number - 1];
    plot->format = event->settings.format;
    plot->steps = event->settings.steps;
    plot->fill = event->settings.fill;
    plot->color = color_from_wire(event->settings.color);
}

/* Series that never got a name stay apart, by their addresses. */
static void apply(Series *series, const HeldEvent *event, StringId name)
{
    Core *core = series->core;
    uint64_t key = name ? (uint64_t)name : ~event->address;
    if (is_of_plot(event->type)) {
        apply_to_plot(series, event, name, key);
        return;
    }
    uint64_t *number = slot_in(core, &series->frame_sets, key);
    if (!*number)
        *number = 1 + add_frame_set(series, name ? name : unknown_name(core),
                                    event->type == EVENT_FRAME_MARK);
    mark_frame(series, *number - 1, event->type, event->ts);
}

static Map *names_for(Series *series, EventType type)
{
    return is_of_plot(type) ? &series->plot_names : &series->frame_names;
}

void release_held_events(Series *series, bool even_unnamed)
{
    while (queue_length(&series->held)) {
        const HeldEvent *event = &queue_front(&series->held);
        StringId name = (StringId)value_in(names_for(series, event->type), event->address);
        if (!name && event->address && !even_unnamed)
            return;
        apply(series, event, name);
        queue_pop(&series->held);
    }
}

static void apply_or_hold(Series *series, const HeldEvent *event)
{
    Core *core = series->core;
    Map *names = names_for(series, event->type);
    const uint64_t *name = map_find(names, event->address);
    if (name && *name && !queue_length(&series->held)) {
        apply(series, event, (StringId)*name);
        return;
    }
    if (!name && event->address) {
        queries_ask(series->queries, is_of_plot(event->type) ? QUERY_PLOT_NAME : QUERY_FRAME_NAME,
                    event->address, 0);
        slot_in(core, names, event->address);
    }
    require(core, vec_push(core->scratch, &series->held, *event));
    release_held_events(series, false);
}

void on_series_name(Series *series, const Event *event)
{
    Map *names =
        event->opcode->type == EVENT_PLOT_NAME ? &series->plot_names : &series->frame_names;
    uint64_t *name = map_find(names, key_of(event));
    if (name && !*name)
        *name = (uint64_t)store_name(series->core, event->data, event->size);
    release_held_events(series, false);
}

void on_frame_mark(Series *series, const Event *event)
{
    const WireFrameMark *fields = event->fields;
    HeldEvent mark = {event->opcode->type, fields->name, event->ts};
    if (mark.address)
        apply_or_hold(series, &mark);
    else
        mark_frame(series, 0, mark.type, mark.ts);
}

void on_vsync(Series *series, const Event *event)
{
    Core *core = series->core;
    const WireVsync *fields = event->fields;
    uint64_t *number = slot_in(core, &series->vsync_sets, fields->display);
    if (!*number) {
        char name[32];
        int size = snprintf(name, sizeof name, VSYNC_NAME, (unsigned)series->vsync_sets.count - 1);
        *number = 1 + add_frame_set(series, store_name(core, name, (size_t)size), true);
    }
    mark_frame(series, *number - 1, EVENT_FRAME_MARK, event->ts);
}

void on_staged_image(Series *series, const Event *event)
{
    buffer_truncate(&series->staged_image, 0);
    buffer_add(&series->staged_image, event->data, event->size);
    require(series->core, !series->staged_image.failed);
}

/* A client numbers each pixel's color from dark to light. Files use DXT1's order: 1, 3, 2, 0. */
static void renumber_colors(uint8_t *blocks, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        unsigned high = blocks[at] >> 1 & 0x55, low = blocks[at] & 0x55;
        if (at % 8 >= 4)
            blocks[at] = (uint8_t)((high ^ low) << 1 | (high ^ 0x55));
    }
}

void on_frame_image(Series *series, const Event *event)
{
    Core *core = series->core;
    const WireFrameImage *fields = event->fields;
    size_t size = series->staged_image.size;
    if (size == 0 || size != (size_t)fields->width * fields->height / 2) {
        count_oddity(core, ODDITY_UNUSABLE_VALUE);
        return;
    }
    HeldImage *image = mem_alloc(core->scratch, sizeof *image + size);
    require(core, image != NULL);
    image->about = *fields;
    memcpy(image->pixels, series->staged_image.data, size);
    renumber_colors(image->pixels, size);
    buffer_truncate(&series->staged_image, 0);
    require(core, vec_push(core->scratch, &series->held_images, image));
    release_held_images(series);
}

void on_plot_point(Series *series, const Event *event)
{
    const WirePlotPoint *fields = event->fields;
    double value = event->opcode->type == EVENT_PLOT_INT     ? (double)fields->as_int
                   : event->opcode->type == EVENT_PLOT_FLOAT ? fields->as_float
                                                             : fields->as_double;
    HeldEvent point = {EVENT_PLOT_DOUBLE, fields->name, event->ts, .value = value};
    apply_or_hold(series, &point);
}

void on_plot_config(Series *series, const Event *event)
{
    const WirePlotConfig *fields = event->fields;
    HeldEvent config = {EVENT_PLOT_CONFIG, fields->name, .settings = fields->settings};
    apply_or_hold(series, &config);
}

void on_cpu_usage(Series *series, const Event *event)
{
    const WireCpuUsage *fields = event->fields;
    if (!series->cpu_usage_plot)
        series->cpu_usage_plot =
            1 + add_plot(series, (Plot){.kind = PLOT_CPU_USAGE, .format = FORMAT_PERCENTAGE});
    add_point(series, series->cpu_usage_plot - 1, event->ts, fields->percent);
}

void on_power(Series *series, const Event *event)
{
    Core *core = series->core;
    const WirePower *fields = event->fields;
    uint64_t address = fields->name;
    uint64_t *number = slot_in(core, &series->power_plots, address);
    if (*number) {
        double ns = (double)(event->ts - series->last_readings.items[*number - 1]);
        add_point(series, *number - 1, event->ts,
                  ns > 0 ? (double)fields->microjoules * 1000 / ns : NAN);
    } else {
        COVER(core, &series->last_readings, decoded_trace(core)->plots.count);
        *number = 1 + add_plot(series, (Plot){.kind = PLOT_POWER, .format = FORMAT_WATT});
        want_text(series->names, address, FOR_PLOT, *number - 1);
    }
    series->last_readings.items[*number - 1] = event->ts;
}
