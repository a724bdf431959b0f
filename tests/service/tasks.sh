#!/usr/bin/env bash
# Long work: tasks, their progress and their cancellation, and progress over MCP.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

# start_task TOOL JSON: prints the task's id.
start_task() { ask "$1" "$(jq -c '.async_mode = true' <<<"$2")" .task_id; }
# task ID ACTION WAIT_S FILTER
task() { ask task "task_id=$1&action=$2&wait_s=$3" "$4"; }
is_under_way() { [[ $(task "$1" poll 0 '.status == "running" and .progress > 0') == true ]]; }
threads_are() { [[ $(find "/proc/$SERVER_PID/task" -name comm -exec cat {} + 2>/dev/null |
    grep -c "$2") == "$1" ]]; }

start_server
load "$DATA/game-0.14.0.tracy" game
load "$DATA/game-slow.tracy" slow

while read -r tool arguments; do
    equal "$tool gives the same as a task" \
        "$(task "$(start_task "$tool" "$arguments")" poll 250 .result)" "$(ask "$tool" "$arguments" .)"
done <<'END'
query {"instance_id": "game", "sql": "SELECT name, sum(dur) FROM zones GROUP BY 1"}
compare {"instance_id": "slow", "base_instance_id": "game"}
call_tree {"instance_id": "game", "direction": "bottom_up"}
END
id=$(start_task load_capture "{\"path\": \"$DATA/deep.tracy\", \"wait_s\": 0}")
equal "a load's task outlasts wait_s" "$(task "$id" poll 250 '.result | [.state, .summary.zones]')" \
    '["loaded",5000]'
id=$(start_task query '{"instance_id": "game", "sql": "SELECT nme FROM zones"}')
equal "a task that fails" "$(task "$id" poll 250 '[.status, .error.code]')" '["failed","sql_error"]'

id=$(start_task query "$ENDLESS_QUERY")
call unload_capture instance_id=game >/dev/null
equal "a task outlives its instance" "$(task "$id" poll 0.1 .status)" running
equal "a query is cancelled" "$(task "$id" cancel 250 .status)" cancelled

# Gzip members may follow each other, so 20 MB hold half a billion events that need no memory.
cd "$SCRATCH"
awk 'BEGIN { for (i = 0; i < 500000; i++) print "{\"ph\":\"M\"}," }' | gzip -9 >member.gz
{
    gzip <<<'['
    printf 'member.gz\n%.0s' {1..1000} | xargs cat
} >long.json.gz
long_load="{\"path\": \"$SCRATCH/long.json.gz\", \"alias\": \"long\", \"wait_s\": 300}"
is_gone() { [[ $(ask list_instances '' 'any(.instances[]; .id == "long")') == false ]]; }

equal "a load outlasts wait_s" "$(ask load_capture "$(jq '.wait_s = 0.05' <<<"$long_load")" \
    '[.state, .progress < 1]')" '["loading",true]'
equal "no answer comes from half of it" "$(ask zone_stats instance_id=long .error.code)" not_ready
equal "while others are served" "$(ask zone_stats instance_id=slow '.rows | length')" 10
call unload_capture instance_id=long >/dev/null
check "unloading stops it" eventually threads_are 0 '^load'

id=$(start_task load_capture "$long_load")
check "a load shows its progress" eventually is_under_way "$id"
check "on a thread of its own" threads_are 1 '^load'
equal "a load is cancelled" "$(task "$id" cancel 250 .status)" cancelled
check "it leaves no instance" is_gone
check "and its work stops" eventually threads_are 0 '^load'

spawn curl -sN -o events -H 'Accept: text/event-stream' -H 'Mcp-Session-Id: s' "$URL/mcp" -d \
    "{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"tools/call\", \"params\": {\"name\":
    \"load_capture\", \"arguments\": $long_load, \"_meta\": {\"progressToken\": \"p\"}}}"
events() { sed -n 's/^data: //p' events 2>/dev/null | jq -sc "$1" 2>/dev/null; }
has_risen() { [[ $(events 'length >= 3') == true ]]; }
check "MCP reports progress" eventually has_risen
curl -s -H 'Mcp-Session-Id: s' "$URL/mcp" \
    -d '{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}'
wait "$PID"
equal "which only rises" "$(events '.[:-1] | map(.params.progress) | . == unique and all(. < 100)')" true
equal "until the call is cancelled" "$(events '.[-1].result.content[0].text | fromjson.error.code')" \
    '"cancelled"'
check "with its load" is_gone

stop_server
finish
