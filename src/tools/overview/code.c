/* The finding on the hottest source lines. */
#include "analysis/code/hot_lines.h"
#include "analysis/code/source_text.h"
#include "base/clock.h"
#include "tools/overview/findings.h"
#include "tools/phrases.h"

/* Small rows of libraries whose callers were lost may lie between the lines that are told. */
enum { TOP_LINES = 5, TOP_ROWS = 12, FEWEST_SAMPLES = 30, SOURCE_BYTES = 120 };
enum { LEAST_PERCENT = 10, LEAST_PERCENT_AFTER_THE_FIRST = 5 };

static const CodeFrame *frame_of(const HotLines *lines, const HotLine *line)
{
    return &lines->code.frames.items[line->frame];
}

/* The CPU time that a line's samples stand for; 0 if the capture does not give their period. */
static int64_t cost_of(const HotLines *lines, const HotLine *line)
{
    const Trace *trace = lines->code.scope->trace;
    uint32_t process = trace->locations.items[frame_of(lines, line)->location].process;
    return hot_line_total(line) * trace->processes.items[process].sampling_period;
}

/* In a program that is mostly idle, even the hottest line costs nothing worth a finding. */
static bool is_hot(const Overview *overview, const HotLines *lines, const HotLine *line,
                   int least_percent)
{
    FrameOwner owner = frame_of(lines, line)->owner;
    if (owner == OWNER_LIBRARY)
        least_percent = LEAST_PERCENT;
    if ((owner != OWNER_USER && owner != OWNER_LIBRARY) || hot_line_total(line) < FEWEST_SAMPLES ||
        hot_line_total(line) * 100 < lines->total * least_percent)
        return false;
    int64_t cost = cost_of(lines, line);
    return cost == 0 || cost >= overview->working_ns / 50;
}

/* A Chrome trace gives only the line at which a function begins. */
static bool is_unsure(const Overview *overview, const HotLine *line)
{
    return trace_origin(overview->scope.trace) == ORIGIN_CHROME ||
           line->unsure_samples * 2 > hot_line_total(line);
}

static void say_line(Overview *overview, const HotLines *lines, const HotLine *line)
{
    const CodeFrame *frame = frame_of(lines, line);
    finding_say(overview, "%s", phrase_quoted(lines->code.functions.items[frame->function]).text);
    if (frame->owner == OWNER_USER)
        finding_say(overview, " %s %.80s:%u", is_unsure(overview, line) ? "near" : "at",
                    source_base_name(frame->file), frame->line);
    else
        finding_say(overview, ", called from an unknown line");
    finding_say(overview, " (%s", phrase_share(hot_line_total(line), lines->total).text);
    if (cost_of(lines, line) > 0)
        finding_say(overview, ", %s", format_duration(cost_of(lines, line)).text);
    if (line->callee_samples > line->samples)
        finding_say(overview, ", mostly in %s", phrase_quoted(line->callee).text);
    if (line->usual_zone)
        finding_say(overview, ", zone %s", phrase_quoted(line->usual_zone).text);
    finding_say(overview, ")");
}

bool find_hot_lines(Overview *overview)
{
    const Scope *scope = &overview->scope;
    if (!trace_count(scope->trace, TABLE_SAMPLES) || !samples_can_be_filtered(scope, false))
        return true;
    HotLines lines;
    if (!hot_lines_find(scope, &(SampleQuestion){0}, NULL, &lines) ||
        !hot_lines_add_zones(&lines, 0, TOP_ROWS))
        return false;
    const HotLine *hottest = NULL;
    bool lacks_callers = false;
    for (size_t i = 0, told = 0; i < lines.lines.count && i < TOP_ROWS && told < TOP_LINES; i++) {
        const HotLine *line = &lines.lines.items[i];
        if (!is_hot(overview, &lines, line,
                    hottest ? LEAST_PERCENT_AFTER_THE_FIRST : LEAST_PERCENT))
            continue;
        if (told++)
            finding_say(overview, "; ");
        else
            finding_say(overview, "Hot lines in %s: ", phrase_count(lines.total, "sample").text);
        say_line(overview, &lines, line);
        hottest = hottest ? hottest : line;
        lacks_callers |= frame_of(&lines, line)->owner == OWNER_LIBRARY;
    }
    if (!hottest)
        return true;
    SourceText source;
    const char *text;
    if (!source_text_open(scope, NULL, &source) ||
        !source_text_line(&source, frame_of(&lines, hottest), &text))
        return false;
    finding_say(overview, ".");
    if (lacks_callers && trace_origin(scope->trace) == ORIGIN_TRACY)
        finding_say(overview, " " LOST_CALLER_REMEDY);
    Json *json = finding_begin(overview, FINDING_HOT_LINE);
    if (cost_of(&lines, hottest) > 0)
        finding_cost(overview, FINDING_HOT_LINE, cost_of(&lines, hottest));
    if (text && !is_unsure(overview, hottest))
        json_excerpt(json, "source", text, SOURCE_BYTES);
    finding_next(overview, json, "hot_lines", ABSENT);
    finding_end(json, true);
    return true;
}
