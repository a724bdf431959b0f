#!/usr/bin/env bash
# Asks a running server, with nothing but curl and jq, where a capture's time goes.
#
# usage: hottest_zones.sh CAPTURE
set -euo pipefail
capture=$(realpath "${1:?usage: hottest_zones.sh CAPTURE}")
url=$(<"${XDG_STATE_HOME:-$HOME/.local/state}/tracyd/tracyd.url")

# call TOOL JSON: prints the reply, or fails with the server's message.
call() {
    curl --silent --show-error --data-binary "$2" "$url/tools/$1" |
        jq 'if .error then .error.message + "\n" | halt_error(1) else . end'
}

# A large file can outlast one call. Asking again waits for the same load.
while :; do
    reply=$(call load_capture "$(jq -n --arg path "$capture" '{$path}')")
    [[ $(jq -r .state <<<"$reply") == loading ]] || break
done

# A table is a list of column names and a list of rows.
call zone_stats "$(jq '{instance_id, sort: "self", limit: 3}' <<<"$reply")" | jq -r '
    (.columns | {name: index("name"), count: index("count"), self: index("self_ns")}) as $at |
    .rows[] | "\(.[$at.name]): \(.[$at.self] / 1e6 | round) ms in \(.[$at.count]) calls"'

# The server is shared, so the capture is left to be evicted once nobody uses it.
