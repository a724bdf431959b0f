#!/usr/bin/env bash
# Runs every recipe in docs/moving-from-tracy-mcp.md, and checks its tables against the server.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

# rows_of HEADING: the rows of that section's table, as cells between tabs, without backticks.
rows_of() {
    sed -n "/^## $1/,/^## /p" "$TESTS_DIR/../docs/moving-from-tracy-mcp.md" | grep '^|' |
        tail -n +3 | tr -d '`' | sed -E 's/^\| | \|$//g; s/ ?\| /\t/g'
}

# recipe NAME FILTER: follows the recipe of that name.
recipe() {
    local way reply
    way=$(rows_of Recipes | awk -F '\t' -v name="$1" '$1 == name { print $2 }')
    [[ $way != SELECT* ]] || way="query $(jq -nc --arg sql "$way" '{$sql, limit: 10000}')"
    reply=$(call "${way%% *}" "$(jq -c '.instance_id = "game"' <<<"${way#* }")")
    if jq -e .task_id <<<"$reply" >/dev/null; then
        reply=$(ask task "$(jq -c '{task_id, wait_s: 250}' <<<"$reply")" .result)
    fi
    jq -cr ".error.message // .hint // ($2)" <<<"$reply"
}

start_server
load "$DATA/game-0.14.0.tracy" game

recipes=0
while IFS=$'\t' read -r name _; do
    equal "$name" "$(recipe "$name" '.rows[0] | any(. != null and . != 0)')" true
    recipes=$((recipes + 1))
done < <(rows_of Recipes)
check "there are recipes" test "$recipes" -gt 25

# The expected values come from upstream's reader.
expected() { jq -c "$1" "$DATA/game-0.14.0.expected.json"; }
collide=$(expected '.zone_stats[] | select(.[0] == "collide") | [.[1], .[3]]')
equal "the top ten" "$(recipe 'The ten zones with most total time' '.rows | map([.[0], .[5]])')" \
    "$(expected '.zone_stats[:10] | map([.[0], .[3]])')"
equal "one zone" "$(recipe 'get_zone_stats, with sum_sq' '.rows[0][:2]')" "$collide"
equal "children" "$(recipe get_child_zone_stats '.rows[0][1:]')" "$collide"
for name in get_zone_durations get_zone_durations_by_id; do
    equal "the sum of $name" "$(recipe $name '[.rows[][0]] | [length, add]')" "$collide"
done
equal "roots add up to all self time" "$(recipe get_root_zone_stats '[.rows[][3]] | add')" \
    "$(expected '[.zone_stats[][4]] | add')"
equal "the zone count" "$(recipe get_zone_count '.rows[0][0]')" "$(expected '.zones[0][0]')"
equal "the zones of the slow frame" "$(recipe get_zones_in_frame '.rows[] |
    select(.[0] == "load asset") | [.[1], (.[2] / 1e6 | floor)]')" '[1,30]'

tools=$(curl -sS "$URL/tools")
while IFS=$'\t' read -r tool arguments; do
    equal "$tool takes upstream's arguments" "$(jq -c --arg tool "$tool" --arg kept "$arguments" '
        .tools[] | select(.name == $tool) | [$kept | scan("\\w+")] - (.inputSchema.properties | keys)' \
        <<<"$tools")" '[]'
done < <(rows_of Tools | cut -f1,2)
help=$("$TRACYD" serve --help)
while IFS=$'\t' read -r variable _ default; do
    [[ $default == none ]] && default='' || default=", default $default"
    contains "the default of $variable" "$help" "($variable$default)"
done < <(rows_of Variables)

stop_server
finish
