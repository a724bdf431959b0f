#!/usr/bin/env bash
# Attaching to real clients: their endings, the memory limit, the controls, and each refusal.
# shellcheck source=tests/support/group_lib.sh
source "$(dirname "$0")/../support/group_lib.sh"
need_targets

# attach ALIAS [MORE_JSON_MEMBERS]: to the latest target. Sets REPLY.
attach() { REPLY=$(call live_connect "{\"port\": $TARGET_PORT, \"wait_s\": 100, \"alias\": \"$1\"${2:+, $2}}"); }
field() { ask list_instances '' ".instances[] | select(.id == \"$1\") | .$2"; }
ending() { eventually state_is "$1" ended && field "$1" end_reason; }
refusal() { ask live_connect "{\"port\": $TARGET_PORT, \"wait_s\": ${1:-0}}" .error.code; }
has_ticks() { [[ $(rows "$1" "SELECT count(*) >= $2 FROM zones WHERE name = 'tick'") == '[[1]]' ]]; }

start_server --max-instances 32
for client in 0.11.1:69 0.13.1:76; do
    start_target "workload-${client%:*}" game
    attach game
    equal "$client: the protocol is found" "$(jq -c '[.protocol, .pid, .memory_limit_mb]' <<<"$REPLY")" "[${client#*:},$PID,8192]"
    equal "$client: it exits" "$(ending game)" exited
    check "$client: with status 0" wait "$PID"
    equal "$client: every zone is there" "$(rows game 'SELECT count(dur), count(text), count(callstack_id) FROM zones')" '[[5160,240,120]]'
    equal "$client: stacks are resolved" "$(rows game "SELECT count(*) FROM allocations JOIN callstack_frames USING (callstack_id) WHERE function LIKE '%churn_memory%'")" '[[120]]'
    call unload_capture '{"instance_id": "game"}' >/dev/null

    start_target "rare-${client%:*}"
    attach rare
    equal "$client: rarer events" "$(ending rare) $(rows rare 'SELECT (SELECT count(dur) FROM context_switches), (SELECT count(*) FROM samples), (SELECT count(*) FROM switch_samples), (SELECT count(dur) FROM gpu_zones)')" 'exited [[4,3,3,12]]'
    call unload_capture '{"instance_id": "rare"}' >/dev/null
done

TRACY_NO_EXIT=1 start_target workload-0.13.1 short
attach short
equal "a program of a millisecond is whole" "$(ending short) $(rows short 'SELECT name, count(dur) FROM zones')" 'exited [["compile",100]]'
TRACY_ONLY_LOCALHOST=1 start_target workload-0.13.1 crash
attach crash
equal "a crash, in a client that listens on one loopback family" "$(ending crash) $(rows crash 'SELECT count(callstack_id) FROM crashes')" 'crashed [[1]]'
start_target workload-0.13.1 open
attach open
equal "a program that vanishes" "$(ending open) $(rows open 'SELECT count, open_count, non_reentrant_count FROM zone_stats')" 'connection_lost [[1,1,0]]'
start_target workload-0.13.1 sites 33000
attach sites
equal "more sites than Tracy takes" "$(ending sites) $(rows sites 'SELECT count(DISTINCT name) FROM zones')" 'exited [[33000]]'

start_target workload-0.13.1 flood 3000000
attach full '"memory_limit_mb": 4'
equal "the memory limit ends it" "$(ending full)" memory_limit
contains "and names the argument" "$(field full end_detail)" "memory_limit_mb, 4.0, was reached"
kept=$(rows full "SELECT count(*), sum(dur), sum(name NOT LIKE 'site %') FROM zones")
equal "with its data and names: $kept" "$(jq '.[0] | .[0] > 100000 and .[0] < 3000000 and .[2] == 0' <<<"$kept")" true
load "$(field full recording)" full-again
equal "its recording ends at the same event" "$(rows full-again "SELECT count(*), sum(dur), sum(name NOT LIKE 'site %') FROM zones")" "$kept"

start_target workload-0.13.1 flood 3000000
attach window '"memory_limit_mb": 4, "keep_last_s": 0.001'
# Its last millisecond may hold no zone at all; replays.sh checks what a window holds.
equal "a window stays under that limit" "$(ending window)" exited
load "$(field window recording)" window-again
equal "and its recording has that window" "$(rows window-again 'SELECT count(*), max(ts) FROM zones')" "$(rows window 'SELECT count(*), max(ts) FROM zones')"

start_target workload-0.13.1 flood 3000000
attach never '"memory_limit_mb": 4, "start_on": "zone:never"'
equal "so does a capture that waits" "$(ending never) $(field never zones)" 'exited 0'

start_target workload-0.13.1 game
attach part '"start_on": "frame:10", "stop_on": "message:asset cache miss"'
equal "triggers" "$(ending part)" stopped
equal "keep the part between them" "$(rows part "SELECT count(*) FROM zones WHERE name = 'update'")" '[[29]]'

# Its frame marks all come at once, far ahead of its zones.
WORKLOAD_NO_WAIT=1 TRACY_NO_EXIT=1 start_target workload-0.13.1 flood 3000000
has_worked() { (($(awk '/^VmHWM/ { print $2 }' "/proc/$PID/status") > 150000)); }
eventually has_worked
attach behind '"stop_on": "frame:400"'
equal "a thread that is behind is waited for" "$(ending behind) $(rows behind 'SELECT count(*) FROM zones WHERE depth = 0')" 'stopped [[40000]]'

start_target workload-0.13.1 late 600
attach held '"start_on": "manual"'
equal "a waiting capture shows nothing" "$(field held state) $(rows held 'SELECT count(*) FROM zones')" 'waiting [[0]]'
equal "and says why" "$(ask zone_stats instance_id=held .waiting_to_start) $(field held zones)" 'true 0'
equal "it is started by hand" "$(ask start_capture '{"instance_id": "held"}' '[.state, .changed]')" '["recording",true]'
check "and then records" eventually has_ticks held 5
first_server=$URL first_pid=$SERVER_PID
start_server
equal "another profiler is attached" "$(refusal)" target_busy
stop_server
URL=$first_server SERVER_PID=$first_pid
kill -STOP "${children[-2]}"
is_stalled() { [[ $(field held stalled) == "$1" ]]; }
check "a silent target shows as stalled" eventually is_stalled true
kill -CONT "${children[-2]}"
check "until it speaks again" eventually is_stalled false
equal "it is stopped by hand" "$(ask stop_capture '{"instance_id": "held"}' .end_reason)" stopped
equal "its one connection is spent" "$(refusal)" connection_spent

start_target workload-0.13.1 late 600
attach timed '"start_after_s": 0.1, "duration_s": 0.1'
equal "timers start and stop it" "$(ending timed)" stopped
start_target workload-0.13.1 game 20
attach early '"start_after_s": 1000'
equal "a program that ends before its timer" "$(ending early) $(field early zones)" "exited 0"

start_target workload-0.13.1 game 20
equal "frames in the wrong order cost no connection" "$(ask live_connect "port=$TARGET_PORT&start_on=frame:9&stop_on=frame:5" .error.code)" invalid_argument
attach misspelt '"start_on": "zone:Physics"'
equal "a start that never comes" "$(ending misspelt) $(rows misspelt 'SELECT count(*) FROM zones')" 'exited [[0]]'
contains "gets a suggestion" "$(field misspelt end_detail)" 'Did you mean "physics"'
load "$(field misspelt recording)" unspoilt
equal "and its recording has the whole run" "$(rows unspoilt 'SELECT count(*) FROM zones')" '[[860]]'

TARGET_PORT=23000
equal "nothing listens" "$(refusal)" nothing_listening
for peer in http:not_tracy mismatch:unknown_protocol; do
    spawn python3 -B "$TESTS_DIR/support/odd_peer.py" $((++TARGET_PORT)) "${peer%:*}"
    equal "a peer of the kind ${peer%:*}" "$(refusal 100)" "${peer#*:}"
done
spawn python3 -B "$TESTS_DIR/support/odd_peer.py" $((++TARGET_PORT)) broken "$DATA/streams/game-82.tracyrec"
attach broken
equal "a broken stream ends only its own instance" "$(ending broken)" protocol_error
contains "and says why" "$(field broken end_detail)" "a frame claims 4294967295 bytes"
equal "its recording is partial too" "$(ask load_capture "path=$(field broken recording)" .partial)" true
stop_server

start_server --memory-limit-mb 32
start_target workload-0.13.1 flood 6000000
attach greedy
equal "the server's budget does not end a capture" "$(ending greedy)" exited
kept=$(rows greedy 'SELECT sum(count) > 1000000, sum(total_ns) FROM zone_stats') recording=$(field greedy recording)
equal "with room left to save it" "$(ask save_trace "instance_id=greedy&path=$SCRATCH/greedy&async_mode=false&compression=lz4&streams=1" '.error.message')" null
call unload_capture instance_id=greedy >/dev/null
load "$recording" greedy
equal "and to load it again" "$(rows greedy 'SELECT 1, sum(total_ns) FROM zone_stats')" "$kept"
equal "a save that cannot work starts no task" "$(ask save_trace "instance_id=greedy&path=$SCRATCH/greedy" .error.code)" already_exists
load "$DATA/game-0.14.0.tracy" game
call save_trace "instance_id=game&path=$SCRATCH/last&compression=lz4" >/dev/null
stop_server
check "a save that was accepted outlives the stop" test -s "$SCRATCH/last.tracy"
finish
