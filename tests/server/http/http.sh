#!/usr/bin/env bash
# The HTTP transport: routes, limits, hanging up, slow clients and access.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

status_of() { curl -s -m 60 -o "$SCRATCH/body" -w '%{http_code}' "$@"; }

start_server
port=$(<"$STATE/tracyd.port")
load "$DATA/game-0.14.0.tracy" game
equal "every tool has a schema" \
    "$(curl -s "$URL/tools" | jq '[.tools[].inputSchema.type] | unique == ["object"]')" true
equal "annotations follow the flags" "$(curl -s "$URL/tools" | jq -c '[.tools[] |
    select(.name == ("unload_capture", "zone_stats")) | .annotations.readOnlyHint]')" '[false,true]'
equal "form fields" "$(curl -s -d instance_id=game -d limit=2 "$URL/tools/zone_stats" | jq '.rows | length')" 2
equal "HEAD" "$(status_of -I "$URL/healthz")" 200
equal "an error has its status" "$(status_of -d '{"instance_id": "gmae"}' "$URL/tools/zone_stats")" 404
equal "a connection is reused" \
    "$(curl -s -o /dev/null -o /dev/null -w '%{num_connects}' -d '' "$URL"/tools/{task,task})" 10
contains "metrics" "$(curl -s "$URL/metrics")" $'# TYPE tracyd_instances gauge\ntracyd_instances 1\n'
equal "a relative path is the caller's" "$(curl -s -H "X-Tracyd-Directory: $DATA" -d path=deep.tracy \
    "$URL/tools/load_capture" | jq -r .state)" loaded

head -c 1048576 /dev/zero | tr '\0' ' ' >"$SCRATCH/full"
cat "$SCRATCH/full" - <<<'' >"$SCRATCH/over"
equal "1 MiB is taken" "$(status_of --data-binary "@$SCRATCH/full" "$URL/tools/task")" 200
for header in 'Expect: 100-continue' 'Expect:' 'Transfer-Encoding: chunked'; do
    equal "one byte more, with $header" \
        "$(status_of -H "$header" --data-binary "@$SCRATCH/over" "$URL/tools/task")" 413
done
equal "a client that sends everything before it reads is told too" "$(python3 -c '
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", sys.argv[1])
connection.request("POST", "/mcp", b" " * 20_000_000)
print(connection.getresponse().status)' "$port")" 413

for route in tools/task mcp; do
    equal "a foreign Origin at $route" "$(status_of -d '' -H 'Origin: http://evil.example' "$URL/$route")" 403
    equal "a foreign Host at $route" "$(status_of -d '' -H 'Host: evil.example' "$URL/$route")" 403
done
equal "our own Origin" "$(status_of -d '' -H "Origin: $URL" "$URL/tools/task")" 200

spawn curl -s -d "$ENDLESS_QUERY" "$URL/tools/query"
check "a long call runs" eventually calls_running 1
equal "others are served meanwhile" "$(ask list_instances '' '.instances | length')" 2
kill "$PID"
check "hanging up stops it" eventually calls_running 0
stop_server

# A low limit on descriptors lowers the one on connections, to 32.
STATE=$SCRATCH/crowded
spawn prlimit --nofile=128 "$TRACYD" serve --port 0 --state-dir "$STATE"
SERVER_PID=$PID
eventually server_answers
idlers=()
for round in {1..8}; do
    for _ in {1..20}; do
        exec {fd}<>"/dev/tcp/127.0.0.1/$(<"$STATE/tracyd.port")"
        idlers+=("$fd")
        ((round % 2)) || printf 'POST /mcp HTTP/1.1\r\nContent-Length: 9\r\n\r\n{' >&"$fd"
    done
    equal "healthy among ${#idlers[@]} idle and slow clients" "$(status_of "$URL/healthz")" 200
done
stop_server
for fd in "${idlers[@]}"; do exec {fd}>&-; done

check "beyond loopback a token is needed" grep -q 'needs a token' \
    <<<"$("$TRACYD" serve --bind 0.0.0.0 --state-dir "$SCRATCH/never" 2>&1)"
printf 'open-sesame\r\n' >"$SCRATCH/token"
start_server --token-file "$SCRATCH/token"
equal "the owner needs no token" "$(status_of "$URL/tools")" 200
equal "a wrong token" "$(status_of -H 'Authorization: Bearer guess' "$URL/tools")" 401

as_other_user=(setpriv --reuid 12345 --regid 12345 --clear-groups)
if "${as_other_user[@]}" true 2>/dev/null; then
    others_status() { "${as_other_user[@]}" curl -qs -o /dev/null -w '%{http_code}' "$@"; }
    equal "another user needs the token" "$(others_status "$URL/metrics")" 401
    equal "it admits them" "$(others_status -H 'Authorization: Bearer open-sesame' "$URL/metrics")" 200
    stop_server
    start_server
    equal "without a token another user is refused" "$(others_status -d '' "$URL/tools/task")" 403
    equal "but sees the health" "$(others_status "$URL/healthz")" 200
else
    echo "WARNING: only root can try a second user's access"
fi
stop_server
check "the token is never logged" test -z "$(grep -rl open-sesame "$SCRATCH"/state.* "$SCRATCH/children.log")"
finish
