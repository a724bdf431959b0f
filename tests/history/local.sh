#!/usr/bin/env bash
# The history as it is by default, in SQLite and a folder. cluster/cluster.sh has the other back end.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
# shellcheck source=tests/history/suite.sh
source "$TESTS_DIR/history/suite.sh"
unset TRACYD_HISTORY_URL TRACYD_STORE_URL
export TRACYD_HISTORY_DIR=$SCRATCH/history

history_suite
contains "single zones need ClickHouse" "$(refusal archive "$RUNS/odd.json" project=x zones=true)" ClickHouse

# A write that fails at its last step.
sqlite3 "$TRACYD_HISTORY_DIR/history.db" \
    "CREATE TRIGGER stop BEFORE INSERT ON run_log BEGIN SELECT RAISE(FAIL, 'stopped'); END"
contains "a failed archive says so" "$(refusal archive "$RUNS/odd.json" project=crowd)" stopped
equal "and shows nothing" "$(answer .run_count history project=crowd)" 3
sqlite3 "$TRACYD_HISTORY_DIR/history.db" "DROP TRIGGER stop"
equal "it can be repeated" "$(answer .already_archived archive "$RUNS/odd.json" project=crowd)" false
equal "and then counts once" "$(answer '.runs.rows | length' history project=crowd name=parse)" 4
sqlite3 "$TRACYD_HISTORY_DIR/history.db" "DELETE FROM levels WHERE batch = (SELECT max(batch) FROM levels)"
contains "a run without its figures is an error" "$(refusal history project=crowd)" "are missing"

# The sample of format 1 holds game-0.14.0.tracy and, without their captures, make_runs.py's nights.
export TRACYD_HISTORY_DIR=$SCRATCH/sample
mkdir -p "$TRACYD_HISTORY_DIR/captures"
gunzip <"$DATA/history-1.db.gz" >"$TRACYD_HISTORY_DIR/history.db"
equal "format 1 gives its changes" "$(answer "$CHANGES" history project=nightly)" "$KNOWN_CHANGES"
equal "and its summaries" "$(answer .verdict compare "$DATA/game-slow.tracy" base_project=game)" regression
equal "a capture keeps its id, and mends its run" "$(answer .already_archived archive "$DATA/game-0.14.0.tracy" \
    project=game)" true
equal "which then loads" "$(answer '.rows[0][0] > 0' query "$(answer '.runs | records[0].path' history project=game)" \
    'SELECT count(*) FROM zones')" true
"$TRACYD" archive "$DATA/game-0.14.0.tracy" project=today >/dev/null
levels() {
    sqlite3 "$TRACYD_HISTORY_DIR/history.db" "SELECT subject, name, count, level FROM run_log
        JOIN levels USING (batch) JOIN names USING (series) WHERE project = '$1' AND subject <> 2 ORDER BY 1, 2, 3"
}
equal "today's levels continue its series, or an upgrade would look like a change" "$(levels today)" "$(levels game)"
sqlite3 "$TRACYD_HISTORY_DIR/history.db" "PRAGMA user_version = 2"
contains "a later format is refused" "$(refusal archive "$RUNS/odd.json" project=x)" "version 2"
echo "not a database, but somebody's" >"$TRACYD_HISTORY_DIR/history.db"
contains "so is a damaged one" "$(refusal archive "$RUNS/odd.json" project=x)" "not a database"
contains "which is left alone" "$(<"$TRACYD_HISTORY_DIR/history.db")" somebody

# With no setting, commands and a server share the history in the state folder.
unset TRACYD_HISTORY_DIR
start_server
jq -nc --arg a "$DATA/game-0.14.0.tracy" --arg b "$DATA/crash.tracy" '{paths: [$a, $b], alias: "both"}' >"$SCRATCH/group"
equal "a group" "$(ask group "$(<"$SCRATCH/group")" '.instance_id // .')" both
load "$DATA/streams/game-76.tracyrec" recording
cp "$DATA/crash.tracy" "$SCRATCH/overwritten.tracy"
load "$SCRATCH/overwritten.tracy" overwritten
cp "$DATA/deep.tracy" "$SCRATCH/overwritten.tracy"
for id in both recording overwritten; do
    path=$(ask archive "{\"instance_id\": \"$id\", \"project\": \"kinds\"}" '.path // .')
    equal "$id is archived once" "$(ask archive "{\"instance_id\": \"$id\", \"project\": \"kinds\"}" .path)" "$path"
    equal "and loads with its zones" "$(answer .rows query "$path" 'SELECT count(*), sum(dur) FROM zones' \
        --state-dir "$STATE")" "$(ask query "{\"instance_id\": \"$id\", \"sql\": \"SELECT count(*), sum(dur) FROM zones\"}" .rows)"
done
stop_server

for url in https://me:hunter2@127.0.0.1/db 127.0.0.1:8123/hunter2 'http://127.0.0.1/?password=hunter2'; do
    message=$(TRACYD_HISTORY_URL=$url refusal history)
    contains "a bad URL is refused" "$message" TRACYD_HISTORY_URL
    equal "and not quoted" "${message/hunter2/}" "$message"
done
finish
