/* Frames and plots. Two addresses with the same text are the same series, so events are held, in
 * order, until the names of their series have come. */
#include "tracy/decode/decode.h"

#include <math.h>
#include <stdio.h>

enum { FORMAT_PERCENTAGE = 2, FORMAT_WATT = 3 };

static uint64_t add_frame_set(Decoder *decoder, StringId name, bool continuous)
{
    COVER(decoder, &decoder->open_frames, decoded_trace(decoder)->frame_sets.count);
    FrameSet set = {.name = name, .continuous = continuous};
    return require_index(decoder, builder_add_frame_set(decoder->builder, set));
}

void start_main_frames(Decoder *decoder)
{
    add_frame_set(decoder, 0, true);
}

static Table *frames_of(Decoder *decoder, size_t set)
{
    return builder_table(decoder->builder, decoded_trace(decoder)->frame_sets.items[set].frames);
}

static void store_image(Decoder *decoder, const HeldImage *image, uint64_t frame)
{
    Table *frames = frames_of(decoder, 0);
    int64_t ts = table_peek(frames, frame, FRAME_TS);
    StringId data =
        builder_blob(decoder->builder, image->pixels, (size_t)image->width * image->height / 2, ts);
    require(decoder, data != 0);
    uint64_t row = STORE_ROW(
        decoder,
        decoded_table(decoder, TABLE_IMAGES), [IMAGE_TS] = ts, [IMAGE_WIDTH] = image->width,
        [IMAGE_HEIGHT] = image->height, [IMAGE_FLIP] = image->flip, [IMAGE_DATA] = data);
    store_value(decoder, frames, frame, FRAME_IMAGE, (int64_t)row + 1);
}

/* An image may come before its frame. Those of frames before an on-demand connection have none. */
static void release_held_images(Decoder *decoder)
{
    const Table *frames = frames_of(decoder, 0);
    const Process *process = decoded_process(decoder);
    while (queue_length(&decoder->held_images)) {
        HeldImage *image = decoder->held_images.items[decoder->held_images.head];
        int64_t frame = (int64_t)(image->frame - process->frame_offset + 1);
        if (frame >= (int64_t)frames->end)
            return;
        if (frame > process->on_demand && frame >= (int64_t)frames->first)
            store_image(decoder, image, (uint64_t)frame);
        queue_pop(&decoder->held_images);
        mem_free(image);
    }
}

void mark_frame(Decoder *decoder, size_t set, EventType type, int64_t ts)
{
    Table *frames = frames_of(decoder, set);
    bool *is_open = &decoder->open_frames.items[set];
    if (type == EVENT_FRAME_MARK_END) {
        if (*is_open)
            end_row(decoder, frames, frames->end - 1, FRAME_DUR, ts);
        else
            count_oddity(decoder, ODDITY_UNMATCHED_EVENT);
        *is_open = false;
        return;
    }
    int64_t last = table_count(frames) ? table_peek(frames, frames->end - 1, FRAME_TS) : ts;
    STORE_ROW(decoder,
              frames, [FRAME_TS] = last + time_between(decoder, last, ts), [FRAME_DUR] = ABSENT);
    *is_open = !decoded_trace(decoder)->frame_sets.items[set].continuous;
    if (set == 0)
        release_held_images(decoder);
}

static uint64_t add_plot(Decoder *decoder, Plot plot)
{
    plot.fill = true;
    return require_index(decoder, builder_add_plot(decoder->builder, plot));
}

static void add_point(Decoder *decoder, uint64_t plot, int64_t ts, double value)
{
    Table *points =
        builder_table(decoder->builder, decoded_trace(decoder)->plots.items[plot].points);
    if (isfinite(value))
        STORE_ROW(decoder, points, [POINT_TS] = ts, [POINT_VALUE] = double_to_bits(value));
    else
        count_oddity(decoder, ODDITY_UNUSABLE_VALUE);
}

static bool is_of_plot(EventType type)
{
    return type == EVENT_PLOT_DOUBLE || type == EVENT_PLOT_CONFIG;
}

static void apply_to_plot(Decoder *decoder, const HeldEvent *event, StringId name, uint64_t key)
{
    uint64_t *number = slot_in(decoder, &decoder->plots, key);
    if (!*number)
        *number = 1 + add_plot(decoder, (Plot){.name = name});
    if (event->type == EVENT_PLOT_DOUBLE) {
        add_point(decoder, *number - 1, event->ts, wire_double(event->value));
        return;
    }
    Plot *plot = &decoded_trace(decoder)->plots.items[*number - 1];
    plot->format = event->value[0];
    plot->steps = event->value[1];
    plot->fill = event->value[2];
    plot->color = wire_u32(event->value + 3) & 0xffffff;
}

/* Series that never got a name stay apart, by their addresses. */
static void apply(Decoder *decoder, const HeldEvent *event, StringId name)
{
    uint64_t key = name ? (uint64_t)name : ~event->address;
    if (is_of_plot(event->type)) {
        apply_to_plot(decoder, event, name, key);
        return;
    }
    uint64_t *number = slot_in(decoder, &decoder->frame_sets, key);
    if (!*number)
        *number = 1 + add_frame_set(decoder, name ? name : unknown_name(decoder),
                                    event->type == EVENT_FRAME_MARK);
    mark_frame(decoder, *number - 1, event->type, event->ts);
}

static Map *names_for(Decoder *decoder, EventType type)
{
    return is_of_plot(type) ? &decoder->plot_names : &decoder->frame_names;
}

void release_held_events(Decoder *decoder, bool even_unnamed)
{
    while (queue_length(&decoder->held)) {
        const HeldEvent *event = &decoder->held.items[decoder->held.head];
        StringId name = (StringId)value_in(names_for(decoder, event->type), event->address);
        if (!name && event->address && !even_unnamed)
            return;
        apply(decoder, event, name);
        queue_pop(&decoder->held);
    }
}

static void apply_or_hold(Decoder *decoder, const HeldEvent *event)
{
    Map *names = names_for(decoder, event->type);
    const uint64_t *name = map_find(names, event->address);
    if (name && *name && !queue_length(&decoder->held)) {
        apply(decoder, event, (StringId)*name);
        return;
    }
    if (!name && event->address) {
        decoder_ask(decoder, is_of_plot(event->type) ? QUERY_PLOT_NAME : QUERY_FRAME_NAME,
                    event->address, 0);
        slot_in(decoder, names, event->address);
    }
    require(decoder, vec_push(decoder->scratch, &decoder->held, *event));
    release_held_events(decoder, false);
}

void on_series_name(Decoder *decoder, const Event *event)
{
    Map *names =
        event->opcode->type == EVENT_PLOT_NAME ? &decoder->plot_names : &decoder->frame_names;
    uint64_t *name = map_find(names, wire_u64(event->fields));
    if (name && !*name)
        *name = (uint64_t)store_name(decoder, event->data, event->size);
    release_held_events(decoder, false);
}

void on_frame_mark(Decoder *decoder, const Event *event)
{
    HeldEvent mark = {event->opcode->type, wire_u64(event->fields + 8), event->ts};
    if (mark.address)
        apply_or_hold(decoder, &mark);
    else
        mark_frame(decoder, 0, mark.type, mark.ts);
}

void on_vsync(Decoder *decoder, const Event *event)
{
    uint64_t *number = slot_in(decoder, &decoder->vsync_sets, wire_u32(event->fields + 8));
    if (!*number) {
        char name[32];
        int size = snprintf(name, sizeof name, VSYNC_NAME, (unsigned)decoder->vsync_sets.count - 1);
        *number = 1 + add_frame_set(decoder, store_name(decoder, name, (size_t)size), true);
    }
    mark_frame(decoder, *number - 1, EVENT_FRAME_MARK, event->ts);
}

void on_staged_image(Decoder *decoder, const Event *event)
{
    buffer_truncate(&decoder->image, 0);
    buffer_add(&decoder->image, event->data, event->size);
    require(decoder, !decoder->image.failed);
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

void on_frame_image(Decoder *decoder, const Event *event)
{
    HeldImage head = {wire_u32(event->fields), wire_u16(event->fields + 4),
                      wire_u16(event->fields + 6), event->fields[8]};
    size_t size = decoder->image.size;
    if (size == 0 || size != (size_t)head.width * head.height / 2) {
        count_oddity(decoder, ODDITY_UNUSABLE_VALUE);
        return;
    }
    HeldImage *image = mem_alloc(decoder->scratch, sizeof *image + size);
    require(decoder, image != NULL);
    *image = head;
    memcpy(image->pixels, decoder->image.data, size);
    renumber_colors(image->pixels, size);
    buffer_truncate(&decoder->image, 0);
    require(decoder, vec_push(decoder->scratch, &decoder->held_images, image));
    release_held_images(decoder);
}

void on_plot_point(Decoder *decoder, const Event *event)
{
    const uint8_t *at = event->fields + 16;
    double value = event->opcode->type == EVENT_PLOT_INT     ? (double)wire_i64(at)
                   : event->opcode->type == EVENT_PLOT_FLOAT ? wire_float(at)
                                                             : wire_double(at);
    HeldEvent point = {EVENT_PLOT_DOUBLE, wire_u64(event->fields), event->ts};
    memcpy(point.value, &value, sizeof value);
    apply_or_hold(decoder, &point);
}

void on_plot_config(Decoder *decoder, const Event *event)
{
    HeldEvent config = {EVENT_PLOT_CONFIG, wire_u64(event->fields)};
    memcpy(config.value, event->fields + 8, event->opcode->size - 8U);
    apply_or_hold(decoder, &config);
}

void on_cpu_usage(Decoder *decoder, const Event *event)
{
    if (!decoder->cpu_usage_plot)
        decoder->cpu_usage_plot =
            1 + add_plot(decoder, (Plot){.kind = PLOT_CPU_USAGE, .format = FORMAT_PERCENTAGE});
    add_point(decoder, decoder->cpu_usage_plot - 1, event->ts, wire_float(event->fields + 8));
}

/* It gives the microjoules used since the last reading. */
void on_power(Decoder *decoder, const Event *event)
{
    uint64_t address = wire_u64(event->fields + 16);
    uint64_t *number = slot_in(decoder, &decoder->power_plots, address);
    if (*number) {
        double ns = (double)(event->ts - decoder->last_readings.items[*number - 1]);
        add_point(decoder, *number - 1, event->ts,
                  ns > 0 ? (double)wire_u64(event->fields + 8) * 1000 / ns : NAN);
    } else {
        COVER(decoder, &decoder->last_readings, decoded_trace(decoder)->plots.count);
        *number = 1 + add_plot(decoder, (Plot){.kind = PLOT_POWER, .format = FORMAT_WATT});
        want_text(decoder, address, FOR_PLOT, *number - 1);
    }
    decoder->last_readings.items[*number - 1] = event->ts;
}
