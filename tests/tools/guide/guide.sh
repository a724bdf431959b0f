#!/usr/bin/env bash
# The guide and the prompts, as an MCP host reads them. Every example in the guide is run.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# rpc METHOD PARAMS FILTER
rpc() {
    curl -sS -m 300 -H 'Content-Type: application/json' -H 'Accept: application/json' \
        -d "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"$1\",\"params\":$2}" "$URL/mcp" | jq -r "$3"
}

start_server --max-instances 7 --disconnected-ttl-s 1234.5 --file-idle-ttl-s 987
load "$DATA/game-0.11.1.tracy" game
load "$DATA/game-slow.tracy" before
load "$DATA/waits/pipeline.tracy" traced
guide=$(rpc resources/read '{"uri":"tracy://guide"}' '.result.contents[0].text')

check "the guide is short" test "$(wc -c <<<"$guide")" -lt 11000
for rule in 'TRACY_MCP_MAX_INSTANCES.* now 7\.' 'TRACY_MCP_DISCONNECTED_TTL_S.* now 1234\.5\.' \
    'TRACY_MCP_FILE_IDLE_TTL_S.* now 987\.'; do
    equal "the guide gives $rule" "$(grep -c "$rule" <<<"$guide")" 1
done
tools=$(rpc tools/list '{}' '.result.tools[].name')
for name in $tools; do contains "the guide lists $name" "$guide" "- \`$name\`: "; done
for name in $(ask schema '' '.rows[][0]'); do
    contains "the guide lists the table $name" "$guide" "- \`$name("
done

has_rows='if .rows[0] then "rows" else . end'
examples=0
while read -r tool arguments; do
    instance=game
    [[ $tool != wait_report && $arguments != *growth* && $arguments != *churn* ]] || instance=traced
    equal "$tool $arguments" "$(ask "$tool" \
        "$(jq -c --arg id $instance '.instance_id = $id' <<<"$arguments")" "$has_rows")" rows
    examples=$((examples + 1))
done < <(sed -n '/^## Worked calls/,/^$/s/^- .*? .\(.*\).$/\1/p' <<<"$guide")
while read -r sql; do
    equal "$sql" "$(ask query "$(jq -nc --arg sql "$sql" '{instance_id: "game", $sql}')" \
        "$has_rows")" rows
    examples=$((examples + 1))
done < <(sed -n '/^...sql$/{n;p}' <<<"$guide")
equal "every example ran" "$examples" "$(grep -Ec '^SELECT|^- .*\}.$' <<<"$guide")"
check "there are examples" test "$examples" -gt 10

prompt() { rpc prompts/get "$1" '.error.message // .result.messages[0].content.text'; }
hitch=$(prompt '{"name":"find_hitch","arguments":{"capture":"100%s.tracy","budget_ms":"8"}}')
contains "a prompt holds its arguments" "$hitch" $'capture: 100%s.tracy\nbudget_ms: 8'
prompts=$hitch$(prompt '{"name":"find_leak","arguments":{"capture":"a"}}')
prompts+=$(prompt '{"name":"find_regression","arguments":{"base":"a","new":"b"}}')
while read -r name; do
    check "the prompts call $name, which exists" grep -qx "$name" <<<"$tools"
done < <(grep -oP '[Cc]all \K(?!stack|and)\w+' <<<"$prompts")
contains "a missing argument" "$(prompt '{"name":"find_leak"}')" 'needs "capture"'
contains "a misspelt argument" "$(prompt '{"name":"find_leak","arguments":{"captur":"a"}}')" \
    'Did you mean "capture"'
contains "a misspelt prompt" "$(prompt '{"name":"find_leek"}')" 'Did you mean "find_leak"'

stop_server
finish
