#include "support/zone_model.h"

#include <stdio.h>

static Trace *traces[1000];
static size_t trace_total;

static void release_traces(void)
{
    while (trace_total)
        trace_release(traces[--trace_total]);
}

Trace *release_with_test(Trace *trace)
{
    ck_assert(trace && trace_total < COUNT_OF(traces));
    if (trace_total == 0)
        atexit(release_traces);
    return traces[trace_total++] = trace;
}

Model *model_new(void)
{
    Model *model = mem_zeroed(test_budget, 1, sizeof *model);
    model->builder = builder_new(test_budget);
    builder_add_process(model->builder, (Process){.pid = 1, .program = model_name(model, "app")});
    builder_add_frame_set(model->builder, (FrameSet){.continuous = true});
    model_thread(model, "main");
    return model;
}

StringId model_name(Model *model, const char *name)
{
    return builder_name(model->builder, name, strlen(name));
}

uint32_t model_site(Model *model, const char *name, uint32_t line)
{
    Site site = {model_name(model, name), model_name(model, "run"), model_name(model, "a.c"), line};
    return (uint32_t)builder_add_site(model->builder, site);
}

void model_thread(Model *model, const char *name)
{
    Trace *trace = model->builder->trace;
    model->thread = (size_t)builder_thread(model->builder, 0, 100 + trace->threads.count);
    trace->threads.items[model->thread].name = model_name(model, name);
    model->open = -1;
    model->now = 0;
}

void model_begin(Model *model, uint32_t site)
{
    ZoneWriter *timeline = builder_zone_writer(model->builder, model->thread);
    ModelZone zone = {model->thread, timeline->zones->end, model->open, site, model->now, ABSENT,
                      ABSENT};
    if (!zone_writer_begin(timeline, model->now, site, 0) ||
        !vec_push(test_budget, &model->zones, zone))
        ck_abort();
    model->open = (int64_t)model->zones.count - 1;
}

void model_end(Model *model)
{
    ModelZone *zone = &model->zones.items[model->open];
    zone->self = zone->dur = model->now - zone->ts;
    model->open = zone->parent;
    if (!zone_writer_end(builder_zone_writer(model->builder, model->thread), model->now))
        ck_abort();
}

void model_zone(Model *model, uint32_t site, int64_t dur)
{
    model_begin(model, site);
    model->now += dur;
    model_end(model);
}

void model_frame(Model *model)
{
    Table *frames =
        builder_table(model->builder, model->builder->trace->frame_sets.items[0].frames);
    builder_add_row(model->builder, frames, [FRAME_TS] = model->now, [FRAME_DUR] = ABSENT);
}

Scope model_finish(Model *model)
{
    ModelZone *zones = model->zones.items;
    for (size_t i = 0; i < model->zones.count; i++)
        if (zones[i].parent >= 0 && zones[zones[i].parent].dur != ABSENT)
            zones[zones[i].parent].self -= zones[i].dur;
    model->trace = builder_finish(model->builder);
    builder_free(model->builder);
    release_with_test(model->trace);
    return (Scope){model->trace, NO_FILTER, test_budget, NULL, &model->error};
}

Model *model_random(size_t zones, uint32_t locations, size_t max_depth)
{
    Model *model = model_new();
    for (uint32_t i = 0; i < 2 * locations; i++) {
        char name[32];
        snprintf(name, sizeof name, "zone %u", i % locations);
        model_site(model, name, i % locations);
    }
    for (size_t depth = 0; model->zones.count < zones;) {
        model->now += (int64_t)random_below(UINT64_C(1) << random_below(14));
        if (model->zones.count == zones / 2 && model->thread == 0) {
            model_thread(model, "worker");
            depth = 0;
        } else if (depth < max_depth && (depth == 0 || random_below(2))) {
            uint64_t location = random_below(random_below(2) ? 2 : locations);
            model_begin(model, (uint32_t)(location + random_below(2) * locations));
            depth++;
        } else {
            model_end(model);
            depth--;
        }
    }
    return model;
}

bool model_in_scope(const ModelZone *zone, const Scope *scope)
{
    return zone->ts >= scope->filter.range.from && zone->ts < scope->filter.range.to &&
           (!scope->filter.threads || scope->filter.threads[zone->thread]);
}

Scope model_random_scope(const Model *model, Scope whole)
{
    static const bool only_worker[] = {false, true};
    uint64_t length = (uint64_t)model->now;
    whole.filter.range.from = (int64_t)random_below(length / 4);
    whole.filter.range.to = (int64_t)(length - random_below(length / 4));
    whole.filter.threads = random_below(2) ? only_worker : NULL;
    return whole;
}
