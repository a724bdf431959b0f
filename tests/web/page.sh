#!/usr/bin/env bash
# The web page, in headless Chromium. With SCREENSHOTS=FOLDER it saves a picture of each view.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

CHROMIUM=${CHROMIUM:-$(command -v chromium || true)}
[[ $CHROMIUM ]] || skip "chromium is missing"
[[ -d $TEST_DEPS/node/node_modules/playwright-core ]] || skip "no Playwright: install micromamba or Node 20, then run tests/run.sh"
need_targets

tag='<img src=x onerror="document.title=1">'
jq -n --arg tag "$tag" '[{ph: "X", name: $tag, ts: 0, dur: 900, pid: 1, tid: 1, args: {text: $tag}},
    {ph: "M", name: "thread_name", pid: 1, tid: 1, args: {name: $tag}}]' >"$SCRATCH/markup.json"

export TRACYD_TOKEN=open-sesame
start_server
load "$DATA/game-0.14.0.tracy" game
load "$DATA/game-slow.tracy" slow
load "$SCRATCH/markup.json" "$tag"
start_target workload-0.13.1 late 600
equal "a live instance" "$(ask live_connect "{\"port\": $TARGET_PORT, \"alias\": \"live\", \"wait_s\": 100}" .state)" recording
contains "the policy" "$(curl -sI "$URL/")" "default-src 'none'"
equal "a foreign host is refused" "$(curl -s -o /dev/null -w '%{http_code}' -H 'Host: example.org' "$URL/")" 403

check "the page works" env CHROMIUM="$CHROMIUM" NODE_PATH="$TEST_DEPS/node/node_modules" \
    node "$TESTS_DIR/web/page.js" "$URL" "$tag"
stop_server
finish
