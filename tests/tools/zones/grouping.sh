#!/usr/bin/env bash
# Grouping, names and GPU zones, through the tools.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# on INSTANCE TOOL ARGUMENTS FILTER: the arguments are the inside of an object.
on() { ask "$2" "{\"instance_id\":\"$1\"${3:+,$3}}" ".error.message // ($4)"; }

start_server
load "$DATA/game-0.14.0.tracy" game
jq -n '[(range(40) | {ph: "X", name: "load{id=\(.)}", ts: (. * 400), dur: 300, pid: 1, tid: 1,
    args: {file: (if . < 30 then "big.h" else "\(.).h" end)}}),
    {ph: "X", name: "tick", ts: 16000, dur: 1000, pid: 1, tid: 1}]' >"$SCRATCH/fields.json"
load "$SCRATCH/fields.json" fields

contains "a table by site points to the one by name" "$(on fields zone_stats '' .note)" group_by=name
equal "fields are no part of a name" \
    "$(on fields zone_stats '"group_by":["name"]' '[.rows[][:2]]')" '[["load",40],["tick",1]]'
summary=$(on fields overview '' '.findings[] | select(.kind == "self_time").summary')
contains "the overview has the hottest name" "$summary" "'load' 12.0 ms (92%)"
check "and the text that dominates it" grep -q 'big\.h.* (75%)' <<<"$summary"
equal "buckets come in order, and are paged" \
    "$(on fields zone_stats '"bucket_ns":4000000,"offset":3,"limit":1' '[.rows[0][:2], .next_offset]')" \
    '[[12000000,10],4]'
contains "no frames" "$(on fields zone_stats '"group_by":"frame"' .)" "no frames"
contains "an unknown key" "$(on fields zone_stats '"group_by":"nmae"' .)" "The keys are site"
equal "a tree by name" "$(on fields call_tree '"group_by":"name"' '[.rows[][1]]')" '["load","tick"]'
on fields export "\"path\":\"$SCRATCH/names.folded\",\"group_by\":\"name\"" . >/dev/null
equal "a flame graph by name" "$(head -1 "$SCRATCH/names.folded")" "load 12000000"

id=$(on game find_zones '"gpu":true,"name":"shadows"' '.rows[0][0]')
equal "a GPU zone has its parent" \
    "$(on game zone_detail "\"zone_id\":$id" '[.dur, .ancestors.rows[0][1]]')" '[50000,"gpu frame"]'
equal "a tree of GPU zones" "$(on game call_tree '"gpu":true' '[.rows[][1]]')" '["gpu frame","shadows"]'
equal "a lane for the queue" "$(on game timeline '"gpu":true' '[.lanes.rows[0][5], ([.rows[][4]] | add)]')" \
    '["demo queue",240]'
contains "a grouping that times out names the fast way" "$(on game query '"timeout_s":0.05,
    "sql":"SELECT a.name, count(*) FROM zones a, zones b, zones c GROUP BY 1"' .)" zone_groups

finish
