#!/usr/bin/env bash
# Sixteen clients at once against a cap of 2 and short idle times: for the sanitizers above all.
# Then a thousand loads and unloads must leave memory, threads and descriptors where they were.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need_targets

start_server --max-instances 2 --file-idle-ttl-s 0.1 --disconnected-ttl-s 0.1 --sweep-interval-s 0.05
check "the clients get only right answers and honest refusals" \
    python3 "$TESTS_DIR/service/stress.py" "$URL" "$DATA" "$SCRATCH" "$TEST_DEPS/bin/workload-0.13.1"
stop_server

# cycles COUNT: on one connection, to be quick.
cycles() {
    for ((i = 0; i < $1; i++)); do
        printf 'next\nurl = %s\ndata = "%s"\n' \
            "$URL/tools/load_capture" "{\\\"path\\\": \\\"$DATA/game-0.14.0.tracy\\\", \\\"alias\\\": \\\"a\\\"}" \
            "$URL/tools/unload_capture" '{\"instance_id\": \"a\"}'
    done | tail -n +2 | curl -sS --config - | jq -s 'map(select(.unloaded)) | length'
}
status_field() { awk -v name="$1:" '$1 == name { print $2 }' "/proc/$SERVER_PID/status"; }
resources() {
    local descriptors=("/proc/$SERVER_PID/fd/"*)
    echo "$(status_field Threads) threads, ${#descriptors[@]} descriptors"
}
resources_are() { [[ $(resources) == "$1" ]]; }
is_quiet() { [[ $(ss -Htn state established state close-wait) == "" ]] && sleep 0.3; }

start_server
equal "warming up" "$(cycles 50)" 50
budget=$(ask list_instances '' .memory_bytes)
eventually is_quiet
before=$(resources) resident=$(status_field VmRSS)
equal "a thousand cycles" "$(cycles 1000)" 1000
check "threads and descriptors are back at $before" eventually resources_are "$before"
equal "the budget is back" "$(ask list_instances '' .memory_bytes)" "$budget"
# A sanitizer keeps freed memory on purpose.
if ! grep -Eq 'lib[at]san' "/proc/$SERVER_PID/maps"; then
    check "resident memory is back, from $resident KiB" test "$(status_field VmRSS)" -lt $((resident + 2048))
fi
stop_server
finish
