#!/usr/bin/env bash
# Runs bench.py with the given arguments, in a network namespace that has nothing but loopback: a
# stock Tracy client broadcasts to the whole network. `make bench` builds the programs and calls it.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/../setup.sh"
install_packages g++ iproute2 util-linux python3 time wrk
build_targets

if [[ $EUID == 0 ]]; then unshare_flags=-n; else unshare_flags=-rn; fi
exec unshare "$unshare_flags" bash -c 'ip link set lo up && exec "$@"' - \
    python3 -B "$ROOT/tests/bench/bench.py" --workload "$TEST_DEPS/bin/workload-0.13.1" \
    --busy "$TEST_DEPS/bin/busy-0.13.1" "$@"
