#!/usr/bin/env bash
# Installs what is missing, and runs the history's tests on ClickHouse and S3: on a cluster of the
# real servers, and on a current ClickHouse through chDB.
set -euo pipefail
# shellcheck source=tests/history/cluster/setup.sh
source "$(dirname "$0")/setup.sh"
set_up_cluster
cd "$ROOT"
build
bash "$ROOT/tests/history/cluster/cluster.sh"
bash "$ROOT/tests/history/cluster/chdb.sh"
