#!/usr/bin/env bash
# Exports, read back by other programs. Every example in docs/export.md is run.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

# write NAME FILTER [SQL] [MORE_ARGUMENTS]
write() {
    ask export "$(jq -nc --arg path "$SCRATCH/out/$1" --arg sql "${3:-}" \
        "{instance_id: \"game\", \$path, sql: (if \$sql == \"\" then null else \$sql end), ${4:-}}")" "$2"
}
read_csv() {
    python3 -c 'import csv, json, sys
print(json.dumps(list(csv.reader(open(sys.argv[1], newline="", encoding="utf-8")))))' "$1" | jq -c .
}

mkdir "$SCRATCH/out"
start_server
load "$DATA/game-0.14.0.tracy" game
cd "$SCRATCH/out"

equal "a database" "$(write all.db .format)" sqlite
equal "it is sound" "$(sqlite3 all.db 'PRAGMA integrity_check')" ok
while read -r table count; do
    equal "the rows of $table" "$(sqlite3 all.db "SELECT count(*) FROM $table")" "$count"
    write "$table.db" .format "SELECT * FROM $table" >/dev/null
    equal "are those of a query" "$(sqlite3 all.db "SELECT * FROM $table" | cksum)" \
        "$(sqlite3 "$table.db" 'SELECT * FROM result' | cksum)"
done < <(ask schema '{"instance_id": "game"}' '.rows[] | "\(.[0]) \(.[1])"')
equal "its zones" "$(sqlite3 all.db 'SELECT json_array(json_array(count(*), count(dur),
    sum(ts % 1000003), sum(dur), sum(self_dur), sum(reentrant), count(parent_id), count(text),
    count(custom_name), count(callstack_id))) FROM zones')" "$(jq -c .zones "$DATA/game-0.14.0.expected.json")"
equal "a narrowed database" "$(write part.db .format '' 'thread: "worker A"')" sqlite
equal "holds that thread" "$(sqlite3 part.db 'SELECT count(*), min(thread_name) FROM zones')" '1200|worker A'

awkward="SELECT 'map<a, \"b\">' || char(10) || 'é' AS \"x\"\"y\", '=1+1' AS a, ' @x' AS A, -5 AS n,
    -0.25 AS r, NULL AS none, '' AS empty, CAST(x'61ff' AS TEXT) AS bad"
contains "CSV tells of formulas" "$(write odd.csv .note "$awkward")" '2 texts'
equal "CSV" "$(read_csv odd.csv)" "$(jq -nc --arg mark "'" '[["x\"y", "a", "A_2", "n", "r", "none", "empty", "bad"],
    ["map<a, \"b\">\né", $mark + "=1+1", $mark + " @x", "-5", "-0.25", "", "", "a\ufffd"]]')"
contains "NULL is not empty text" "$(<odd.csv)" ',-5,-0.25,,"",'
values=$(jq -nc '{"x\"y": "map<a, \"b\">\né", a: "=1+1", A_2: " @x", n: -5, r: -0.25, none: null,
    empty: "", bad: "a\ufffd"}')
equal "JSON Lines" "$(write odd.txt .row_count "$awkward" 'format: "jsonl"')$(jq -c . odd.txt)" "1$values"
equal "a result as a database" \
    "$(write odd.db .row_count "$awkward")$(sqlite3 -json odd.db 'SELECT * FROM result' | jq -c '.[0]')" "1$values"
equal "CSV holds all zones by default" "$(write zones.csv .row_count)" 5161
equal "with their text" "$(read_csv zones.csv | jq -c '(.[0] | index("text")) as $at |
    [length, (map(select(.[$at] | endswith("\"hd\".png\nsecond line"))) | length)]')" '[5162,120]'

equal "no overwrite unasked" "$(write odd.csv .error.code 'SELECT 1')" already_exists
before=$(cksum odd.csv odd.db && ls -A)
for name in odd.csv odd.db; do
    equal "a query that fails halfway" "$(write "$name" .error.code \
        'SELECT *, abs(-9223372036854775807 - is_fiber) FROM threads, zones' 'overwrite: true')" sql_error
done
equal "leaves all as it was" "$(cksum odd.csv odd.db && ls -A)" "$before"
equal "overwrite" "$(write odd.csv .row_count 'SELECT 1 AS a WHERE 0' 'overwrite: true')$(<odd.csv)" 0a
contains "an unknown extension" "$(write zones.xls .error.message)" '.csv (csv)'
contains "sql where it has no use" "$(write zones.json .error.message 'SELECT 1')" 'takes no sql'

task=$(write endless.csv .task_id 'SELECT count(*) FROM zones a, zones b, zones c' 'async_mode: true')
call task "{\"action\": \"cancel\", \"task_id\": \"$task\"}" >/dev/null
is_cancelled() { [[ $(ask task "{\"action\": \"poll\", \"task_id\": \"$task\"}" .status) == cancelled ]]; }
check "a task can be cancelled" eventually is_cancelled
check "and leaves no file" test ! -e endless.csv
stop_server

mkdir "$SCRATCH/outside"
ln -s ../outside link
ln -s ../outside/new.csv dangling.csv
start_server --allowed-dirs "$SCRATCH/out:$DATA"
load "$DATA/game-0.14.0.tracy" game
for name in ../outside/a.csv link/a.csv; do
    equal "$name is not allowed" "$(write "$name" .error.code 'SELECT 1')" permission_denied
done
equal "a dangling link is replaced" "$(write dangling.csv .row_count 'SELECT 1' 'overwrite: true')" 1
equal "and not followed" "$(ls -A "$SCRATCH/outside")" ''
stop_server

cp "$DATA/game-0.14.0.tracy" game.tracy
tracyd() { "$TRACYD" "$@"; }
while read -r example; do
    check "an example" eval "$example >/dev/null"
done < <(sed -n '/^...sh$/,/^...$/{/^`/!p}' "$TESTS_DIR/../docs/export.md")
check "the examples ran" test -s flame.svg
finish
