/* Frames and plots. Two addresses with the same text are the same series, so events are held, in
 * order, until the names of their series have come. The rules of core.h apply. */
#ifndef TRACY_DECODE_SERIES_H
#define TRACY_DECODE_SERIES_H

#include "tracy/decode/names.h"

/* An event of a plot or frame set whose name has not come. */
typedef struct {
    EventType type;
    uint64_t address;
    int64_t ts;
    union {
        double value;
        WirePlotSettings settings;
    };
} HeldEvent;

/* An image whose frame has not come. */
typedef struct {
    WireFrameImage about;
    uint8_t pixels[];
} HeldImage;

typedef struct {
    Core *core;
    Queries *queries;
    Names *names;
    Map plot_names, frame_names; /* by address: a StringId, or 0 while it is awaited */
    Map plots, frame_sets;       /* by name */
    Map vsync_sets, power_plots;
    VEC(bool) open_frames;      /* for each frame set */
    VEC(int64_t) last_readings; /* for each plot, of power */
    uint64_t cpu_usage_plot;
    QUEUE(HeldEvent) held;
    QUEUE(HeldImage *) held_images;
    Buffer staged_image;
} Series;

/* Adds the main frame set, with the marks that Tracy makes up for it. */
void start_main_frames(Series *series, const int64_t *marks, size_t count);
void release_held_events(Series *series, bool even_unnamed);

void on_series_name(Series *series, const Event *event);
void on_frame_mark(Series *series, const Event *event);
void on_vsync(Series *series, const Event *event);
void on_staged_image(Series *series, const Event *event);
void on_frame_image(Series *series, const Event *event);
void on_plot_point(Series *series, const Event *event);
void on_plot_config(Series *series, const Event *event);
void on_cpu_usage(Series *series, const Event *event);
void on_power(Series *series, const Event *event);

#endif
