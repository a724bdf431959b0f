#!/usr/bin/env bash
# save_on with real clients: its files, its limit, its refusals, and a collection.
# shellcheck source=tests/support/group_lib.sh
source "$(dirname "$0")/../support/group_lib.sh"
need_targets

# attach ALIAS JSON_MEMBERS: to the latest target.
attach() { call live_connect "{\"port\": $TARGET_PORT, \"wait_s\": 100, \"alias\": \"$1\", \"output_dir\": \"$SCRATCH/$1\", $2}" >/dev/null; }
is_listed() { [[ $(listed "$1" "$2") == true ]]; }

start_server --max-instances 32
equal "it needs a folder" "$(ask live_connect '{"save_on": "frame>1s"}' '.error.message | test("output_dir")')" true
equal "a duration needs a unit" "$(ask live_connect '{"stop_on": "zone:a>5"}' '.error.message | test(">5ms")')" true

start_target workload-0.13.1 game
attach game '"save_on": "frame:37", "keep_last_s": 100'
eventually state_is game ended
equal "the event is listed" "$(listed game '.saves | [.count, .latest[0].events, .events_not_saved]')" '[1,1,0]'
load "$(listed game '.saves.latest[0].path')" saved
frames="SELECT count(dur), sum(dur) FROM frames WHERE number BETWEEN 3 AND 37"
contains "the capture has those frames" "$(rows game "$frames")" '[[70,'
equal "its file holds what led up to it" "$(rows saved "$frames AND ts < $(listed game '.saves.latest[0].first_ns') + 1")" \
    "$(rows game "$frames AND ts < $(listed game '.saves.latest[0].first_ns') + 1")"

start_target workload-0.13.1 late 600
attach ticks '"save_on": "zone:tick", "stop_on": "zone:tock>1ms", "keep_last_s": 0.1, "max_saves": 2'
check "past the limit, events are counted" eventually is_listed ticks '.saves.events_not_saved > 0 and .saves.count == 2'
check "an unseen name is reported" eventually is_listed ticks '.trigger_warning // "" | test("stop_on.*tock.*mean \"tick\"")'
equal "and it goes on" "$(listed ticks .state) $(compgen -G "$SCRATCH/ticks/*.tracy" | wc -l)" "recording 2"
call stop_capture instance_id=ticks >/dev/null
kill "$PID"

start_target workload-0.13.1 crash
attach crash '"save_on": "zone:nothing"'
eventually state_is crash ended
equal "no event, no file" "$(listed crash '[.saves.count, (.trigger_warning | test("save_on"))]')" '[0,true]'

call collect "{\"alias\": \"all\", \"count\": 3, \"save_on\": \"frame:5\", \"max_saves\": 2, \"output_dir\": \"$SCRATCH/all\", \"port_range\": \"22000-22002\"}" >/dev/null
for port in 22000 22001 22002; do TRACY_PORT=$port spawn "$NEW" game 20; done
equal "a collection's members share the limit" "$(ends all) $(listed all '.saves | [.count, .events_not_saved]')" 'exited [2,1]'
equal "its files lie beside the members'" "$(compgen -G "$SCRATCH/all/*-event-*.tracy" | wc -l) $(compgen -G "$SCRATCH/all/*.tracy" | wc -l)" "2 5"
stop_server
finish
