/* Traces of zones for tests, each with a plain list of its zones to work out answers from. */
#ifndef SUPPORT_ZONE_MODEL_H
#define SUPPORT_ZONE_MODEL_H

#include "analysis/scope.h"
#include "store/zone_writer.h"
#include "support/support.h"

typedef struct {
    size_t thread;
    uint64_t row;
    int64_t parent; /* index in Model.zones, or -1 */
    uint32_t site;
    int64_t ts, dur, self; /* the last two are ABSENT until it ends */
} ModelZone;

typedef struct {
    Builder *builder;
    Trace *trace; /* after model_finish; released with the test */
    VEC(ModelZone) zones;
    size_t thread;
    int64_t open, now; /* the innermost open zone, or -1; the thread's clock */
    Error error;
} Model;

Trace *release_with_test(Trace *trace);

/* With one process and a thread "main". */
Model *model_new(void);
StringId model_name(Model *model, const char *name);
uint32_t model_site(Model *model, const char *name, uint32_t line);
/* Goes on at time 0 on a new thread. */
void model_thread(Model *model, const char *name);
void model_begin(Model *model, uint32_t site);
void model_end(Model *model);
void model_zone(Model *model, uint32_t site, int64_t dur);
void model_frame(Model *model);
Scope model_finish(Model *model);

/* Two threads whose last zones never end. Site i + `locations` is a duplicate of site i, and they
 * are named "zone i". Half of all zones are of the first two locations. */
Model *model_random(size_t zones, uint32_t locations, size_t max_depth);
bool model_in_scope(const ModelZone *zone, const Scope *scope);
/* A random time range, on one thread or on both. */
Scope model_random_scope(const Model *model, Scope whole);

#endif
