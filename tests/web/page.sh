#!/usr/bin/env bash
# The web page, in headless Chromium. ONLY=PATTERN picks tests by name, and SCREENSHOTS=FOLDER saves
# a picture of each view.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

CHROMIUM=${CHROMIUM:-$(command -v chromium || true)}
[[ $CHROMIUM ]] || skip "chromium is missing"
[[ -d $TEST_DEPS/node/node_modules/playwright-core ]] || skip "no Playwright: install micromamba or Node 20, then run tests/run.sh"
need_targets

export MARKUP='<img src=x onerror="document.title=1">'
jq -n --arg tag "$MARKUP" '[{ph: "X", name: $tag, ts: 0, dur: 900, pid: 1, tid: 1, args: {text: $tag}},
    {ph: "M", name: "thread_name", pid: 1, tid: 1, args: {name: $tag}}]' >"$SCRATCH/markup.json"
# Forty threads, a crowd of short zones on the first, and a long log.
jq -nc '[(range(1; 41) | {ph: "X", name: "task \(.)", ts: 0, dur: 10000, pid: 1, tid: .}),
    (range(2500) | {ph: "X", name: "tick", ts: (4 * .), dur: 3, pid: 1, tid: 1}),
    (range(550) | {ph: "i", name: "m\(.)", cat: (if . % 200 == 9 then "error" else "info" end), ts: ., pid: 1, tid: 1})]' >"$SCRATCH/wide.json"
head -c 5000 "$SCRATCH/wide.json" >"$SCRATCH/cut.json"

export TRACYD_TOKEN=open-sesame TRACYD_HISTORY_DIR=$SCRATCH/history
mkdir "$TRACYD_HISTORY_DIR"
gunzip <"$DATA/history-1.db.gz" >"$TRACYD_HISTORY_DIR/history.db"
start_server --max-instances 32
load "$DATA/game-0.14.0.tracy" game
load "$DATA/game-slow.tracy" slow
load "$DATA/waits/pipeline.tracy" pipe
load "$SCRATCH/wide.json" wide
load "$SCRATCH/markup.json" "$MARKUP"
equal "a group" "$(ask group '{"instance_ids": ["game", "slow"], "alias": "both", "align_on": "zone:update", "labels": "0=rank 0", "wait_s": 250}' .state)" loaded
start_target workload-0.13.1 late 3000
equal "a live instance" "$(ask live_connect "{\"port\": $TARGET_PORT, \"alias\": \"live\", \"wait_s\": 100}" .state)" recording
start_target workload-0.13.1 late 3000
equal "one that waits" "$(ask live_connect "{\"port\": $TARGET_PORT, \"alias\": \"held\", \"start_on\": \"manual\", \"wait_s\": 100}" .state)" waiting
start_target workload-0.13.1 game
call live_connect "{\"port\": $TARGET_PORT, \"alias\": \"watch\", \"keep_last_s\": 30, \"save_on\": \"message:asset cache miss\",
    \"output_dir\": \"$SCRATCH/events\", \"wait_s\": 100}" >/dev/null
"$TRACYD" record -o "$SCRATCH/build.tracy" -- sh -c "cd $SCRATCH; for file in cut wide; do
    $TEST_DEPS/bin/workload-0.13.1 short \$file.json; done" 2>/dev/null
load "$SCRATCH/build.tracy" build
contains "the policy" "$(curl -sI "$URL/")" "default-src 'none'"
equal "a foreign host is refused" "$(curl -s -o /dev/null -w '%{http_code}' -H 'Host: example.org' "$URL/")" 403

export CHROMIUM URL SCRATCH NODE_PATH=$TEST_DEPS/node/node_modules
check "the page works" node "$TESTS_DIR/web/page.js" "${ONLY:-}"
stop_server
finish
