#!/usr/bin/env bash
# The tools on waits, on real context switches. In the recorded program, zone 'fetch' waits for
# 'decoder', which waits for 'reader', which sleeps 3 ms; 'commit' waits for a plain mutex under
# which 'flusher' sleeps; and eight workers run 'shard' on two CPUs.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# on INSTANCE TOOL ARGUMENTS FILTER: the filter gets the reply with its rows as objects.
on() {
    ask "$2" "{\"instance_id\":\"$1\"${3:+,$3}}" ".error.message // (.columns as \$names | .rows |=
        ((. // []) | map([\$names, .] | transpose | map({(.[0]): .[1]}) | add)) | $4)"
}
value() { on "$1" query "\"sql\":$(jq -Rsc . <<<"$2")" '[.rows[0][]]'; }
found() { on "$1" overview '' ".findings[] | select(.kind == \"$2\") | $3"; }
suggested() { ask "$(found p "$1" .next.tool)" "$(found p "$1" .next.arguments)" "$2"; }

start_server
load "$DATA/waits/pipeline.tracy" p
load "$DATA/waits/pipeline-untimed.tracy" untimed
load "$DATA/game-0.14.0.tracy" game

# The figures are from upstream's reader.
equal "self time by state, in ms, and the wakers" "$(on p wait_report '' '[.rows[] |
    select(.name | IN("commit", "fetch", "shard")) |
    [.name, (.cpu_ns, .runnable_ns, .blocked_ns | . / 1e6 | round), .woken_by, .reason]]')" \
    '[["shard",984,994,0,null,null],["fetch",1,1,207,"decoder","lock or condition"],["commit",3,1,160,"flusher","lock"]]'
equal "a thread's states are the same in SQL" \
    "$(on p wait_report '"group_by":"thread","thread":"decoder"' '.rows[0] | [.cpu_ns, .runnable_ns, .blocked_ns]')" \
    "$(value p "SELECT sum(dur * (state = 'running')) a, sum(dur * (state = 'runnable')) b,
        sum(dur * (state = 'blocked')) c FROM thread_states WHERE thread_name = 'decoder'")"
equal "seeking in thread_states loses no row" \
    "$(value p 'SELECT count(*) n, sum(dur) d FROM thread_states WHERE ts BETWEEN 5e8 AND 6e8')" \
    "$(value p 'SELECT count(*) n, sum(dur) d FROM thread_states WHERE ts + 0 BETWEEN 5e8 AND 6e8')"
equal "a sleep has no waker" "$(value p "SELECT count(*) > 300 a, count(waker_tid) b
    FROM thread_states WHERE reason = 'sleep' AND thread_name = 'flusher'")" '[1,0]'

for sort in dur time; do
    equal "a frame's path by $sort is as long as the frame" "$(on p critical_path \
        "\"frame\":30,\"sort\":\"$sort\",\"limit\":1000" '[.thread, ([.rows[].dur_ns] | add) == .dur]')" \
        '["Main thread",true]'
done
equal "a frame is split" "$(on p explain_frame '' '[.cpu_ns + .off_cpu_ns, .runnable_ns + .blocked_ns] ==
    [.dur, .off_cpu_ns]')" true
fetch=$(value p "SELECT id FROM zones WHERE name = 'fetch' LIMIT 1" | jq '.[0]')
equal "and so is a zone" "$(on p zone_detail "\"zone_id\":$fetch" \
    '[.cpu_ns + .runnable_ns + .blocked_ns == .dur, .woken_by]')" '[true,"decoder"]'
contains "a zone and a frame are refused" "$(on p critical_path "\"zone_id\":$fetch,\"frame\":3" .)" "give no frame"

contains "the hidden mutex" "$(found p blocked_on_lock .summary)" "held by 'flusher'"
contains "its holder sleeps" "$(suggested blocked_on_lock .summary)" "'flusher', asleep"
equal "the chain ends at the reader" "$(suggested waits_for_thread '.rows[0] | [.[1], .[3], .[5]]')" \
    '["reader","blocked","sleep"]'
contains "too many threads" "$(found p waits_for_cpu .summary)" "8 wanted to run at once, on 2 CPUs"
contains "a crowded zone does not lead" "$(found p self_time .summary)" "not crowded out: 'merge'"
equal "waiting for one's workers is no alarm" "$(found p waits_for_thread '.summary | test("parallel")')" false

contains "without times there is a remedy" "$(found untimed untimed .summary)" TRACY_TIMER_FALLBACK
equal "and no figures" "$(on untimed explain_frame '' '[.off_cpu_ns, .cpu_ns, .blocked_ns]')" '[null,null,null]'
equal "nor rows" "$(on untimed wait_report '' '[.rows, (.note | test("no times"))]')" '[[],true]'
for table in switch_samples context_switches cpu_slices; do
    equal "$table has rows without times" "$(value untimed "SELECT count(*) > 0 a, count(ts) b,
        (SELECT count(*) FROM $table WHERE ts IS NULL) = count(*) c FROM $table")" '[1,0,1]'
done
equal "nor has any thread run for 0 ns" "$(value untimed 'SELECT count(running_ns) FROM system_threads')" '[0]'

job=$(value game "SELECT id FROM zones WHERE name = 'job' ORDER BY dur DESC LIMIT 1" | jq '.[0]')
equal "without switches a path follows locks" "$(on game critical_path "\"zone_id\":$job" \
    '[.cpu_ns, any(.rows[]; .lock == "job queue" and .awaited_by != null), (.because | test("root"))]')" \
    '[null,true,true]'
equal "a thread that runs beside a frame is not its cause" \
    "$(on game explain_frame '"frame_set":"audio","frame":57' '[.thread, (.summary | test("No zone"))]')" \
    '["Main thread",true]'
finish
