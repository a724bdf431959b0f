#!/usr/bin/env bash
# Installs what is missing, builds tracyd, starts the server and prints a capture's hottest zones.
#
# usage: examples/quickstart.sh [CAPTURE]
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/../tests/setup.sh"
capture=$(realpath "${1:-$ROOT/tests/data/game-0.14.0.tracy}")
tracyd=$ROOT/src/tracyd

install_packages "${BUILD_PACKAGES[@]}"
echo "Building tracyd, which takes a minute or two the first time"
(cd "$ROOT" && build)

# If a healthy server is running already, this one leaves the work to it.
messages=$(mktemp)
trap 'rm -f "$messages"' EXIT
setsid "$tracyd" serve </dev/null >"$messages" 2>&1 &
until health=$("$tracyd" status); do
    if ! kill -0 $! 2>/dev/null && ! wait $!; then
        cat "$messages" >&2
        exit 1
    fi
    sleep 0.1
done

"$tracyd" call load_capture path="$capture" alias=sample wait_s=600 >/dev/null
printf '\nThe hottest zones of %s:\n\n' "$capture"
"$tracyd" call query instance_id=sample --table sql='
    SELECT name, count, self_ns, total_ns, p50_ns, p99_ns FROM zone_stats ORDER BY self_ns DESC LIMIT 5' |
    sed '/^view /d; /^$/d'

cat <<END

The server is still running.
  Look at the capture:  ${health##* }/#/sample/overview
  Ask what is wrong:    $tracyd call overview instance_id=sample
  Connect an agent:     ${health##* }/mcp
  Stop it:              $tracyd call shutdown_server
END
