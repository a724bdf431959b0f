#!/usr/bin/env bash
# What only the page asks of the tools: threads' states on the timeline, and the source around lines.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

start_server
load "$DATA/waits/pipeline.tracy" pipe
load "$DATA/waits/pipeline-untimed.tracy" untimed

# timeline MEMBERS FILTER
timeline() { ask timeline "{\"instance_id\": \"pipe\", \"limit\": 100000, \"states\": true, $1}" "$2"; }
sql() { ask query "$(jq -nc --arg sql "$1" '{instance_id: "pipe", $sql, limit: 100000}')" .rows; }
MAIN="thread_states WHERE thread_name = 'Main thread' AND dur > 0"

equal "close up, the states are those of SQL" \
    "$(timeline '"thread": "Main thread", "pixels": 10000, "from_ns": 1354000000, "to_ns": 1364000000' \
        '[.states.rows[] | select(.[4] | not) | select(.[2] >= 1000) | [.[1, 2, 3, 5, 8]]]')" \
    "$(sql "SELECT ts, dur, state, reason, waker_tid FROM $MAIN AND dur >= 1000 AND ts + dur > 1354e6 AND ts < 1364e6")"
for pixels in 1 7 600; do
    equal "at $pixels pixels they cover the same time, each once, in few rows" \
        "$(timeline "\"thread\": \"Main thread\", \"pixels\": $pixels, \"from_ns\": 200000000, \"to_ns\": 1400000000" \
            ".states.rows | [.[0][1] <= 2e8, .[-1][1] + .[-1][2] >= 14e8, length <= 2 * $pixels + 2,
              ([.[:-1], .[1:]] | transpose | all(.[0][1] + .[0][2] == .[1][1]))]")" '[true,true,true,true]'
done
equal "a thread that mostly waits is drawn so" \
    "$(timeline '"thread": "reader", "pixels": 1' '.states.rows[0] | [.[3, 4]]')" '["blocked",true]'
equal "a thread without zones has a lane, unless it is Tracy's" \
    "$(timeline '"pixels": 1' '[.lanes.rows[][5] | select(test("reader|Tracy"))]')" '["reader"]'
equal "the widest range" "$(timeline '"from_ns": -9e15, "to_ns": 9e15' '.states.rows | length > 0')" true
equal "switches without times give none" \
    "$(ask timeline '{"instance_id": "untimed", "states": true}' .states.rows)" '[]'

zone=$(ask find_zones '{"instance_id": "pipe", "thread": "worker 3"}' '.rows[0][0]')
equal "a zone's lane is among those shown" \
    "$(timeline "\"lanes\": 2, \"zone_id\": $zone" '.lanes.rows | any(.[5] == "worker 3")')" true

equal "a listing keeps its indentation" \
    "$(ask hot_lines '{"instance_id": "pipe", "limit": 1, "around": 1}' '[.listing.rows[] | [.[1], .[2][:8]]]')" \
    '[[37,"    unsi"],[38,"    for "],[39,"    sink"]]'
stop_server
finish
