#include "analysis/compare/peers.h"
#include "analysis/frames/frames.h"
#include "analysis/name_match.h"
#include "store/zones.h"
#include "tools/call_scope.h"
#include "tools/rows.h"

enum { SETS_SHOWN = 10 };

typedef struct {
    Stragglers in_frames, overall;
    Divergences divergences;
    WaitedFor waited_for;
    bool has_peers;
} Findings;

static void write_process(Rows *rows, const Trace *trace, uint32_t index)
{
    const Process *process = &trace->processes.items[index];
    rows_int(rows, index);
    rows_text(rows, trace_string(trace, process->program));
    rows_int(rows, (int64_t)process->pid);
}

/* The last two cells of every row. */
static void write_host_and_label(Rows *rows, const Trace *trace, uint32_t index)
{
    const Process *process = &trace->processes.items[index];
    char host[256];
    process_host(trace, process, host, sizeof host);
    rows_text(rows, *host ? host : NULL);
    rows_text(rows, trace_string(trace, process->label));
}

static void write_stragglers(Call *call, const char *key, const Stragglers *found)
{
    static const Column columns[] = {
        {"process_id", CELL_INTEGER, UNIT_ID},
        {"program", CELL_TEXT},
        {"pid", CELL_INTEGER, UNIT_ID},
        {"frame", CELL_INTEGER, UNIT_ID},
        {"zone", CELL_TEXT},
        {"self_ns", CELL_INTEGER, UNIT_NS},
        {"peer_median_ns", CELL_INTEGER, UNIT_NS},
        {"excess_ns", CELL_INTEGER, UNIT_NS},
        {"peers", CELL_INTEGER},
        {"zone_id", CELL_INTEGER, UNIT_ID},
        {"ts", CELL_INTEGER, UNIT_MOMENT},
        {"host", CELL_TEXT},
        {"label", CELL_TEXT},
    };
    Json *json = call->reply;
    json_object(json, key);
    Rows rows =
        rows_begin_fixed(call, columns, COUNT_OF(columns), (uint64_t)arg_integer(call, "limit"));
    for (size_t i = 0; i < found->count && rows_next(&rows); i++) {
        const Straggler *one = &found->items[i];
        write_process(&rows, call->trace, one->process);
        rows_int(&rows, one->frame);
        rows_text(&rows, trace_site_name(call->trace, one->site));
        const int64_t values[] = {
            one->self_ns, one->peer_median_ns, one->self_ns - one->peer_median_ns,
            one->peers,   one->zone_id,        one->ts};
        for (size_t j = 0; j < COUNT_OF(values); j++)
            rows_int(&rows, values[j]);
        write_host_and_label(&rows, call->trace, one->process);
    }
    rows_end(&rows);
    json_end_object(json);
}

static void write_step(Rows *rows, const Trace *trace, int64_t site, int64_t depth)
{
    rows_text(rows, site == ABSENT ? NULL : trace_site_name(trace, site));
    rows_int(rows, depth);
}

static void write_divergences(Call *call, const Divergences *found)
{
    static const Column columns[] = {
        {"process_id", CELL_INTEGER, UNIT_ID},
        {"program", CELL_TEXT},
        {"pid", CELL_INTEGER, UNIT_ID},
        {"thread", CELL_TEXT},
        {"frame", CELL_INTEGER, UNIT_ID},
        {"zone", CELL_TEXT},
        {"depth", CELL_INTEGER},
        {"expected_zone", CELL_TEXT},
        {"expected_depth", CELL_INTEGER},
        {"agreeing_peers", CELL_INTEGER},
        {"position", CELL_INTEGER},
        {"zone_id", CELL_INTEGER, UNIT_ID},
        {"ts", CELL_INTEGER, UNIT_MOMENT},
        {"host", CELL_TEXT},
        {"label", CELL_TEXT},
    };
    const Trace *trace = call->trace;
    Json *json = call->reply;
    json_object(json, "divergences");
    Rows rows =
        rows_begin_fixed(call, columns, COUNT_OF(columns), (uint64_t)arg_integer(call, "limit"));
    for (size_t i = 0; i < found->count && rows_next(&rows); i++) {
        const Divergence *one = &found->items[i];
        const Thread *thread = &trace->threads.items[one->thread];
        int64_t zone[TABLE_MAX_COLUMNS] = {[ZONE_SITE] = ABSENT, [ZONE_DEPTH] = ABSENT},
                id = ABSENT;
        if (one->row != ABSENT) {
            table_get_row(trace_thread_table(trace, one->thread, TABLE_ZONES), (uint64_t)one->row,
                          zone);
            id = zone_id(trace, one->thread, (uint64_t)one->row);
        }
        write_process(&rows, trace, thread->process);
        rows_text(&rows, trace_string(trace, thread->name));
        rows_int(&rows, one->frame);
        write_step(&rows, trace, zone[ZONE_SITE], zone[ZONE_DEPTH]);
        write_step(&rows, trace, one->expected_site, one->expected_depth);
        rows_int(&rows, (int64_t)one->agreeing);
        rows_int(&rows, (int64_t)one->position);
        rows_int(&rows, id);
        rows_int(&rows, one->ts);
        write_host_and_label(&rows, trace, thread->process);
    }
    rows_end(&rows);
    json_end_object(json);
}

static void write_waited_for(Call *call, const WaitedFor *found)
{
    static const Column columns[] = {
        {"process_id", CELL_INTEGER, UNIT_ID},
        {"program", CELL_TEXT},
        {"pid", CELL_INTEGER, UNIT_ID},
        {"collectives", CELL_INTEGER},
        {"came_last", CELL_INTEGER},
        {"others_waited_ns", CELL_INTEGER, UNIT_NS},
        {"own_wait_ns", CELL_INTEGER, UNIT_NS},
        {"other_work_ns", CELL_INTEGER, UNIT_NS},
        {"host", CELL_TEXT},
        {"label", CELL_TEXT},
    };
    json_object(call->reply, "waited_for");
    Rows rows =
        rows_begin_fixed(call, columns, COUNT_OF(columns), (uint64_t)arg_integer(call, "limit"));
    for (size_t i = 0; i < found->count && rows_next(&rows); i++) {
        const RankWaits *one = &found->items[i];
        write_process(&rows, call->trace, one->process);
        const int64_t values[] = {one->collectives, one->came_last, one->others_waited_ns,
                                  one->own_wait_ns, one->other_work_ns};
        for (size_t j = 0; j < COUNT_OF(values); j++)
            rows_int(&rows, values[j]);
        write_host_and_label(&rows, call->trace, one->process);
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

/* A process that has no peer is in no other table. */
static void write_sets(Call *call, const PeerSets *sets)
{
    static const Column columns[] = {{"program", CELL_TEXT},
                                     {"processes", CELL_INTEGER},
                                     {"first_process_id", CELL_INTEGER, UNIT_ID}};
    json_object(call->reply, "peer_sets");
    uint64_t limit = (uint64_t)arg_integer(call, "limit");
    Rows rows =
        rows_begin_fixed(call, columns, COUNT_OF(columns), limit > SETS_SHOWN ? limit : SETS_SHOWN);
    for (size_t i = 0; i < sets->count && rows_next(&rows); i++) {
        uint32_t first = sets->items[i].items[0];
        rows_text(&rows, trace_string(call->trace, call->trace->processes.items[first].program));
        rows_int(&rows, (int64_t)sets->items[i].count);
        rows_int(&rows, first);
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

static bool pick_processes(Call *call, Filter *filter, size_t *count)
{
    const Trace *trace = call->trace;
    NameMatch match = {.near.wanted = arg_string(call, "program")};
    *count = trace->processes.count;
    if (!match.near.wanted)
        return true;
    for (size_t i = 0; i < trace->processes.count; i++)
        name_offer(&match, trace_string(trace, trace->processes.items[i].program));
    if (!name_was_found(&match, "program", call->error))
        return false;
    bool *picked = mem_zeroed(call->budget, trace->processes.count, sizeof *picked);
    for (size_t i = 0; picked && i < trace->processes.count; i++) {
        const char *program = trace_string(trace, trace->processes.items[i].program);
        picked[i] = name_compare(match.near.wanted, program) == match.best;
        *count -= !picked[i];
    }
    filter->processes = picked;
    return picked || call_out_of_memory(call);
}

static bool pick_frame_sets(Call *call, Peers *peers)
{
    const Trace *trace = call->trace;
    const char *typed = arg_string(call, "frame_set");
    NameMatch match = {.near.wanted = typed};
    for (size_t i = 0; typed && i < trace->frame_sets.count; i++)
        name_offer(&match, trace_frame_set_name(trace, i));
    if (typed && !name_was_found(&match, "frame set", call->error))
        return false;
    const FrameSet **sets = mem_zeroed(call->budget, trace->processes.count, sizeof(FrameSet *));
    if (sets && !typed)
        peers_choose_frame_sets(trace, sets);
    for (size_t i = trace->frame_sets.count; sets && typed && i-- > 0;)
        if (name_compare(match.near.wanted, trace_frame_set_name(trace, i)) == match.best &&
            frames_count_whole(trace, &trace->frame_sets.items[i]))
            sets[trace->frame_sets.items[i].process] = &trace->frame_sets.items[i];
    peers->frame_sets = sets;
    return sets || call_out_of_memory(call);
}

static bool search(Call *call, const Peers *peers, Findings *found)
{
    /* One more than is shown tells whether the table is cut. */
    size_t most = (size_t)arg_integer(call, "limit") + 1;
    found->has_peers = true;
    return peers_find_stragglers(peers, true, most, &found->in_frames) &&
           peers_find_stragglers(peers, false, most, &found->overall) &&
           peers_find_divergences(peers, &found->divergences);
}

static bool search_each_set(Call *call, const Peers *peers, PeerSets *sets, Findings *found)
{
    if (!peers_find_alike(peers, sets))
        return false;
    for (size_t i = 0; i < sets->count; i++) {
        Peers alike;
        if (sets->items[i].count > 1 &&
            (!peers_narrow(peers, &sets->items[i], &alike) || !search(call, &alike, found)))
            return false;
    }
    return true;
}

static bool run(Call *call)
{
    Peers peers = {0};
    size_t count;
    if (!call_scope(call, call->trace, &peers.scope) ||
        !(peers.kinds = peers_find_kinds(&peers.scope)) ||
        !pick_processes(call, &peers.scope.filter, &count) || !pick_frame_sets(call, &peers))
        return false;
    if (count < 2)
        return fail(
            call->error, ERROR_INVALID_ARGUMENT,
            "this needs a group with at least two processes, and has %zu. collect and group "
            "make one. To set two captures side by side, use compare.",
            count);

    Findings found = {0};
    PeerSets sets = {0};
    bool takes_all = strcmp(arg_string(call, "peers"), "all") == 0;
    if (!(takes_all ? search(call, &peers, &found)
                    : search_each_set(call, &peers, &sets, &found)) ||
        !peers_find_waited_for(&peers, &found.waited_for))
        return false;
    json_int(call->reply, "processes", (int64_t)count);
    if (!found.has_peers)
        json_string(call->reply, "note",
                    "no two processes do the same job; peers=all compares them all the same");
    else if (call->trace->windowed)
        json_string(call->reply, "note",
                    "old zones were dropped, so sequences may diverge only because they start at "
                    "different places");
    if (sets.count > 1)
        write_sets(call, &sets);
    if (found.waited_for.count)
        write_waited_for(call, &found.waited_for);
    write_stragglers(call, "stragglers", &found.in_frames);
    write_stragglers(call, "overall", &found.overall);
    write_divergences(call, &found.divergences);
    return true;
}

const Tool compare_processes_tool = {
    .name = "compare_processes",
    .title = "Compare the processes of a group",
    .description =
        "Where copies of a program disagree. stragglers: the process, frame and zone furthest "
        "above "
        "its peers' median self time; overall: over all frames; divergences: where a thread first "
        "runs another zone (null: none); waited_for: the rank that comes last to collectives.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"program", ARG_STRING, .help = "Only the processes with this name, or containing it"},
            {"peers", ARG_STRING, "alike: those with the same program and zones",
             .fallback = "alike", .choices = "alike|all", .brief = BRIEF_NAME_ONLY},
            {"thread", ARG_STRING, .help = "Only the threads with this name"},
            {"frame_set", ARG_STRING, .help = "Whose frames to compare; by default the first"},
            ARGS_RANGE,
            {"limit", ARG_INTEGER, "Most rows in each table", .fallback = "5", .min = 1,
             .max = 100000},
            {0},
        },
    .run = run,
    .view = "processes",
};
