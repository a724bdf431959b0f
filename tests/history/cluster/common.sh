# shellcheck shell=bash
# What the two tests on ClickHouse share. They define `sql STATEMENT`, which prints its result.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"
# shellcheck source=tests/history/cluster/setup.sh
source "$TESTS_DIR/history/cluster/setup.sh"
isolate_from_services
# shellcheck source=tests/history/suite.sh
source "$TESTS_DIR/history/suite.sh"

listens() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# start_chdb: on port 28200.
start_chdb() {
    spawn python3 "$TESTS_DIR/history/cluster/chdb_server.py" 28200 "$SCRATCH/chdb"
    eventually listens 28200
}
chdb_sql() { curl -sS --data-binary "$1" 127.0.0.1:28200; }

check_single_zones() {
    local file=$DATA/game-0.14.0.tracy figures='count(*), count(dur), sum(self_dur), count(text), count(parent_id)'
    equal "single zones are added to a run" "$(answer '[.already_archived, .has_single_zones]' archive "$file" \
        project=game zones=true)" '[true,true]'
    "$TRACYD" archive "$file" project=game zones=true >/dev/null
    "$TRACYD" archive "$RUNS/night-04.json" project=gate zones=true >/dev/null
    equal "once, as tracyd's own SQL has them" "$(sql "SELECT $figures FROM tracyd.zones
        WHERE run_id GLOBAL IN (SELECT run_id FROM tracyd.runs WHERE project = 'game')")" \
        "$(answer '.rows[0] | @tsv' query "$file" "SELECT $figures FROM zones")"
    equal "with their names as they are" "$(sql "SELECT DISTINCT hex(name) FROM tracyd.zones WHERE name LIKE 'it%DROP%'")" \
        "$(printf %s "$AWKWARD" | od -An -tx1 | tr -d ' \n' | tr a-f A-F)"
    # shellcheck disable=SC2016 # the backquotes are Markdown's
    equal "the query in the docs" "$(sql "$(sed -n '/^```sql$/,/^```$/{/```/!p}' "$ROOT/docs/history.md")" | cut -f2,3)" \
        "$(answer '.rows[0] | @tsv' query "$file" "SELECT count(*), max(dur) FROM zones WHERE name = 'physics'")"
}
