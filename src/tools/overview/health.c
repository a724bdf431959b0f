/* Findings on how the program and its capture fared. */
#include "analysis/messages.h"
#include "base/clock.h"
#include "store/zones.h"
#include "tools/overview/findings.h"
#include "tools/phrases.h"

enum { CRASH_FRAMES = 6, OPEN_ZONES = 8, NAME_BYTES = 80, MESSAGE_BYTES = 200 };

static void write_open_zones(Json *json, const Trace *trace, const Table *zones, uint64_t row)
{
    json_array(json, "open_zones");
    for (size_t shown = 0; row != NO_ROW && shown < OPEN_ZONES; shown++) {
        json_excerpt(json, NULL, trace_site_name(trace, table_get(zones, row, ZONE_SITE)),
                     NAME_BYTES);
        row = zone_parent(zones, row);
    }
    if (row != NO_ROW)
        json_printf(json, NULL, "... %lld more", (long long)table_get(zones, row, ZONE_DEPTH) + 1);
    json_end_array(json);
}

static void write_crash(Overview *overview, size_t process, int64_t crashes)
{
    const Trace *trace = overview->scope.trace;
    const Crash *crash = &trace->processes.items[process].crash;
    const Table *zones = trace_thread_table(trace, crash->thread, TABLE_ZONES);
    /* Not at the crash's time, which Tracy's files have too early if the program uses fibers. */
    uint64_t row = zone_open_at(zones, TIME_LIMIT);
    finding_say(overview, "The program crashed at %s on %s%s", format_duration(crash->ts).text,
                phrase_thread(trace, crash->thread).text, phrase_in_process(trace, process).text);
    if (row != NO_ROW)
        finding_say(overview, ", inside zone %s",
                    phrase_quoted(trace_site_name(trace, table_get(zones, row, ZONE_SITE))).text);
    finding_say(overview, ".");
    if (crashes > 1)
        finding_say(overview, " It is the first of %lld processes to crash.", (long long)crashes);

    Json *json = finding_begin(overview, FINDING_CRASH);
    json_excerpt(json, "reason", trace_string(trace, crash->message), MESSAGE_BYTES);
    json_int(json, "ts", crash->ts);
    json_callstack(json, "callstack", trace, crash->callstack, CRASH_FRAMES);
    write_open_zones(json, trace, zones, row);
    finding_next_unfiltered(overview, json, "query");
    json_string(json, "sql",
                "SELECT c.process_id, function, file, line FROM crashes c "
                "LEFT JOIN callstack_frames USING (callstack_id) ORDER BY ts, depth");
    finding_end(json, true);
}

bool find_crash(Overview *overview)
{
    const Trace *trace = overview->scope.trace;
    size_t first = 0;
    int64_t crashes = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const Crash *crash = &trace->processes.items[i].crash;
        if (crash->happened && filter_has_process(&overview->scope.filter, i) &&
            (crashes++ == 0 || crash->ts < trace->processes.items[first].crash.ts))
            first = i;
    }
    if (crashes)
        write_crash(overview, first, crashes);
    return true;
}

static const char *early_end(const Process *process)
{
    switch (process->end_reason) {
    case END_CRASHED:
        return process->crash.happened ? NULL : "the program died without a crash report";
    case END_CONNECTION_LOST:
        return "the connection was lost, as when a program is killed";
    case END_MEMORY_LIMIT:
        return "it reached its memory limit";
    case END_PROTOCOL_ERROR:
        return "the stream broke the protocol";
    default:
        return NULL;
    }
}

bool find_gaps(Overview *overview)
{
    const Trace *trace = overview->scope.trace;
    int64_t early = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const char *why = early_end(&trace->processes.items[i]);
        if (why && filter_has_process(&overview->scope.filter, i) && early++ == 0)
            finding_say(overview, "The capture ended early%s: %s. ",
                        phrase_in_process(trace, i).text, why);
    }
    if (early > 1)
        finding_say(overview, "%lld processes ended early in all. ", (long long)early);
    if (trace->partial)
        finding_say(overview, "The input is cut short, so events and names may be missing. ");
    if (overview->summary.size) {
        buffer_truncate(&overview->summary, overview->summary.size - 1);
        finding_end(finding_begin(overview, FINDING_INCOMPLETE), false);
    }
    return true;
}

bool find_oddities(Overview *overview)
{
    const Trace *trace = overview->scope.trace;
    int64_t counts[ODDITY_COUNT] = {0};
    Oddity commonest = 0;
    for (Oddity oddity = 0; oddity < ODDITY_COUNT; oddity++) {
        for (size_t i = 0; i < trace->processes.count; i++)
            if (filter_has_process(&overview->scope.filter, i))
                counts[oddity] += (int64_t)trace->processes.items[i].oddities[oddity];
        commonest = counts[oddity] > counts[commonest] ? oddity : commonest;
    }
    if (counts[commonest] == 0)
        return true;
    finding_say(overview, "The capture has oddities; the commonest is that %s.",
                oddity_meaning(commonest));
    Json *json = finding_begin(overview, FINDING_ODDITIES);
    json_object(json, "counts");
    for (Oddity oddity = 0; oddity < ODDITY_COUNT; oddity++)
        if (counts[oddity])
            json_int(json, oddity_name(oddity), counts[oddity]);
    json_end_object(json);
    finding_end(json, false);
    return true;
}

bool find_error_messages(Overview *overview)
{
    const Trace *trace = overview->scope.trace;
    MessageRefs errors;
    if (!messages_find(&overview->scope, NULL, SEVERITY_ERROR, &errors))
        return false;
    if (errors.count == 0)
        return true;
    const MessageRef *first = errors.items;
    finding_say(overview, "The log has %s; the first, at %s%s, is %s.",
                phrase_count((int64_t)errors.count, "error").text, format_duration(first->ts).text,
                phrase_in_process(trace, first->process).text,
                phrase_quoted(trace_name(trace, message_get(trace, first, MESSAGE_TEXT))).text);
    Json *json = finding_begin(overview, FINDING_ERRORS);
    json_int(json, "count", (int64_t)errors.count);
    finding_next(overview, json, "messages", ABSENT);
    json_string(json, "min_severity", "error");
    finding_end(json, true);
    return true;
}
