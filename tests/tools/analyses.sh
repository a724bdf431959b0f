#!/usr/bin/env bash
# The overview and the tools it leads to, against SQL and against the loops of workload.cpp.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

# on INSTANCE TOOL ARGUMENTS FILTER: the arguments are the inside of an object. In the filter,
# `records` turns a table into objects.
on() {
    ask "$2" "{\"instance_id\":\"$1\"${3:+,$3}}" "def records: .columns as \$names | [.rows[] |
        [\$names, .] | transpose | map({key: .[0], value: .[1]}) | from_entries];
        .error.message // ($4)"
}
sql() { on "$1" query "\"sql\":$(jq -Rsc . <<<"$2")" '.rows[0]'; }
problems() { on "$1" overview "${2:-}" '[.findings[] | select(.problem).kind]'; }
finding() { on "$1" overview '' ".findings[] | select(.kind == \"$2\") | $3"; }

start_server --max-instances 12
for name in game-0.14.0 game-0.11.1 crash on-demand open-zone deep; do
    load "$DATA/$name.tracy" "$name"
    check "the overview of $name is short" test "$(on "$name" overview '' . | wc -c)" -lt 3200
    while read -r tool arguments; do
        equal "$name: its finding leads to $tool" "$(ask "$tool" "$arguments" '.rows != [] and
            .error == null')" true
    done < <(on "$name" overview '' '.findings[].next // empty | "\(.tool) \(.arguments)"')
done
game="game-0.14.0"

equal "the game's problems" "$(problems $game)" '["hitch","leak","lock_contention"]'
contains "the hitch has its cause" "$(finding $game hitch .summary)" "cause is 'load asset'"
contains "the leak has its place" "$(finding $game leak .summary)" "by 'churn_memory'"
contains "the lock has its name" "$(finding $game lock_contention .summary)" "'job queue'"
contains "samples are summed up" "$(finding game-0.11.1 samples .summary)" "'clock_gettime'"
equal "GPU time is 120 frames of 200 us" "$(finding $game gpu .gpu_ns)" 24000000
equal "a steady capture raises no alarm" "$(problems on-demand)" '[]'
equal "filters narrow the overview" "$(problems $game '"to_ns":400000000')" '[]'
equal "and are passed on" "$(on $game overview '"thread":"worker A"' '.findings[] |
    select(.kind == "self_time").next.arguments.thread')" "worker A"
equal "a crash comes first" "$(on crash overview '' '.findings[0] | [.kind, .open_zones,
    .reason[:14], any(.callstack[]; startswith("crash "))]')" \
    '["crash",["doomed","outer"],"Invalid memory",true]'
equal "whatever the filters" "$(ask query "$(on crash overview '"to_ns":5' \
    '.findings[0].next.arguments')" 'any(.rows[]; .[1] == "crash")')" true
contains "a thread filter may hide the cause" \
    "$(on $game explain_frame '"thread":"worker A"' .summary)" "may be on another"
equal "a part of a thread's name" "$(on $game zone_stats '"thread":"Worker","name":"job"' '.rows[0][3]')" 240
equal "made-up marks are no frames" "$(on crash overview '' '.lacks[0]')" frames

for pair in $game:2 on-demand:3; do
    name=${pair%:*} skipped=${pair#*:}
    whole="(SELECT * FROM frames WHERE frame_set = 'main' ORDER BY ts, number LIMIT -1
        OFFSET $skipped)"
    equal "$name: frame_stats agrees with SQL" \
        "$(on "$name" frame_stats '"budget_ms":5.1' '[.count, .total_ns, .over_budget] + .rows[0]')" \
        "$(sql "$name" "SELECT count(dur), sum(dur), sum(dur > 5100000), number, ts, max(dur)
            FROM $whole")"
    equal "$name: it says what is left out" "$(on "$name" frame_stats '' '[.left_out[]]')" \
        "[$skipped,1]"
done
equal "a thinned series keeps the hitch" "$(on $game frame_stats '"points":7' '.series |
    [.thinned, (.rows | length), (.rows | max_by(.[2])[0])]')" '[true,7,38]'
equal "another set" "$(on $game frame_stats '"frame_set":"audio"' .count)" 120
contains "a misspelt set" "$(on $game frame_stats '"frame_set":"audoi"' .)" 'mean "audio"'
contains "no frames" "$(on crash frame_stats '' .note)" FrameMark

# The 38th pass of the loop, whose `frame` is 37, loads for 30 ms.
equal "the worst frame is explained" "$(on $game explain_frame '' '[.frame, .is_hitch] +
    (records[0] | [.name, .text[:16], (.self_ns / 1e6 | floor)]) + [(.messages | records[0].text),
    (.lock_waits | records[0].lock)]')" \
    '[38,true,"load asset","textures/größe_2",30,"asset cache miss","job queue"]'
miss=$(on $game messages '"text":"CACHE"' '.rows[0][0]')
equal "a frame is found by time" "$(on $game explain_frame "\"at_ns\":$miss" .frame)" 38
contains "a frame that is not there" "$(on $game explain_frame '"frame":122' .)" "0 to 121"
contains "a start-up mark" "$(on $game explain_frame '"frame":0' .note)" start-up
equal "is no hitch, however long" "$(on $game explain_frame '"frame":0' .is_hitch)" false
contains "the last frame" "$(on $game explain_frame '"frame":121' .note)" "never ended"

# Every fifth frame leaks 100 + frame bytes, and the last holds 219 more for a moment.
equal "memory by pool" "$(on $game memory_report '' '.pools | records |
    map([.pool, .unfreed_bytes, .unfreed_count, .peak_bytes])')" \
    '[["default",3780,24,3999],["staging",0,0,1048576]]'
equal "memory by call stack" "$(on $game memory_report '' 'records |
    map([.bytes, .callstack[0][:12], .largest_zone])')" '[[3780,"churn_memory","update"]]'
equal "memory at the peak" "$(on $game memory_report '"pool":"staging","show":"peak"' \
    'records | map([.bytes, .count])')" '[[1048576,1]]'

equal "lock waits agree with SQL" \
    "$(on $game lock_report '"name":"job queue"' 'records[0] | [.acquisitions, .wait_ns]')" \
    "$(sql $game "SELECT sum(kind = 'obtain'), sum(iif(kind = 'obtain', ts, -ts)) FROM lock_events
        WHERE name = 'job queue' AND kind <> 'release'")"
equal "shared holds agree with SQL" \
    "$(on $game lock_report '"name":"world"' 'records[0] | [.shared_hold_ns]')" \
    "$(sql $game "SELECT sum(iif(kind = 'release_shared', ts, -ts)) FROM lock_events
        WHERE kind IN ('obtain_shared', 'release_shared')")"
equal "who blocked whom" "$(on $game lock_report '"thread":"worker A"' \
    '.blocking | records | map([.waiter, .holder])')" '[["worker A","worker B"]]'
contains "a misspelt lock" "$(on $game lock_report '"name":"wrold"' .)" 'mean "world"'

equal "messages by text, from the end" "$(on $game messages \
    '"text":"checkpoint","newest_first":true,"limit":1' '[.total_rows, .truncated,
    records[0].text[:14]]')" '[6,true,"checkpoint 100"]'
equal "messages by severity" "$(on $game messages '"min_severity":"warning"' \
    'records | map(.text)')" '["low on handles"]'
equal "the overview counts plots and frames as its findings do" \
    "$(on $game overview '' '.counts | [.plots, .plot_points, .frames, .frames_in_other_sets]')" '[4,368,119,120]'
equal "plots are listed" "$(on $game plots '' 'records[] | select(.name == "temperature") |
    [.count, .min, .max, .mean]')" '[120,20.5,50.25,35.375]'
equal "and thinned" "$(on $game plots '"name":"entities","points":2' \
    '[.thinned, .rows[][1]]')" '[true,0,357]'

for name in $game on-demand; do
    "$TRACYD" export "$DATA/$name.tracy" -o "$SCRATCH/$name.json" >/dev/null
    load "$SCRATCH/$name.json" "chrome-$name"
    equal "$name has the same frames as a Chrome trace" \
        "$(on "chrome-$name" frame_stats '' '[.count, .max_ns, .hitches]')" \
        "$(on "$name" frame_stats '' '[.count, .max_ns, .hitches]')"
done

head -c 30000 "$DATA/game-0.14.0.tracy" >"$SCRATCH/cut.tracy"
load "$SCRATCH/cut.tracy" cut
equal "a cut file says so first" "$(on cut overview '' '.findings[0].kind')" incomplete

stop_server
finish
