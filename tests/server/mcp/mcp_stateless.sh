#!/usr/bin/env bash
# MCP's conformance scenarios for revision 2026-07-28.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

conformance=$NODE_22/conformance/node_modules/.bin/conformance
[[ -e $conformance ]] || skip "no Node 22: install micromamba, then run tests/run.sh"

cd "$SCRATCH"
# These call tools that only the suite's own test server has.
cat >needs_fixtures.yml <<'END'
server:
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
END

start_server
for scenario in tools-list resources-list prompts-list dns-rebinding-protection caching \
    http-header-validation sep-2164-resource-not-found server-sse-multiple-streams server-stateless; do
    check "conformance: $scenario" node "$conformance" server --url "$URL/mcp" \
        --spec-version 2026-07-28 --scenario "$scenario" --expected-failures needs_fixtures.yml
done
stop_server
finish
