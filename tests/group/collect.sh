#!/usr/bin/env bash
# Discovery, collect and groups of live instances, with real clients.
# shellcheck source=tests/support/group_lib.sh
source "$(dirname "$0")/../support/group_lib.sh"
need_targets
start_server

discovered() { ask discover_instances '{"wait_s": 0}' '[.rows[] | [.[0, 1, 3, 6]]]'; }
is_discovered() { [[ $(discovered) != "[]" ]]; }
spawn "$NEW" rank 0
check "a waiting program is found" eventually is_discovered
equal "with its name, pid and port" "$(discovered)" "[[\"workload-0.13.1\",$PID,8086,\"listening\"]]"

equal "a collection waits" "$(ask collect '{"alias": "ranks", "count": 4}' .instance_id)" ranks
spawn "$OLD" rank 1
eventually has_members ranks 2 0
spawn "$NEW" rank 2
eventually has_members ranks 3 0
spawn "$OLD" rank 3
equal "and ends at its count" "$(ends ranks)" exited
equal "one host aligns by ticks" "$(members ranks method)" '[["reference"],["ticks"],["ticks"],["ticks"]]'
check "to within 50 us" test "$(rows ranks "$MISALIGNMENT" | jq '.[0][0]')" -lt 50000
compared=$(call compare_processes '{"instance_id": "ranks", "limit": 1000}')
# The workload counts its frames from 0, and Tracy shows its first as 1.
contains "the straggler" "$(jq -c '[.stragglers.rows[] | select(.[7] > 40e6) | [.[0, 3, 4]]]' <<<"$compared")" '[2,21,"solve"]'
equal "the divergence" "$(jq -c '[.divergences.rows[] | [.[0, 4, 5]]]' <<<"$compared")" '[[1,31,"retry"]]'
before=$(members ranks pid end_reason exit_code method offset_ns)
load "$(ask unload_capture '{"instance_id": "ranks"}' .recording)" back
equal "it comes back from its recordings" "$(members back pid end_reason exit_code method offset_ns)" "$before"

# Before Linux 6.15 a status can be read only until the parent collects it, so this one never does.
adopt() {
    local count
    count=$(listed endings .members)
    spawn sh -c '"$@" & exec sleep 300' - "$NEW" "${@:2}"
    eventually has_members endings $((count + 1)) "$1"
}
call collect '{"alias": "endings"}' >/dev/null
for tool in overview zone_stats call_tree timeline frame_stats memory_report lock_report messages plots schema; do
    check "$tool with no member yet" test "$(ask $tool '{"instance_id": "endings"}' .error.code)" != internal
done
contains "with no trigger there is nothing to start" "$(ask start_capture '{"instance_id": "endings"}' '[.changed, .note]')" '[false,"it waits only for a program'
adopt 0 no-such-mode
adopt 0 open
adopt 0 crash
adopt 1 late 60
victim=$(members endings pid | jq '.[3][0]')
has_gpu() { [[ $(rows endings 'SELECT count(*) > 0 FROM gpu_zones') == "[[1]]" ]]; }
check "queries work meanwhile" eventually has_gpu
contains "discovery knows whom we record" "$(discovered)" "$victim,8086,\"recording\""
equal "and so does live_connect" "$(ask live_connect '{}' '[.instance_id, .already_connected]')" '["endings",true]'
kill -KILL "$victim"
eventually has_members endings 4 0
adopt 1 late 60
equal "the group goes on until it is stopped" "$(ask stop_capture '{"instance_id": "endings"}' '[.changed, .end_reason]')" '[true,"stopped"]'
equal "each member has its outcome" "$(members endings end_reason exit_code signal)" \
    '[["exited",2,null],["exited",0,null],["crashed",null,6],["connection_lost",null,9],["stopped",null,null]]'
equal "and passes it on" "$(rows endings 'SELECT end_reason, signal FROM gpu_contexts WHERE process_id = 3')" '[["connection_lost",9]]'
contains "an ended one does not start" "$(ask start_capture '{"instance_id": "endings"}' .error.message)" "has ended"
kill "$(members endings pid | jq '.[4][0]')"

export TRACY_NO_EXIT=1
call collect "{\"alias\": \"saved\", \"count\": 40, \"max_parallel\": 3, \"output_dir\": \"$SCRATCH/out\", \"memory_limit_mb\": 4,
    \"align_on\": \"zone:compile\"}" >/dev/null
seq 40 | xargs -P 5 -I@ "$NEW" short
equal "short processes that reuse ports" "$(ends saved)" exited
equal "each is saved" "$(find "$SCRATCH/out" -regex '.*/workload-0.13.1-[0-9]+-[0-9]+T[0-9]+Z-[^/]+.tracy' | wc -l)" 40
check "and some have left memory" test "$(listed saved .members_on_disk_only)" -gt 0
equal "which answers mention" "$(ask zone_stats '{"instance_id": "saved"}' .partial_capture)" true
equal "they keep their marker" "$(members saved method | jq -c unique)" '[["marker"],["reference"]]'
call group '{"instance_ids": "saved", "alias": "whole"}' >/dev/null
call group "{\"paths\": \"$SCRATCH/out\", \"alias\": \"files\"}" >/dev/null
totals='SELECT count(*), count(DISTINCT process_id), max(ts) - min(ts) FROM zones'
contains "grouping it loads them all" "$(rows whole "$totals")" "[[4000,40,"
equal "programs without frames straggle only overall" \
    "$(ask compare_processes '{"instance_id": "files", "limit": 1}' '[.stragglers, .overall | .rows | length]')" "[0,1]"
equal "saved files align by ticks" "$(members files method | jq -c unique)" '[["reference"],["ticks"]]'

call collect '{"alias": "picky", "program": "*0.11*", "count": 1}' >/dev/null
spawn "$NEW" short
passed_over=$PID
"$OLD" short
equal "a name filter" "$(ends picky) $(members picky program)" 'exited [["workload-0.11.1"]]'
"$TRACYD" collect -o "$SCRATCH/one.tracy" count=1 --json >"$SCRATCH/one.json" 2>/dev/null
equal "leaves the others for the command" "$(jq '.rows[0][2]' "$SCRATCH/one.json")" "$passed_over"
equal "which writes them" "$("$TRACYD" query "$SCRATCH/one.tracy" --json 'SELECT count(*) FROM zones' | jq -c .rows)" "[[100]]"
unset TRACY_NO_EXIT

call collect '{"alias": "held", "start_on": "manual", "duration_s": 1}' >/dev/null
spawn "$NEW" late 60
eventually has_members held 1 1
equal "a trigger holds members back" "$(members held state) $(rows held 'SELECT count(dur) FROM zones')" '[["waiting"]] [[0]]'
equal "until start_capture" "$(ask start_capture '{"instance_id": "held"}' .changed)" true
equal "and then the duration runs" "$(ends held) $(rows held 'SELECT count(dur) > 0 FROM zones')" "stopped [[1]]"
kill "$PID"

call collect '{"alias": "part", "start_on": "frame:11", "stop_on": "frame:21", "count": 2}' >/dev/null
spawn "$NEW" rank 0
spawn "$OLD" rank 3
equal "each member has its own triggers" \
    "$(ends part) $(rows part "SELECT count(*) FROM zones WHERE name = 'solve' GROUP BY process_id")" "stopped [[11],[11]]"

call collect '{"alias": "mixed", "start_on": "zone:tick", "stop_on": "message:never"}' >/dev/null
spawn "$NEW" late 60
ticking=$PID
eventually state_is mixed recording
spawn "$NEW" rank 0 20000
eventually has_members mixed 2 2
start() { ask start_capture '{"instance_id": "mixed"}' .changed; }
equal "a member that still waits is released, once" "$(members mixed state) $(start) $(members mixed state) $(start)" \
    '[["recording"],["waiting"]] true [["recording"],["recording"]] false'
call stop_capture '{"instance_id": "mixed"}' >/dev/null
kill "$ticking" "$PID"

call collect '{"alias": "window", "keep_last_s": 0.3, "count": 2}' >/dev/null
spawn "$NEW" rank 0 400
spawn "$OLD" rank 3 400
equal "and its own window" "$(ends window) $(rows window "SELECT count(*) BETWEEN 1 AND 200 FROM zones WHERE name = 'solve' GROUP BY process_id")" "exited [[1],[1]]"

call collect '{"alias": "small", "memory_limit_mb": 4}' >/dev/null
spawn "$NEW" flood 3000000
equal "the memory limit ends it" "$(ends small) $(rows small 'SELECT count(*) > 0 FROM zones')" "memory_limit [[1]]"

for name in a b; do
    start_target workload-0.13.1 late 60
    call live_connect "{\"port\": $TARGET_PORT, \"alias\": \"$name\", \"wait_s\": 60}" >/dev/null
done
equal "a group of live instances" "$(ask group '{"instance_ids": ["a", "b"], "alias": "ab"}' .state)" recording
call unload_capture '{"instance_id": "ab"}' >/dev/null
equal "leaves them running when it goes" "$(listed a .state) $(listed b .state)" "recording recording"
call group '{"instance_ids": ["a", "b"], "alias": "ab"}' >/dev/null
call stop_capture '{"instance_id": "ab"}' >/dev/null
equal "and stops them when it is stopped" "$(listed a .end_reason) $(members ab end_reason)" 'stopped [["stopped"],["stopped"]]'

# The shell never collects the program, as above.
next_port=22000
TRACY_PORT=$next_port spawn sh -c '"$@" & exec sleep 300' - "$NEW" late 60
victim=$(ask live_connect "{\"port\": $next_port, \"alias\": \"a\", \"replace\": true, \"wait_s\": 60}" .pid)
call group '{"instance_ids": ["a", "b"], "alias": "ab", "replace": true}' >/dev/null
kill -KILL "$victim"
equal "a lone capture knows its signal, and so does its group" "$(ends ab) $(listed a .signal) $(members ab signal)" "connection_lost 9 [[9],[null]]"
load "$(listed a .recording)" recorded
equal "and its recording" "$(rows recorded 'SELECT end_reason, signal FROM processes')" '[["connection_lost",9]]'

call collect '{"alias": "last"}' >/dev/null
spawn "$NEW" late 60
eventually has_members last 1 1
stop_server
finish
