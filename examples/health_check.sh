#!/usr/bin/env bash
# Keeps a server running where there is no systemd. Run it from cron:
#   * * * * * /path/to/health_check.sh
# It prints nothing while all is well. A supervisor that only needs an exit status can run
# `tracyd status`, or `curl --fail --max-time 3 http://127.0.0.1:47380/healthz`.
set -uo pipefail

report=$(tracyd status)
case $? in
0) exit 0 ;;
1)
    # On SIGQUIT a hung server writes every thread's backtrace to crash.log, and dies. What it has
    # recorded stays on disk. SIGCONT is for one that was stopped.
    [[ $report =~ pid\ ([0-9]+) ]] && kill -QUIT "${BASH_REMATCH[1]}" && kill -CONT "${BASH_REMATCH[1]}"
    # Until it is gone it keeps its port, and it may even answer once more.
    while ((SECONDS < 40)); do
        tracyd status >/dev/null
        (($? == 3)) && break
        sleep 0.5
    done
    ;;
3) ;;
*) exit 2 ;;
esac

echo "$report; starting a server"
setsid --fork tracyd serve </dev/null >/dev/null 2>&1
