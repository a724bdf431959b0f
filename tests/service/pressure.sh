#!/usr/bin/env bash
# What gives way when memory or the quota runs short.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

listed() { ask list_instances '' ".instances[] | select(.id == \"$1\") | $2"; }
zones() { ask query "instance_id=$1&sql=SELECT count(*) FROM zones" '.rows[0][0] // .error.message'; }
revive() { load "$(ask overview "instance_id=$1" .error.path)" "$1"; }
# flood ALIAS ZONES [MORE_ARGUMENTS]
flood() {
    TRACY_NO_EXIT=1 start_target workload-0.13.1 flood "$2"
    equal "$1 connects" "$(ask live_connect "port=$TARGET_PORT&wait_s=100&alias=$1${3:+&$3}" .error.message)" null
    eventually state_is "$1" ended
}

start_server --memory-limit-mb 16
load "$DATA/game-0.14.0.tracy" game
load "$DATA/crash.tracy" idle
large=$(jq -nc --arg sql "SELECT printf('%200d', id) FROM zones" '{instance_id: "game", async_mode: true, limit: 5000, $sql}')
tasks=()
for _ in {1..20}; do
    tasks+=("$(ask query "$large" .task_id)")
    equal "a large result fits" "$(ask task "task_id=${tasks[-1]}&wait_s=250" '.result.rows | length')" 5000
done
equal "because the oldest were dropped" "$(ask task "task_id=${tasks[0]}" .error.code)" evicted
check "and no instance was" state_is idle loaded
stop_server

need_targets
start_server --memory-limit-mb 24
spill_files() { find -L "/proc/$SERVER_PID/fd" -type f -links 0; }
flood big 5000000
equal "a capture outgrows memory" "$(listed big '.end_reason, .memory_bytes < 24 * 1048576' | xargs) $(zones big)" "exited true 5000000"
truncate -s 100 "$(spill_files)"
contains "a cut spill file is an error" "$(zones big)" "was cut short"
recording=$(listed big .recording)
call unload_capture instance_id=big >/dev/null
equal "the file goes with its capture" "$(spill_files)" ""
load "$recording" big
equal "a file outgrows memory too" "$(zones big)" 5000000
stop_server

start_server --memory-limit-mb 24 --disk-quota-mb 20
flood big 5000000
equal "a capture spills although its recording has filled the quota" \
    "$(listed big '.end_reason, .recording_problem != null, .spilled_bytes > 0' | xargs)" "exited true true"
stop_server
KEEP_STATE=1 start_server --memory-limit-mb 24 --disk-quota-mb 20
revive big
equal "and loads again with the quota used up" "$(zones big)" 5000000
rm "$(listed big .path)"
truncate -s 100 "$(spill_files)"
stop_server # which must not try to keep what it cannot read

start_server --memory-limit-mb 48 --disk-quota-mb 2
flood game 20000000
equal "one capture takes all that live captures may" "$(listed game .end_reason)" memory_limit
contains "if the quota has no room" "$(listed game .end_detail)" "share of TRACYD_DISK_QUOTA_MB, which is 2"
count=$(zones game)
query=$(ask query "$(jq -c '.async_mode = true' <<<"$ENDLESS_QUERY")" .task_id)
flood second 400000
equal "a query gives way to the next" "$(listed second .end_reason) $(zones second)" "exited 400000"
contains "and is told why" "$(ask task "task_id=$query" '.error | .code + .message')" "out_of_memorythis was stopped because a live"
revive game
equal "its instance comes back" "$(zones game)" "$count"
stop_server

start_server --disk-quota-mb 2
flood window 100000 keep_last_s=100
equal "a window that fits the quota is all on disk" "$(listed window .recording_problem)" null
flood large 1500000
flood late 400000
check "recordings together keep to the quota" test "$(du -sb "$STATE/recordings" | cut -f1)" -le $((2 << 20))
stop_server
KEEP_STATE=1 start_server --disk-quota-mb 2
for name in window large late; do revive "$name"; done
equal "a stop keeps them whole, past the quota" "$(zones window) $(zones large) $(zones late)" "100000 1500000 400000"
stop_server
finish
