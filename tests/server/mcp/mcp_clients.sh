#!/usr/bin/env bash
# MCP's official clients, over HTTP and stdio, and its conformance scenarios.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

modules=$TEST_DEPS/node/node_modules
[[ -d $modules/@modelcontextprotocol ]] || skip "no MCP clients: install micromamba or Node 20, then run tests/run.sh"

start_server
load "$DATA/game-0.14.0.tracy" game
export URL STATE NODE_PATH=$modules
for client in sdk 2025-03-26 2025-11-25 2026-07-28; do
    for transport in http stdio; do
        check "$client over $transport" node "$TESTS_DIR/server/mcp/mcp_client.cjs" "$client" "$transport"
    done
done

cd "$SCRATCH"
for scenario in server-initialize ping tools-list resources-list prompts-list dns-rebinding-protection; do
    check "conformance: $scenario" "$modules/.bin/conformance" server --url "$URL/mcp" --scenario "$scenario"
done
stop_server
finish
