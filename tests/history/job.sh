#!/usr/bin/env bash
# The example CI job, on a real program, and archiving a live capture.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need_targets
unset TRACYD_HISTORY_URL TRACYD_STORE_URL TRACYD_HISTORY_DIR
export PATH=${TRACYD%/*}:$PATH
cd "$SCRATCH"

tracy=$TEST_DEPS/tracy-0.13.1
cc -O2 -DTRACY_ENABLE -I"$tracy/include/tracy" "$EXAMPLES/instrumented.c" -o instrumented \
    -L"$tracy/lib" -Wl,-rpath,"$tracy/lib" -lTracyClient

# So that load cannot sway the verdicts, the gate is huge or the base impossibly fast.
job() { "$EXAMPLES/history_job.sh" "$1" ./instrumented && echo "exit 0" || echo "exit $?"; }
check "the first run has no base" grep -Ezq 'no earlier run.*exit 0' <<<"$(BRANCH=main COMMIT=a job build)"
check "the next is judged" grep -Ezq 'verdict.*exit 0' <<<"$(BRANCH=fix COMMIT=b GATE_PERCENT=1e6 job build)"
equal "both are kept" "$(tracyd history project=build --history-dir tracyd-history --json | jq .run_count)" 2
jq -n '[range(100) | {ph: "X", name: "simulate", ts: ., dur: 0.001, pid: 1, tid: 1}]' >instant.json
tracyd archive instant.json project=fast labels=branch=main labels=testbed=ci --history-dir tracyd-history >/dev/null
check "a slower run fails" grep -Ezq 'simulate .*slower.*exit 1' <<<"$(BRANCH=fix COMMIT=c job fast)"

start_server
TRACY_NO_EXIT=1 start_target workload-0.13.1 short
equal "a live capture" "$(ask live_connect "{\"port\": $TARGET_PORT, \"alias\": \"live\", \"wait_s\": 100}" .instance_id)" live
check "ends" eventually state_is live ended
load "$(ask archive '{"instance_id": "live", "project": "live"}' .path)" archived
equal "and is archived whole" "$(ask zone_stats '{"instance_id": "archived"}' .rows)" \
    "$(ask zone_stats '{"instance_id": "live"}' .rows)"
stop_server
finish
