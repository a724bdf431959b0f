#!/usr/bin/env bash
# `call`, `mcp` and `status` with --url. The server may not read our files, as if on another host.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

mkdir "$SCRATCH/theirs"
TRACYD_TOKEN=sesame start_server --allowed-dirs "$SCRATCH/theirs" --captures-dir "$SCRATCH/theirs" --upload-limit-mb 1 \
    --sweep-interval-s 0.05
cp "$DATA/crash.tracy" "$SCRATCH/theirs/there.tracy"
cd "$DATA"
export TRACYD_TOKEN=sesame http_proxy=http://127.0.0.1:9 no_proxy=
remote() { "$TRACYD" call --url "$URL" "$@" 2>&1; }
exit_of() { "$TRACYD" "$@" &>/dev/null </dev/null && echo 0 || echo $?; }
uploads() { find "$STATE" -name '*.upload' | wc -l; }

equal "status" "$("$TRACYD" status --url "$URL/mcp/")" "healthy: pid $SERVER_PID at $URL"
equal "no proxy comes between a command and its local server" "$(exit_of call list_instances --state-dir "$STATE")" 0
equal "a local file is uploaded" "$(remote load_capture path=game-0.14.0.tracy alias=game | jq -r .state)" loaded
equal "loading it again adds nothing" \
    "$(remote load_capture path="$DATA/game-0.14.0.tracy" alias=game | jq .already_loaded) $(uploads)" "true 1"
equal "any other path is the server's" "$(remote load_capture path=there.tracy | jq -r .path)" "$SCRATCH/theirs/there.tracy"
remote save_trace instance_id=game path=saved >/dev/null
check "to write too" test -s "$SCRATCH/theirs/saved.tracy"
equal "a group's files are uploaded" \
    "$(remote group paths=game-slow.tracy paths=game-rerun.tracy | jq -r .state) $(uploads)" "loaded 3"
contains "a link has the address that was used" \
    "$(TRACYD_URL=${URL/127.0.0.1/localhost} "$TRACYD" call overview instance_id=game | jq -r .view)" "http://localhost:"
contains "what is no capture is not sent" "$(remote load_capture path="$TESTS_DIR/run.sh")" "tracyd: $TESTS_DIR/run.sh is not a capture"
printf '[{"ph":"X","name":"a","ts":1,"dur":2}]%9000000s' '' >"$SCRATCH/big.json"
contains "a refusal is passed on" "$(remote load_capture path="$SCRATCH/big.json")" TRACYD_UPLOAD_LIMIT_MB
contains "a wrong token" "$(TRACYD_TOKEN=no remote load_capture path=deep.tracy)" "the token is wrong"
for command in status mcp 'call list_instances'; do
    # shellcheck disable=SC2086 # a command may be two words
    equal "$command refuses a bad URL" "$(exit_of $command --url host:1)" 2
done

# open PATH [FLAG...]: prints the result of load_capture through the bridge.
open() {
    jq -nc --arg path "$1" '{jsonrpc: "2.0", id: 1, method: "tools/call",
        params: {name: "load_capture", arguments: {$path}, _meta: {progressToken: 1}}}' |
        "$TRACYD" mcp --url "$URL" "${@:2}" | jq -c 'select(.id) | .result'
}
equal "the bridge uploads" "$(HOME=$DATA open \~/deep.tracy | jq -r .structuredContent.state) $(uploads)" "loaded 4"
equal "its refusals are the tool's" "$(open "$SCRATCH/big.json" | jq -c '[.isError, (.content[0].text | fromjson.error.code)]')" \
    '[true,"too_large"]'
contains "it keeps to the allowed folders" "$(open crash.tracy --allowed-dirs "$SCRATCH")" permission_denied
check "it starts no server" test ! -e "$XDG_STATE_HOME/tracyd"
equal "a server that pings itself has not loaded libcurl" "$(grep -c libcurl "/proc/$SERVER_PID/maps")" 0
stop_server
equal "nothing at the URL" "$(exit_of call list_instances --url "$URL") $(exit_of status --url "$URL")" "3 3"
finish
