#!/usr/bin/env bash
# The history on one current ClickHouse, with its captures in a folder. run.sh runs it.
# shellcheck source=tests/history/cluster/common.sh
source "$(dirname "$0")/common.sh"
sql() { chdb_sql "$1"; }

start_chdb
export TRACYD_HISTORY_URL=http://127.0.0.1:28200
echo "ClickHouse $(sql 'SELECT version()')"
history_suite
check_single_zones
sql "CREATE OR REPLACE VIEW tracyd.format AS SELECT toInt64(2) AS version, '' AS cluster"
contains "a later format is refused" "$(refusal history)" "version 2"
finish
