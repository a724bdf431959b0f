#!/usr/bin/env bash
# query and schema, as a client sees them. Every example in docs/sql.md is run.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

# sql INSTANCE SQL FILTER [MORE_ARGUMENTS]
sql() {
    ask query "$(jq -nc --arg instance_id "$1" --arg sql "$2" "{\$instance_id, \$sql, ${4:-}}")" "$3"
}
rows() { sql "$1" "$2" '.rows // .error.message'; }

start_server
load "$DATA/game-0.14.0.tracy" game
load "$DATA/deep.tracy" deep
load "$DATA/crash.tracy" crash

examples=0
while IFS= read -r -d '' example; do
    equal "$example" "$(sql game "$example" 'if .rows[0] then .hint else . end')" null
    examples=$((examples + 1))
done < <(awk '/^```$/ && on { printf "%c", 0; on = 0 } on; /^```sql$/ { on = 1 }' "$TESTS_DIR/../docs/sql.md")
equal "every example ran" "$examples" "$(grep -c '^...sql$' "$TESTS_DIR/../docs/sql.md")"

# The expected values come from upstream's reader.
expected() { jq -c ".[\"$2\"]" "$DATA/$1.expected.json"; }
totals='SELECT count(*), count(dur), sum(ts % 1000003), sum(dur), sum(self_dur), sum(reentrant),
    count(parent_id), count(text), count(custom_name), count(callstack_id) FROM zones'
equal "zones" "$(rows game "$totals")" "$(expected game-0.14.0 zones)"
equal "deep zones" "$(rows deep "$totals")" "$(expected deep zones)"
equal "zone_stats" "$(rows game 'SELECT name, count, open_count, total_ns, self_ns,
    non_reentrant_count, non_reentrant_ns FROM zone_stats ORDER BY total_ns DESC')" \
    "$(expected game-0.14.0 zone_stats)"
equal "GPU statistics" "$(rows game 'SELECT name, count, total_ns FROM gpu_zone_stats ORDER BY 1')" \
    "$(expected game-0.14.0 'gpu zones' | jq -c 'map([.[0], .[2], .[3]])')"
equal "sections" "$(rows game 'SELECT category, text, ts, dur FROM sections')" \
    "$(expected game-0.14.0 sections)"
equal "crashes" "$(rows crash 'SELECT tid, ts, message FROM crashes')" "$(expected crash crashes)"
equal "lock statistics" "$(rows game 'SELECT name, acquisitions FROM lock_stats ORDER BY 1')" \
    "$(rows game "SELECT name, count(*) FROM lock_events WHERE kind LIKE 'obtain%' GROUP BY 1")"
equal "frame statistics" \
    "$(rows game "SELECT count, total_ns, max_ns FROM frame_stats WHERE frame_set = 'audio'")" \
    "$(rows game "SELECT count(*), sum(dur), max(dur) FROM frames WHERE frame_set = 'audio'")"

equal "a page" "$(sql game 'SELECT id FROM zones' '[.rows, .truncated, .next_offset]' \
    'limit: 2, offset: 3')" "[$(rows game 'SELECT id FROM zones LIMIT 2 OFFSET 3'),true,5]"
equal "the default page is small" "$(sql game 'SELECT * FROM zones' \
    '[.truncated, (tojson | length < 9000)]')" '[true,true]'
equal "an endless query gives its first rows" "$(sql game \
    'WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n' .rows 'limit: 2')" '[[1],[2]]'
equal "a thread filter" "$(sql game 'SELECT count(*) FROM zones' .rows 'thread: "worker A"')" '[[1200]]'
equal "the deadline" "$(sql game 'SELECT count(*) FROM zones a, zones b, zones c' .error.code \
    'timeout_s: 0.05')" timeout
contains "a misspelt zone" "$(sql game "SELECT count(*) FROM zones WHERE name = 'colide'" .hint)" \
    'Did you mean "collide"'
contains "a misspelt thread" "$(sql game "SELECT 1 FROM messages
    WHERE thread_name IN ('worker A', 'main thread')" .hint)" 'Did you mean "Main thread"'
contains "a fraction for a percentile" "$(sql game 'SELECT percentile(dur, 0.99) FROM zones' .hint)" \
    'from 0 to 100'
contains "another dialect" "$(rows game ' SHOW TABLES')" 'the schema tool'
equal "a link to the page" "$(sql game 'SELECT 1+1' .view 'thread: "worker A"')" \
    "$URL/#/game/sql?sql=SELECT+1%2B1&thread=worker+A"
equal "but none that would swell the reply" "$(sql game "SELECT 1 $(printf '%300s' '')+ 1" .view)" null
equal "a real name with no rows" "$(sql game "SELECT 1 FROM zones WHERE name = 'fib' AND ts < 0" .hint)" null

while read -r table count; do
    equal "the rows of $table" "$(rows game "SELECT count(*) FROM $table")" "[[$count]]"
    equal "$table has process_id" "$(sql game "SELECT * FROM $table" '.columns | any(. == "process_id")')" true
done < <(ask schema '{"instance_id": "game"}' '.rows[] | "\(.[0]) \(.[1])"')
contains "a misspelt table" "$(ask schema '{"table": "mesages"}' .error.message)" '"messages"'

equal "the tables in docs/sql.md are current; if not, run make docs" \
    "$(sed -n '/^## Tables$/,$p' "$TESTS_DIR/../docs/sql.md" | cksum)" "$("$TRACYD" help --sql | cksum)"

stop_server
finish
