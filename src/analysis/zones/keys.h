/* What zones can be grouped by. Each key gives a zone a small number, and the numbers of several
 * keys are the digits of one code, so a grouping by any keys is a grouping by one integer. Once
 * opened, ZoneKeys may be read by any number of threads. Memory is the scope's budget's. */
#ifndef ANALYSIS_ZONES_KEYS_H
#define ANALYSIS_ZONES_KEYS_H

#include "analysis/zones/labels.h"
#include "analysis/zones/scan.h"

typedef enum {
    BY_SITE,
    BY_NAME,
    BY_TEXT,
    BY_THREAD, /* for a GPU zone, the one that launched it */
    BY_PROCESS,
    BY_PARENT, /* the enclosing zone's name, as in BY_NAME */
    BY_FRAME,  /* the frame in which it begins: see zone_frame_set */
    BY_TIME,   /* the bucket in which it begins; buckets start at multiples of their length */
    BY_PARENT_SITE,
    ZONE_KEY_COUNT
} ZoneKey;

typedef struct {
    ZoneKey keys[ZONE_KEY_COUNT];
    size_t count;
    int64_t bucket_ns; /* for BY_TIME; 0 chooses a round length that gives a few dozen buckets */
} Grouping;

/* Adds the keys in a list such as "name, parent". An unknown one is an error. */
bool grouping_parse(Grouping *grouping, const char *list, Error *error);
void grouping_add(Grouping *grouping, ZoneKey key); /* unless it has it */
bool grouping_has(const Grouping *grouping, ZoneKey key);

typedef struct {
    const Trace *trace;
    Budget *budget;
    Grouping by; /* with the bucket_ns in use */
    uint64_t code_count;
    struct {
        uint64_t base, unit; /* a key's digit is code / unit % base */
        int64_t origin;      /* the frame or bucket whose digit is 1; 0 stands for none */
    } digits[ZONE_KEY_COUNT];
    /* By LabelKind; only those that the keys need are open. */
    ZoneLabels labels[LABEL_TEXT + 1];
    Labeller labellers[LABEL_TEXT + 1];
    const FrameSet **frame_sets; /* by process */
} ZoneKeys;

bool zone_keys_open(const Scope *scope, TableKind kind, const Grouping *by, ZoneKeys *keys);

/* One worker's place in the scan. Start it zeroed, and give it each of the worker's spans. */
typedef struct {
    Enclosing parents, parent_sites;
} KeyReader;

/* Gives each zone's code. Returns false when out of memory. */
bool zone_keys_read(const ZoneKeys *keys, KeyReader *reader, const Track *track, Span span,
                    int64_t *codes);

/* Whether zones of one site all have the same code, and if so which. */
bool zone_keys_follow_sites(const ZoneKeys *keys);
uint64_t zone_keys_of_site(const ZoneKeys *keys, size_t site);

/* For sites, names, texts and parents. Its fields are NULL for none, and for a key not in use. */
const ZoneLabel *zone_key_label(const ZoneKeys *keys, uint64_t code, ZoneKey key);
/* For the other keys: the index of the thread or process, the frame's number or the bucket's start.
 * ABSENT for none, and for a key not in use. */
int64_t zone_key_value(const ZoneKeys *keys, uint64_t code, ZoneKey key);
/* The name, or without that key the site's; NULL if it has neither key. */
const char *zone_key_name(const ZoneKeys *keys, uint64_t code);
/* The same for the parent. */
const char *zone_key_parent(const ZoneKeys *keys, uint64_t code);
/* The process, which a thread also tells; else ABSENT. */
int64_t zone_key_process(const ZoneKeys *keys, uint64_t code);
/* Orders codes by each key in turn: labels by name, the others by value. */
int zone_keys_compare(const ZoneKeys *keys, uint64_t a, uint64_t b);

/* The set whose frames BY_FRAME counts: the process's first that has any, which is the default set
 * if the program marks it. NULL if there is none. */
const FrameSet *zone_frame_set(const ZoneKeys *keys, size_t process);

#endif
