/* What the files of the Chrome importer share while they read one trace. Private to this folder.
 * Functions return false, or an index of -1, only when memory is refused. */
#ifndef IMPORT_CHROME_READER_H
#define IMPORT_CHROME_READER_H

#include "import/chrome/parse.h"
#include "import/import.h"

/* The event being read. Members that it lacks are NULL. */
typedef struct {
    const Token *ph, *ts, *dur, *pid, *tid, *name, *cat, *args;
    const Token *id, *id2, *scope, *loc, *bp, *bind_id, *flow_in, *flow_out, *sf;
} ChromeFields;

typedef struct {
    ChromeFields fields;
    const char *name, *category; /* never NULL */
    uint32_t process, track;
    int64_t ts, end; /* `end` is of a complete event */
} ChromeEvent;

/* A sample of a V8 profile, whose time is known once those before it are. */
typedef struct {
    int64_t chunk_ts, delta;
    uint32_t node; /* 1 + its index, or 0 */
    uint32_t order;
} ProfileSample;

/* The track of a profile that is a file of its own. */
#define NO_TRACK UINT32_MAX

typedef struct {
    uint64_t key;
    uint32_t track;
    int64_t start;       /* ABSENT until its Profile event is read */
    bool has_timestamps; /* in place of the deltas of its samples */
    VEC(ProfileSample) samples;
    size_t with_node, with_delta; /* how far the two lists that make up the samples have come */
} Profile;

/* One of the file's own `samples`, which need not name its process. */
typedef struct {
    int64_t ts;
    uint64_t pid, tid;
    uint32_t node;
    bool has_pid;
} LooseSample;

typedef struct {
    Import *import;
    ChromeEvent event;
    Buffer name, category, text, other_text; /* for the event, and for passing use */
    Json args;

    Map operations; /* the hash of an async operation's id to its number */
    uint64_t next_pid, known_events, stray_elements;
    int64_t rank; /* in a distributed job, or ABSENT */
    bool has_system_trace, is_from_pytorch;

    VEC(Profile) profiles;
    Map profile_numbers;
    VEC(LooseSample) loose_samples;
} ChromeReader;

/* events.c */
bool chrome_read_event(ChromeReader *reader, const Token *object);
/* Ids come as numbers, as numbers in quotes, in hexadecimal, or as names. Returns whether it is a
 * number; if not, `*id` is the name's hash, and the name is in `reader->text`. */
bool chrome_read_id(ChromeReader *reader, const Token *token, uint64_t *id);
/* Reads microseconds as nanoseconds. Returns whether it is a usable time. */
bool chrome_read_time(const Token *token, int64_t *ts);
/* 0 for a token with no text. */
StringId chrome_name(ChromeReader *reader, const Token *token);
/* Adds the complete event as a zone, with the flags of `slice`. */
bool chrome_add_zone(ChromeReader *reader, Slice slice);

/* producers.c: what the complete events of particular programs mean. */
bool chrome_read_complete(ChromeReader *reader);
/* Whether the event is a frame or a section, as our export writes them. */
bool chrome_is_no_zone(const ChromeReader *reader);
/* PyTorch's arrows from launches to GPU work only repeat what the arguments of both say. */
bool chrome_is_launch_arrow(const ChromeReader *reader);
bool chrome_read_devices(ChromeReader *reader, const Token *devices);
void chrome_mark_headings(ChromeReader *reader);
void chrome_label_with_rank(ChromeReader *reader);

/* profiles.c: samples. */
bool chrome_read_sample_event(ChromeReader *reader);
bool chrome_read_profile_member(ChromeReader *reader, ChromeMember member, const Token *value);
bool chrome_hand_over_samples(ChromeReader *reader);

#endif
