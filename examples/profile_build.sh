#!/usr/bin/env bash
# Records every instrumented tool that a build starts into build.tracy, on one timeline, and says
# where the time went.
#
# usage: profile_build.sh make -j8
set -euo pipefail

rm -f build.tracy
tracyd record -o build.tracy -- "$@"

echo "Time by zone, over all runs of all tools:"
tracyd query build.tracy "
    SELECT name, count(DISTINCT tid) AS threads, count(*) AS calls, sum(self_dur) AS self_ns
    FROM zones GROUP BY name ORDER BY self_ns DESC LIMIT 10"
