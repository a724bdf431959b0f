#!/usr/bin/env bash
# Runs the linters on the whole tree, or on the given files. The tree must be configured.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$ROOT"
install_packages clang-format clang-tidy shellcheck flake8
install_node_packages
build_targets # for the Tracy headers that the example includes

status=0 files=("$@")
if (($# == 0)); then
    mapfile -t files < <(git ls-files)
    tests/structure.py || status=1
fi

# lint PATTERN COMMAND...: runs the command on the files that match, if any do.
lint() {
    { printf '%s\n' "${files[@]}" | grep -E "$1" || true; } | xargs -r "${@:2}" || status=1
}

read -ra includes <<<"$(pkg-config --cflags libcjson yajl)"
lint '\.[ch]$' clang-format --dry-run -Werror
lint '\.(sh|bash)$|^\.ci/run$' shellcheck --external-sources
modules=$TEST_DEPS/node/node_modules
lint '\.[cm]?js$' env NODE_PATH="$modules" "$modules/.bin/eslint" --config tests/eslint.config.cjs
lint '^src/.*\.js$' "$modules/.bin/tsc" --noEmit --allowJs --checkJs --strict --target es2023 \
    --module es2022 --moduleResolution bundler
lint '\.py$' flake8 --max-line-length 110
# The analyser explores a third as many paths as by default, which halves its time.
lint '\.c$' -P"$(nproc)" -I{} clang-tidy --quiet {} -- -std=c11 -D_GNU_SOURCE -fwrapv \
    -DSOURCE_DIR='"."' -fno-caret-diagnostics -include src/config.h -iquote src -iquote tests \
    -Xclang -analyzer-config -Xclang max-nodes=75000 \
    "${includes[@]/#-I/-isystem}" -DTRACY_ENABLE -isystem "$TEST_DEPS/tracy-0.13.1/include/tracy"
exit "$status"
