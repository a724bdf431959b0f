# shellcheck shell=bash
# Functions that install what is missing and build tracyd. Sourced by the scripts that run tests
# and by examples/quickstart.sh.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Tracy clients and npm packages are kept here, outside the tree.
TEST_DEPS=${TRACYD_TEST_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/tracyd-tests}
# Debian 12 has Node 18, which is too old for the tests. This one comes from conda-forge.
NODE_22=$TEST_DEPS/node-22
PATH=$NODE_22/bin:$PATH

BUILD_PACKAGES=(gcc libc6-dev make autoconf automake pkg-config curl libmicrohttpd-dev libcjson-dev
    liblz4-dev libzstd-dev libsqlite3-dev libyajl-dev zlib1g-dev libxxhash-dev libpcre2-dev
    libcapstone-dev libcurl4-openssl-dev)
TEST_PACKAGES=(check g++ jq iproute2 util-linux procps sqlite3 python3)

# install_packages DEBIAN_PACKAGE...
install_packages() {
    local package missing=() as_root=()
    command -v dpkg-query >/dev/null || return 0
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    [[ $EUID == 0 ]] || as_root=(sudo)
    if [[ $EUID != 0 ]] && ! command -v sudo >/dev/null; then
        echo "That needs root, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
        return 1
    fi
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# V=1 turns automake's line for each file into a command, which -s then hides.
# shellcheck disable=SC2120 # other scripts pass targets
quiet_make() { make -s -j"${JOBS:-$(nproc)}" V=1 "$@"; }

# build [CONFIGURE_ARGUMENT...]: in the current folder.
build() {
    [[ -x configure ]] || autoreconf --install 2>&1 | sed '/installing/d'
    if [[ ! -f Makefile ]] || (($#)); then ./configure --quiet "$@"; fi
    quiet_make
}

# enter_copy NAME: goes to an up-to-date copy of the sources, for a build with other flags.
enter_copy() {
    local copy=$ROOT/.builds/$1
    install_packages git
    mkdir -p "$copy"
    (cd "$ROOT" && git ls-files -z --cached --others --exclude-standard |
        tar --create --null --files-from - --ignore-failed-read) | tar --extract --directory "$copy"
    cd "$copy" || return
}

# install_from_conda_forge PREFIX PACKAGE...
install_from_conda_forge() {
    echo "Installing ${*:2} from conda-forge"
    micromamba create -y -p "$1" -c conda-forge "${@:2}" >/dev/null
}

npm_install() { npm install --loglevel=error --no-audit --no-fund "$@"; }

# Links each program in tests/targets against conda-forge's builds of the Tracy client.
build_targets() {
    local package version prefix source binary
    if ! command -v micromamba >/dev/null; then
        echo "WARNING: micromamba is missing, so the tests with a real Tracy client will be skipped"
        return
    fi
    mkdir -p "$TEST_DEPS/bin"
    for package in tracy-client=0.11.1 tracy-profiler-client=0.13.1; do
        version=${package#*=} prefix=$TEST_DEPS/tracy-${package#*=}
        [[ -e $prefix/lib/libTracyClient.so ]] || install_from_conda_forge "$prefix" "$package"
        for source in "$ROOT"/tests/targets/*.cpp; do
            binary=$TEST_DEPS/bin/$(basename "$source" .cpp)-$version
            [[ -x $binary ]] && cmp -s "$source" "$binary.cpp" && continue
            g++ -std=c++17 -O2 -g -w -DTRACY_ENABLE -I"$prefix/include" -I"$prefix/include/tracy" \
                "$source" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lTracyClient -pthread -o "$binary"
            cp "$source" "$binary.cpp"
        done
    done
}

has_node() {
    command -v npm >/dev/null && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'
}

# Installs Node, and the packages of tests/package.json into $TEST_DEPS/node.
install_node_packages() {
    local folder=$TEST_DEPS/node
    if [[ ! -x $NODE_22/bin/node ]] && command -v micromamba >/dev/null; then
        install_from_conda_forge "$NODE_22" nodejs=22
        hash -r
    fi
    if ! has_node; then
        echo "WARNING: there is no npm with Node 20 or later, so the tests that need Node will be skipped"
        return
    fi
    cmp -s "$ROOT/tests/package.json" "$folder/installed.json" && return
    mkdir -p "$folder"
    cp "$ROOT/tests/package.json" "$folder"
    (cd "$folder" && npm_install && cp package.json installed.json)
}

set_up_tests() {
    install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
    build_targets
    install_node_packages
    # MCP's conformance scenarios for 2026-07-28 run only on Node 22.
    [[ ! -x $NODE_22/bin/node || -e $NODE_22/conformance/node_modules/.bin/conformance ]] ||
        npm_install --prefix "$NODE_22/conformance" @modelcontextprotocol/conformance@0.2.0-alpha.12
    # The page's test needs Node too, and without it a browser would be a large download for nothing.
    if has_node; then install_packages chromium; fi
}
