#!/usr/bin/env bash
# What MCP's official clients do not show: whose call a cancellation stops, and the life of the
# stdio bridge.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# rpc ID METHOD PARAMS
rpc() { jq -nc --argjson id "$1" --arg method "$2" --argjson params "$3" \
    '{jsonrpc: "2.0", $id, $method, $params} | del(.id | nulls)'; }
new_session() {
    curl -s -o /dev/null -w '%header{mcp-session-id}' -d "$(rpc 0 initialize '{}')" "$URL/mcp"
}
endless_call=$(rpc 1 tools/call "{\"name\": \"query\", \"arguments\": $ENDLESS_QUERY}")
cancel=$(rpc null notifications/cancelled '{"requestId": 1}')

start_server
load "$DATA/game-0.14.0.tracy" game
mine=$(new_session) theirs=$(new_session)
spawn curl -s -H "Mcp-Session-Id: $theirs" -d "$endless_call" "$URL/mcp"
their_call=$PID
spawn curl -s -H "Mcp-Session-Id: $mine" -d "$endless_call" -o "$SCRATCH/mine" "$URL/mcp"
eventually calls_running 2
curl -s -H "Mcp-Session-Id: $mine" -d "$cancel" "$URL/mcp"
wait "$PID"
equal "a cancellation stops the call" \
    "$(jq -r '.result.content[0].text | fromjson.error.code' "$SCRATCH/mine")" cancelled
check "but not another session's with the same id" calls_running 1
kill "$their_call"
check "a read for a client that has gone stops too" eventually calls_running 0
stop_server

# The bridge starts servers that are no children of ours. They end on shutdown_server.
STATE=$SCRATCH/bridged
is_stopped() { [[ $("$TRACYD" status --state-dir "$STATE") == "not running"* ]]; }
stop_detached() {
    is_stopped || { curl -s -o /dev/null -d '' "$(<"$STATE/tracyd.url")/tools/shutdown_server" &&
        eventually is_stopped; }
}
trap 'stop_detached || true; clean_up' EXIT

coproc BRIDGE { cd "$DATA" && exec "$TRACYD" mcp --port 0 --state-dir "$STATE" --max-instances 7; }
bridge=$! to_bridge=${BRIDGE[1]} from_bridge=${BRIDGE[0]}
children+=("$bridge")
tell() { echo "$1" >&"$to_bridge"; }
# talk MESSAGE: sets ANSWER to the next line from the bridge.
talk() { tell "$1" && read -r -t 120 -u "$from_bridge" ANSWER; }
load_game=$(rpc '"a"' tools/call \
    '{"name": "load_capture", "arguments": {"path": "game-0.14.0.tracy", "alias": "game"}}')

talk "$load_game"
equal "the bridge starts a server" "$(jq -c '[.id, .result.structuredContent.state]' <<<"$ANSWER")" '["a","loaded"]'
first=$(<"$STATE/tracyd.pid") URL=$(<"$STATE/tracyd.url")
contains "with its options" "$(ps -ww -o args= -p "$first")" --max-instances=7
check "in a session of its own" test "$(ps -o sid= -p "$first")" != "$(ps -o sid= -p "$bridge")"

tell "$endless_call"
eventually calls_running 1
tell "$cancel"
check "a cancellation on stdio stops the work" eventually calls_running 0
talk "[$(rpc 2 ping '{}')]"
equal "and gets no answer; a batch does" "$ANSWER" '[{"jsonrpc":"2.0","id":2,"result":{}}]'
talk 'not JSON'
equal "a bad line" "$(jq -c '[.id, .error.code]' <<<"$ANSWER")" '[null,-32700]'
talk "$(printf '{"jsonrpc": "2.0", "id": 3, "method": "ping"%1100000s}' '')"
check "a line over the limit" grep -q '"id":3,"error".*over 1 MiB' <<<"$ANSWER"

tell "$endless_call"
eventually calls_running 1
kill -KILL "$first"
read -r -t 120 -u "$from_bridge" ANSWER
equal "a call that loses its server fails" "$(jq -c '[.id, .error.code]' <<<"$ANSWER")" '[1,-32603]'
eventually is_stopped
talk "$load_game"
equal "the next one gets a new server" "$(jq -r .result.structuredContent.state <<<"$ANSWER")" loaded

exec {to_bridge}>&-
check "the bridge ends with its input" wait "$bridge"
contains "the server stays, and a piped request is answered" \
    "$(cd "$DATA" && "$TRACYD" mcp --state-dir "$STATE" <<<"$load_game")" '"already_loaded":true'
contains "a server that cannot start says why" \
    "$("$TRACYD" mcp --state-dir "$SCRATCH/never" --bind 0.0.0.0 <<<"$load_game" 2>/dev/null)" "needs a token"
finish
