#!/usr/bin/env bash
# The history on two shards of ClickHouse and on S3, which are killed along the way. run.sh runs it.
# shellcheck source=tests/history/cluster/common.sh
source "$(dirname "$0")/common.sh"

start_cluster
# sql STATEMENT [PORT]
sql() { curl -sS -u "$(<"$CLUSTER/clickhouse.credentials")" --data-binary "$1" "127.0.0.1:${2:-28101}"; }
# store PATH [CURL_ARGUMENT...]
store() {
    curl -sS -u "$(<"$CLUSTER/store.credentials")" --aws-sigv4 aws:amz:us-east-1:s3 \
        -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "${@:2}" "127.0.0.1:28110/captures/$1"
}
# start_relay PORT TARGET_PORT [CERTIFICATE]
start_relay() {
    spawn python3 "$TESTS_DIR/history/cluster/relay.py" "$1" "$2" "$SCRATCH" "${@:3}"
    eventually listens "$1"
}
start_relay 28201 28101
start_relay 28210 28110
export TRACYD_HISTORY_URL=http://127.0.0.1:28201/tracyd TRACYD_STORE_URL=http://127.0.0.1:28210/captures

history_suite
check_single_zones
for port in 28101 28104; do
    equal "the shard at $port holds a part of the runs" "$(sql "SELECT count() BETWEEN 1 AND
        $(sql 'SELECT count() - 1 FROM tracyd.levels') FROM tracyd.levels_local" $port)" 1
done

# elsewhere COMMAND...: as on another host, with an empty folder and the other shard.
elsewhere() {
    TRACYD_HISTORY_DIR=$(mktemp -d "$SCRATCH/host.XXXXXX") TRACYD_HISTORY_URL=http://127.0.0.1:28104/tracyd \
        TRACYD_HISTORY_CLUSTER='' "$@"
}
COUNT='SELECT count(*) FROM zones'
path=$(answer '.runs | records[0].path' history project=nightly)
id=${path#history://}
equal "another host has the same history" "$(elsewhere answer . history project=nightly)" "$(answer . history project=nightly)"
equal "and opens any run" "$(elsewhere answer .rows query "$path" "$COUNT")" '[[120]]'
store "$id.trace" -T "$RUNS/odd.json"
contains "a capture that was changed in the store" "$(elsewhere refusal query "$path" "$COUNT")" "is not the capture"
"$TRACYD" archive "$RUNS/night-16.json" project=nightly >/dev/null
equal "is mended by archiving it" "$(elsewhere answer .rows query "$path" "$COUNT")" '[[120]]'

# The writers also race to create this history.
TRACYD_HISTORY_URL=http://127.0.0.1:28104/race TRACYD_STORE_URL=$TRACYD_STORE_URL/race/ check_many_writers

# Copying.
locally() { TRACYD_HISTORY_URL='' TRACYD_STORE_URL='' "$@"; }
for night in 0{5..9} 1{0..2}; do
    locally "$TRACYD" archive "$RUNS/night-$night.json" project=moved labels=commit="$night" >/dev/null
done
"$TRACYD" archive "$RUNS/night-12.json" project=moved labels=commit=12 >/dev/null
equal "a local history is copied" "$("$TRACYD" copy-history)" "Copied 7 runs; 1 were there already"
for arguments in show=both 'name=parse histograms=true'; do
    # shellcheck disable=SC2086 # several words
    equal "and gives the same answers" "$(elsewhere answer . history project=moved $arguments)" \
        "$(locally answer . history project=moved $arguments)"
done
moved=$(answer '.runs | records[1].path' history project=moved)
equal "and captures" "$(elsewhere answer .rows query "$moved" "$COUNT")" '[[80]]'
start_server
equal "a run is deleted there" "$(ask delete_capture "{\"path\": \"$moved\"}" .project)" moved
contains "from the store too" "$(store "${moved#history://}.trace")" NoSuchKey
equal "but not here" "$(locally answer .rows query "$moved" "$COUNT")" '[[80]]'
equal "and is not copied again" "$("$TRACYD" copy-history moved)" \
    "Copied 0 runs; 7 were there already, and 1 had been deleted there"

# Credentials and TLS.
secret=$(cut -d: -f2 "$CLUSTER/clickhouse.credentials") store_secret=$(cut -d: -f2 "$CLUSTER/store.credentials")
by_variables() {
    TRACYD_HISTORY_CREDENTIALS_FILE='' TRACYD_HISTORY_CREDENTIALS=tracyd:$1 TRACYD_STORE_CREDENTIALS_FILE='' \
        AWS_ACCESS_KEY_ID=tracyd AWS_SECRET_ACCESS_KEY=$2 "${@:3}"
}
equal "credentials in variables" "$(by_variables "$secret" "$store_secret" elsewhere answer .rows query "$path" "$COUNT")" \
    '[[120]]'
printf '\xef\xbb\xbftracyd:%s\r\n' "$secret" >"$SCRATCH/edited"
equal "or in a file from Windows" "$(TRACYD_HISTORY_CREDENTIALS_FILE=$SCRATCH/edited answer .run_count history project=moved)" 7
stop_server
for wrong in "wrong-$secret $store_secret" "$secret wrong-$store_secret"; do
    # shellcheck disable=SC2086 # two words
    by_variables $wrong start_server
    load "$DATA/crash.tracy" crash
    equal "wrong ones are refused" "$(call archive '{"instance_id": "crash", "project": "x"}' |
        tee -a "$SCRATCH/replies" | jq -r .error.code)" permission_denied
    curl -sS "$URL/mcp" -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' \
        -d '{"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": {"uri": "tracy://guide"}}' >>"$SCRATCH/replies"
    stop_server
done
equal "no log or reply has a secret" "$(grep -rlaF -e "$secret" -e "$store_secret" "$SCRATCH"/{replies,children.log,state.*})" ""

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -days 2 \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$SCRATCH/tls.pem" -out "$SCRATCH/ca.pem" 2>/dev/null
cat "$SCRATCH/ca.pem" >>"$SCRATCH/tls.pem"
start_relay 28202 28101 "$SCRATCH/tls.pem"
start_relay 28211 28110 "$SCRATCH/tls.pem"
over_tls() { TRACYD_HISTORY_URL=https://$1:28202/tracyd TRACYD_STORE_URL=https://$1:28211/captures "${@:2}"; }
contains "an unknown authority is refused" "$(over_tls 127.0.0.1 refusal history)" certificate
contains "by the store too" "$(TRACYD_STORE_URL=https://127.0.0.1:28211/captures elsewhere refusal query "$path" "$COUNT")" \
    certificate
export TRACYD_CA_FILE=$SCRATCH/ca.pem
contains "and so is another name" "$(over_tls localhost refusal history)" "host name"
equal "a trusted one works" "$(over_tls 127.0.0.1 answer .project archive "$DATA/crash.tracy" project=tls)" tls

# Failures. kill_at TEXT PART: halfway through the next request that has the text.
kill_at() { printf '%s\n' "$1" "$CLUSTER/$2.pid" >"$SCRATCH/trap"; }
succeeds() { "$TRACYD" "$@" &>/dev/null; }
restart() {
    spawn "$EXAMPLES/cluster.sh" "$CLUSTER" "$1"
    echo "$PID" >"$CLUSTER/$1.pid"
    disown "$PID"
}
# fails WHAT TOOL JSON: the reply is an error, and nothing else.
fails() { equal "$1" "$(ask "$2" "$3" keys)" '["error"]'; }
ARCHIVE='{"instance_id": "late", "project": "nightly", "labels": ["testbed=late"], "zones": true}'
is_archived() { [[ $(ask archive "$ARCHIVE" .has_single_zones) == true ]]; }
zones_in_view() { sql 'SELECT count() FROM tracyd.zones'; }

start_server
load "$RUNS/odd.json" late
before=$(answer . history project=nightly) zones_before=$(zones_in_view)
is_as_before() { [[ $(answer . history project=nightly) == "$before" && $(zones_in_view) == "$zones_before" ]]; }

kill_at 'PUT /captures' store
fails "the store dies during an upload" archive "$ARCHIVE"
check "which leaves nothing in view" is_as_before
contains "a run does not open without the store" "$(elsewhere refusal query "$path" "$COUNT")" 127.0.0.1:28210
doomed=$(answer '.runs | records[0].path' history project=game)
contains "nor can it be deleted in full" "$(call delete_capture "{\"path\": \"$doomed\"}")" "delete it again"
restart store
check "it opens when the store is back" eventually elsewhere succeeds query "$path" "$COUNT"
contains "a half deleted run is not archived over" "$(refusal archive "$DATA/game-0.14.0.tracy" project=game)" "half deleted"
equal "deleting can be repeated" "$(ask delete_capture "{\"path\": \"$doomed\"}" .project)" game
rows_are_gone() { [[ $(sql "SELECT count() FROM tracyd.zone_rows WHERE run_id = '${doomed#history://}'") == 0 ]]; }
check "and frees the run's rows" eventually rows_are_gone
zones_before=$(zones_in_view)
kill_at 'GET /captures' store
fails "the store dies during a download" load_capture "{\"path\": \"$path\"}"
equal "which leaves no half file" "$(find "$TRACYD_HISTORY_DIR" -name "$id*")" ""
restart store
check "the store takes files again" eventually succeeds archive "$DATA/crash.tracy" project=tls

kill_at "INSERT INTO \`tracyd\`.run_log" shard1
fails "a shard dies during the last step" archive "$ARCHIVE"
equal "(that step was reached)" "$(ls "$SCRATCH/trap" 2>/dev/null)" ""
contains "the other shard gives no half answer" "$(elsewhere refusal history project=nightly)" "ClickHouse failed"
restart shard1
check "no half run is in view" eventually is_as_before

kill_at "FROM \`tracyd\`.levels" shard2
fails "the far shard dies during a question" history '{"project": "nightly"}'
fails "an archive fails without it" archive "$ARCHIVE"
fails "and so does a base" compare '{"instance_id": "late", "base_project": "gate"}'
restart shard2
check "the archive can be repeated" eventually is_archived
equal "and counts once" "$(answer '.runs | records | map(.count)' history project=nightly labels=testbed=late name=parse)" '[40]'
equal "as do its zones" "$(zones_in_view)" $((zones_before + 70))
stop_server

# chDB has no cluster to run these on, but it can tell whether a current ClickHouse reads them.
start_chdb
jq -r 'select(test("ON CLUSTER")) | @base64' "$SCRATCH/requests" | sort -u >"$SCRATCH/statements"
check "statements for the cluster were seen" test "$(wc -l <"$SCRATCH/statements")" -gt 15
while read -r statement; do
    equal "a current ClickHouse parses $(base64 -d <<<"$statement" | head -c 60)" \
        "$(chdb_sql "SELECT formatQuery(base64Decode('$statement')) LIKE '%ON CLUSTER%'")" 1
done <"$SCRATCH/statements"
finish
