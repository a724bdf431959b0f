#!/usr/bin/env bash
# Starting, finding, replacing and stopping the server, and its report when it crashes.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"
ulimit -c 0

status() { "$TRACYD" status --state-dir "$STATE" && echo "exit 0" || echo "exit $?"; }
logged() { grep -q "$1" "$STATE/tracyd.log"; }
is_recorded() { [[ $(cat "$STATE/tracyd.pid" 2>/dev/null) == "$1" ]]; }

STATE=$SCRATCH/raced/state
contains "no server yet" "$(status)" "exit 3"
racers=()
for _ in 1 2 3 4; do
    spawn "$TRACYD" serve --port 0 --state-dir "$STATE" --sweep-interval-s 0.05
    racers+=("$PID")
done
eventually test -s "$STATE/tracyd.pid"
SERVER_PID=$(<"$STATE/tracyd.pid")
for racer in "${racers[@]}"; do
    [[ $racer == "$SERVER_PID" ]] || check "a server that loses the race defers" wait "$racer"
done
eventually server_answers
equal "one server won" "$(grep -c listening "$STATE/tracyd.log")" 1
equal "the state folder is private" "$(stat -c %a "$STATE")" 700
equal "status" "$(status)" "healthy: pid $SERVER_PID at $URL"$'\nexit 0'
check "a heartbeat" eventually logged 'heartbeat uptime_s=.* instances=0 .* evictions=0 .* self_ping=ok$'

hung=$SERVER_PID hung_port=$(<"$STATE/tracyd.port")
kill -STOP "$hung"
spawn "$TRACYD" serve --port "$hung_port" --state-dir "$STATE"
SERVER_PID=$PID
eventually server_answers
check "a hung server is reported by pid" logged "pid $hung .* not answering"
check "the fresh one has a new port" test "$(<"$STATE/tracyd.port")" != "$hung_port"
kill -STOP "$SERVER_PID"
check "status of a hung server" grep -Ezq "^hung: .*pid $SERVER_PID .*exit 1" <<<"$(status)"
kill -CONT "$SERVER_PID" "$hung"
contains "shutdown_server answers" "$(call shutdown_server)" "{"
check "and the server exits cleanly" wait "$SERVER_PID"
check "the one that has recovered is found again" eventually is_recorded "$hung"
kill -KILL "$hung"
wait "$hung" 2>/dev/null || true
contains "files left by kill -9 mean nothing" "$(status)" "exit 3"

KEEP_STATE=1 start_server
load "$DATA/game-0.14.0.tracy" game
spawn curl -s -o "$SCRATCH/interrupted" -d "$ENDLESS_QUERY" "$URL/tools/query"
eventually calls_running 1
stop_server
wait "$PID"
equal "SIGTERM ends a running call with an answer" "$(jq -r .error.code "$SCRATCH/interrupted")" cancelled
check "the pid and port files go" test ! -e "$STATE/tracyd.pid" -a ! -e "$STATE/tracyd.port"

start_server --log-limit-mb 0.01 --sweep-interval-s 0.01
forger=$SCRATCH/$'a\nheartbeat forged\e[1m.tracy'
cp "$DATA/crash.tracy" "$forger"
load "$forger" forger
check "a name cannot forge a line of the log" grep -qF 'a\nheartbeat forged\x1b[1m' "$SCRATCH/children.log"
start_is_rotated_out() { [[ -s $STATE/tracyd.log.1 ]] && ! grep -q listening "$STATE"/tracyd.log*; }
check "the log is rotated, and the oldest goes" eventually start_is_rotated_out
stop_server
check "it keeps to twice its limit" test "$(cat "$STATE"/tracyd.log* | wc -c)" -lt 22000
check "and is still written" grep -q stopped "$STATE"/tracyd.log*

strip -o "$SCRATCH/stripped" "$TRACYD"
TRACYD=$SCRATCH/stripped start_server
load "$DATA/game-0.14.0.tracy" game
spawn curl -s -d "$ENDLESS_QUERY" "$URL/tools/query"
eventually calls_running 1
rm "$SCRATCH/stripped"
kill -BUS "$SERVER_PID"
wait "$SERVER_PID" 2>/dev/null && death=0 || death=$?
equal "it dies of the signal" "$(kill -l "$death")" BUS
for part in SIGBUS "running query game" " main (" " keep_sweeping (" "end of report"; do
    contains "the report of a stripped, deleted program" "$(<"$STATE/crash.log")" "$part"
done

# A pipe that nobody reads yet holds the report up, while the other threads go on.
start_server
mkfifo "$STATE/crash.log"
kill -QUIT "$SERVER_PID"
is_dying() { [[ $(status) == *"dying of a fatal signal"*"exit 1" ]]; }
is_dying_or_gone() { is_dying || [[ $(status) == *"exit 3" ]]; }
eventually is_dying_or_gone
check "a server that is writing its report is not healthy" is_dying
contains "and finishes it" "$(timeout 30 cat "$STATE/crash.log")" "end of report"
wait "$SERVER_PID" 2>/dev/null || true

spawn python3 -uc '
import socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind(sys.argv[1])
while True:
    print(listener.recv(100).decode())' "$SCRATCH/notify"
eventually test -S "$SCRATCH/notify"
NOTIFY_SOCKET=$SCRATCH/notify WATCHDOG_USEC=300000 start_server
check "systemd's watchdog is fed" eventually grep -qx WATCHDOG=1 "$SCRATCH/children.log"
check "after it was told that we are ready" grep -qx READY=1 "$SCRATCH/children.log"
stop_server
finish
