/* Samples, in their two forms. A V8 profile has a tree of `nodes`, the node of each sample, and
 * the times between samples; it is a file of its own, or comes in chunks among the events. Its
 * early versions nest the nodes under a `head`, and list `timestamps`. The other form has a tree of
 * `stackFrames`, which samples name by `sf`. */
#include "import/chrome/reader.h"

/* In place of a profile's key, which is else a hash. */
enum { FILE_PROFILE = 1, FILE_STACK_FRAMES = 2 };

static int64_t find_node(ChromeReader *reader, uint64_t tree, const Token *id)
{
    uint64_t number;
    chrome_read_id(reader, id, &number);
    return import_stack_node(reader->import, hash_pair(tree, number));
}

/* Either may be -1, which gives false. */
static bool set_caller(ChromeReader *reader, int64_t node, int64_t caller)
{
    if (node >= 0 && caller >= 0)
        reader->import->nodes.items[node].caller = (uint32_t)caller + 1;
    return node >= 0 && caller >= 0;
}

static bool read_parent(ChromeReader *reader, uint64_t tree, int64_t node, const Token *object)
{
    const Token *parent = token_member(object, "parent");
    return !parent || set_caller(reader, node, find_node(reader, tree, parent));
}

/* `call` holds the function's name and place, in which lines count from `first_line`. */
static bool read_call_node(ChromeReader *reader, uint64_t tree, const Token *object,
                           const Token *call, int first_line)
{
    int64_t node = find_node(reader, tree, token_member(object, "id")), line = -1;
    if (node < 0)
        return false;
    const Token *name = token_member(call, "functionName");
    StringId function = chrome_name(reader, name);
    token_scaled(token_member(call, "lineNumber"), 0, &line);
    StackNode *found = &reader->import->nodes.items[node];
    found->is_idle = token_equals(name, "(idle)");
    if (!token_equals(name, "(root)"))
        found->frame =
            (StackFrame){function ? function : import_name(reader->import, "(anonymous)"),
                         chrome_name(reader, token_member(call, "url")),
                         line < first_line ? 0 : (uint32_t)(line - first_line) + 1};

    const Token *children = token_member(object, "children");
    FOR_ITEMS (child, children) {
        const Token *id = child->kind == TOKEN_OBJECT ? token_member(child, "id") : child;
        if (!set_caller(reader, find_node(reader, tree, id), node))
            return false;
    }
    return read_parent(reader, tree, node, object);
}

static bool read_node(ChromeReader *reader, uint64_t tree, const Token *object)
{
    const Token *call = token_member(object, "callFrame");
    return !call || read_call_node(reader, tree, object, call, 0);
}

static bool read_nested_nodes(ChromeReader *reader, const Token *head)
{
    for (const Token *token = head; token < head + head->span; token++)
        if (token_member(token, "functionName") && token_member(token, "id") &&
            !read_call_node(reader, FILE_PROFILE, token, token, 1))
            return false;
    return true;
}

/* NULL on failure. */
static Profile *find_profile(ChromeReader *reader, uint64_t key, uint32_t track)
{
    Budget *scratch = reader->import->scratch;
    uint64_t *number = map_slot(scratch, &reader->profile_numbers, key);
    if (number && !*number && vec_push(scratch, &reader->profiles, (Profile){key, track, ABSENT}))
        *number = reader->profiles.count;
    return number && *number ? &reader->profiles.items[*number - 1] : NULL;
}

/* Nodes and deltas are two lists, in either order. `*next` counts the items of one of them. */
static ProfileSample *next_sample(ChromeReader *reader, Profile *profile, size_t *next)
{
    ProfileSample blank = {reader->event.ts, ABSENT, 0, (uint32_t)*next};
    if (*next == profile->samples.count &&
        !vec_push(reader->import->scratch, &profile->samples, blank))
        return NULL;
    return &profile->samples.items[(*next)++];
}

static bool read_sample(ChromeReader *reader, Profile *profile, const Token *id)
{
    ProfileSample *sample = next_sample(reader, profile, &profile->with_node);
    int64_t node = sample ? find_node(reader, profile->key, id) : -1;
    if (node >= 0)
        sample->node = (uint32_t)node + 1;
    return node >= 0;
}

static bool read_delta(ChromeReader *reader, Profile *profile, const Token *delta)
{
    ProfileSample *sample = next_sample(reader, profile, &profile->with_delta);
    if (sample)
        token_scaled(delta, 3, &sample->delta);
    return sample != NULL;
}

static bool read_chunk(ChromeReader *reader, Profile *profile, const Token *data)
{
    const Token *inner = token_member(data, "cpuProfile");
    const Token *nodes = token_member(inner, "nodes"), *samples = token_member(inner, "samples");
    const Token *deltas = token_member(data, "timeDeltas");
    deltas = deltas ? deltas : token_member(inner, "timeDeltas");
    profile->with_node = profile->with_delta = profile->samples.count;
    FOR_ITEMS (node, nodes)
        if (!read_node(reader, profile->key, node))
            return false;
    FOR_ITEMS (id, samples)
        if (!read_sample(reader, profile, id))
            return false;
    FOR_ITEMS (delta, deltas)
        if (!read_delta(reader, profile, delta))
            return false;
    return true;
}

bool chrome_read_sample_event(ChromeReader *reader)
{
    const ChromeEvent *event = &reader->event;
    if (event->fields.sf) {
        int64_t node = find_node(reader, FILE_STACK_FRAMES, event->fields.sf);
        return node >= 0 &&
               import_sample(reader->import, (Sample){event->ts, event->track, (uint32_t)node});
    }
    const Token *data = token_member(event->fields.args, "data");
    bool is_chunk = strcmp(event->name, "ProfileChunk") == 0;
    bool is_whole = strcmp(event->name, "CpuProfile") == 0;
    if (!is_chunk && !is_whole && strcmp(event->name, "Profile") != 0)
        return import_count(reader->import, event->process, ODDITY_SKIPPED_SAMPLE);
    uint64_t id = reader->known_events;
    if (!is_whole)
        chrome_read_id(reader, event->fields.id, &id);
    Profile *profile =
        find_profile(reader, hash_pair(hash_pair(event->process, is_whole), id), event->track);
    if (!profile)
        return false;
    /* Chunks come from the sampler's thread. The Profile event is on the thread that is sampled. */
    if (!is_chunk) {
        const Token *holder = is_whole ? token_member(data, "cpuProfile") : data;
        profile->track = event->track;
        if (!chrome_read_time(token_member(holder, "startTime"), &profile->start))
            profile->start = event->ts;
    }
    return read_chunk(reader, profile, data);
}

static bool read_stack_frames(ChromeReader *reader, const Token *frames)
{
    FOR_KEYS (id, frames) {
        int64_t node = find_node(reader, FILE_STACK_FRAMES, id);
        if (node < 0)
            return false;
        StackNode *found = &reader->import->nodes.items[node];
        found->frame.function = chrome_name(reader, token_member(id + 1, "name"));
        found->module = chrome_name(reader, token_member(id + 1, "category"));
        if (!read_parent(reader, FILE_STACK_FRAMES, node, id + 1))
            return false;
    }
    return true;
}

static bool read_loose_sample(ChromeReader *reader, const Token *object)
{
    LooseSample sample;
    const Token *frame = token_member(object, "sf"), *pid = token_member(object, "pid");
    if (!frame || !chrome_read_time(token_member(object, "ts"), &sample.ts)) {
        reader->stray_elements++;
        return true;
    }
    sample.has_pid = pid != NULL;
    chrome_read_id(reader, pid, &sample.pid);
    chrome_read_id(reader, token_member(object, "tid"), &sample.tid);
    int64_t node = find_node(reader, FILE_STACK_FRAMES, frame);
    sample.node = (uint32_t)node;
    return node >= 0 && vec_push(reader->import->scratch, &reader->loose_samples, sample);
}

/* -1 on failure, which a `process` of -1 is too. */
static int64_t track_in(Import *import, int64_t process, uint64_t tid)
{
    return process < 0 ? -1 : import_track(import, (uint32_t)process, tid);
}

bool chrome_read_profile_member(ChromeReader *reader, ChromeMember member, const Token *value)
{
    if (member == MEMBER_STACK_FRAMES)
        return read_stack_frames(reader, value);
    if (member == MEMBER_SAMPLES && value->kind == TOKEN_OBJECT)
        return read_loose_sample(reader, value);
    if (member == MEMBER_NODES)
        return read_node(reader, FILE_PROFILE, value);
    if (member == MEMBER_HEAD)
        return read_nested_nodes(reader, value);
    Profile *profile = find_profile(reader, FILE_PROFILE, NO_TRACK);
    if (!profile)
        return false;
    profile->has_timestamps |= member == MEMBER_TIMESTAMPS;
    if (member == MEMBER_START_TIME && !chrome_read_time(value, &profile->start))
        profile->start = ABSENT;
    reader->event.ts = 0;
    return member == MEMBER_START_TIME ||
           (member == MEMBER_SAMPLES ? read_sample : read_delta)(reader, profile, value);
}

static int compare_samples(const void *left, const void *right)
{
    const ProfileSample *a = left, *b = right;
    return a->chunk_ts != b->chunk_ts ? ORDER_OF(a->chunk_ts, b->chunk_ts)
                                      : ORDER_OF(a->order, b->order);
}

static bool hand_over_profile(Import *import, Profile *profile)
{
    if (profile->track == NO_TRACK && (!profile->with_node || !profile->with_delta))
        return true;
    int64_t track = profile->track != NO_TRACK ? profile->track
                                               : track_in(import, import_process(import, 0, 0), 0);
    if (track < 0)
        return false;
    vec_sort(&profile->samples, compare_samples);
    /* Without its start, which a trace's ring buffer may have lost, no sample has a time. */
    int64_t ts = profile->start;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const ProfileSample *sample = &profile->samples.items[i];
        int64_t next;
        ts = profile->has_timestamps ? 0 : ts;
        bool is_timed = ts != ABSENT && sample->delta != ABSENT &&
                        !__builtin_add_overflow(ts, sample->delta, &next) &&
                        import_time_is_usable(next);
        ts = is_timed ? next : ts;
        if (!is_timed || !sample->node)
            import_count(import, import->tracks.items[track].process, ODDITY_SKIPPED_SAMPLE);
        else if (!import_sample(import, (Sample){ts, (uint32_t)track, sample->node - 1}))
            return false;
    }
    vec_free(&profile->samples);
    return true;
}

/* A sample with no pid belongs to the first process that has its thread, or else to the first. */
static bool hand_over_loose_samples(ChromeReader *reader)
{
    Import *import = reader->import;
    Map owners = {0};
    for (size_t i = import->tracks.count; i > 0 && reader->loose_samples.count; i--)
        if (!map_put(import->scratch, &owners, import->tracks.items[i - 1].tid,
                     import->tracks.items[i - 1].process))
            return false;
    for (size_t i = 0; i < reader->loose_samples.count; i++) {
        const LooseSample *sample = &reader->loose_samples.items[i];
        const uint64_t *owner = map_find(&owners, sample->tid);
        int64_t process = owner ? (int64_t)*owner : 0;
        if (sample->has_pid || !import->processes.count)
            process = import_process(import, sample->pid, sample->pid);
        int64_t track = track_in(import, process, sample->tid);
        if (track < 0 ||
            !import_sample(import, (Sample){sample->ts, (uint32_t)track, sample->node}))
            return false;
    }
    return true;
}

bool chrome_hand_over_samples(ChromeReader *reader)
{
    for (size_t i = 0; i < reader->profiles.count; i++)
        if (!hand_over_profile(reader->import, &reader->profiles.items[i]))
            return false;
    return hand_over_loose_samples(reader);
}
