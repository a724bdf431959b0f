#!/usr/bin/env bash
# The history's benchmark, on both back ends. It prints the table of docs/history.md. 10,000 runs
# need 7 GB of space in $TMPDIR.
#
# usage: [BACK_ENDS="sqlite clickhouse"] tests/history/bench.sh [RUNS...]      by default 1000 10000
if [[ -z ${TRACYD_TEST_ISOLATED:-} ]]; then
    # shellcheck source=tests/history/cluster/setup.sh
    (source "$(dirname "$0")/cluster/setup.sh" && set_up_cluster && cd "$ROOT" &&
        build && quiet_make tests/history/fill) >&2 || exit
fi
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
# shellcheck source=tests/history/cluster/setup.sh
source "$TESTS_DIR/history/cluster/setup.sh"
isolate_from_services
(($#)) || set -- 1000 10000

# timed TOOL JSON: the median of three calls to the server. TRY in the arguments differs in each.
timed() {
    local try
    for try in 1 2 3; do
        curl -fsS -o "$SCRATCH/reply" -w '%{time_total}\n' -d "${2/TRY/$try}" "$URL/tools/$1"
    done | sort -n | awk 'NR == 2 { printf "%.0f ms", $1 * 1000 }'
}

sql() { curl -fsS -u "$(<"$CLUSTER/clickhouse.credentials")" -d "$1" 127.0.0.1:28101; }
has_merged() { [[ $(sql 'SELECT count() FROM cluster(fleet, system.merges)') == 0 ]]; }

disk_use() {
    if [[ $1 == sqlite ]]; then
        stat -c %s "$TRACYD_HISTORY_DIR/history.db"
    else
        sql 'SELECT sum(bytes_on_disk) FROM cluster(fleet, system.parts) WHERE active'
    fi | awk '{ printf "%.0f MB", $1 / 1e6 }'
}

jq -n '[range(2000) as $zone | range(20) | {ph: "X", name: "zone \("000\($zone)"[-4:])", pid: 1, tid: 1,
    ts: (($zone * 20 + .) * 200), dur: (1.1 + $zone * 0.055)}]' >"$SCRATCH/new.json"
echo "| Back end | Runs | Archive | A trend | All changes | Listed, of real ones | Compare with the last 10 | On disk |"
echo "|---|---|---|---|---|---|---|---|"
for back_end in ${BACK_ENDS:-sqlite clickhouse}; do
    [[ $back_end == sqlite ]] || start_cluster
    start_server
    load "$SCRATCH/new.json" new
    filled=0
    for runs; do
        "$TESTS_DIR/history/fill" "$filled" "$runs"
        [[ $back_end == sqlite ]] || eventually has_merged
        filled=$runs all="\"project\": \"bench\", \"last\": $runs"
        echo "| $back_end | $runs | $(timed archive "{\"instance_id\": \"new\", \"project\": \"$runs-TRY\"}") |" \
            "$(timed history "{$all, \"name\": \"zone 0500\"}") |" \
            "$(timed history "{$all}") | $(jq .change_count "$SCRATCH/reply") of $((runs / 50)) |" \
            "$(timed compare '{"instance_id": "new", "base_project": "bench"}') | $(disk_use "$back_end") |"
    done
    stop_server
    rm -rf "$TRACYD_HISTORY_DIR"
done
