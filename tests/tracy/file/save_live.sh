#!/usr/bin/env bash
# A live instance, its recording and its saved file give the same answers; and a save while it records.
# shellcheck source=tests/support/group_lib.sh
source "$(dirname "$0")/../../support/group_lib.sh"
need_targets

# capture VERSION ARGUMENT...: as the instance "live".
capture() {
    start_target "workload-$1" "${@:2}"
    call live_connect "port=$TARGET_PORT&alias=live&replace=true&wait_s=100" >/dev/null
}
# save_live FILTER: saves it, and loads the file as "saved".
save_live() {
    ask save_trace "instance_id=live&path=$SCRATCH/saved&overwrite=true&async_mode=false" "$1" >"$SCRATCH/reply"
    load "$SCRATCH/saved.tracy" saved
}
frames_of() { ask frame_stats "instance_id=$1" '.count // 0'; }
frames_pass() { (($(frames_of live) > $1)); }

start_server
while read -r client mode format zones; do
    capture "$client" "$mode"
    check "$mode of $client ends" eventually state_is live ended
    equal "with its zones" "$(rows live 'SELECT count(*) FROM zones')" "[[$zones]]"
    load "$(ask list_instances '' '.instances[] | select(.id == "live") | .recording')" recording
    same_answers live recording
    call unload_capture instance_id=recording >/dev/null
    save_live '[.tracy_version, .adapted, .lost]'
    equal "it is saved for its own Tracy, whole" "$(<"$SCRATCH/reply")" "[\"$format\",[],[]]"
    same_answers live saved processes.protocol
done <<'END'
0.13.1 game 0.13.0 5160
0.11.1 game 0.11.1 5160
0.13.1 crash 0.13.0 3
0.11.1 open 0.11.1 2
END

capture 0.13.1 game 1000000
check "frames arrive" eventually frames_pass 50
save_live .lost
equal "a save while it records loses nothing" "$(<"$SCRATCH/reply")" "[]"
count=$(frames_of saved)
check "it has the frames so far" test "$count" -gt 50
check "and the capture goes on" eventually frames_pass "$count"
first="SELECT ts, dur, text FROM zones WHERE name = 'load asset' ORDER BY ts LIMIT 50"
equal "with the zones that the file has" "$(rows saved "$first")" "$(rows live "$first")"
stop_server
finish
