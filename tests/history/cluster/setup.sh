# shellcheck shell=bash
# What the cluster's tests and benchmark need, and how they start it.
# shellcheck source=tests/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../setup.sh"

CHDB_PACKAGE=@chdb/lib-linux-x64-gnu
export CHDB_LIBRARY=$TEST_DEPS/chdb/node_modules/$CHDB_PACKAGE/libchdb.so
PATH=$TEST_DEPS/clickhouse/usr/sbin:$TEST_DEPS/seaweedfs/bin:$PATH

# The packages clickhouse-server and zookeeper would start system services. So the first is only
# unpacked, and of the second only its library is installed.
set_up_cluster() {
    install_packages clickhouse-common libzookeeper-java default-jre-headless openssl \
        "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
    if [[ ! -x $TEST_DEPS/clickhouse/usr/sbin/clickhouse-server ]]; then
        mkdir -p "$TEST_DEPS/clickhouse"
        (cd "$TEST_DEPS/clickhouse" && apt-get download -qq clickhouse-server && dpkg-deb -x ./*.deb .)
    fi
    [[ -x $TEST_DEPS/seaweedfs/bin/weed ]] || install_from_conda_forge "$TEST_DEPS/seaweedfs" seaweedfs
    if [[ ! -e $CHDB_LIBRARY ]]; then
        install_node_packages
        npm_install --prefix "$TEST_DEPS/chdb" "$CHDB_PACKAGE@26.5.3"
    fi
}

# The rest is for scripts that have sourced lib.sh.

# Tests use their own servers and credentials alone, whatever the environment names.
isolate_from_services() {
    [[ ${TRACYD_TEST_ISOLATED:-} ]] || skip "network namespaces are not allowed here"
    unset "${!TRACYD_HISTORY_@}" "${!TRACYD_STORE_@}" "${!AWS_@}"
    export no_proxy='*' TRACYD_HISTORY_DIR=$SCRATCH/history
}

cluster_has_started() { grep -q STORE_CREDENTIALS "$CLUSTER.env" || ! kill -0 "$PID"; }

# Runs examples/cluster.sh in $CLUSTER, and exports its variables.
start_cluster() {
    CLUSTER=$SCRATCH/cluster
    trap 'cat "$CLUSTER"/*.pid | xargs -r kill -KILL 2>/dev/null || true; clean_up 2>/dev/null' EXIT
    : >"$CLUSTER.env"
    # shellcheck disable=SC2016 # the inner shell expands them
    spawn bash -c 'exec "$1" "$2" >"$2.env"' - "$EXAMPLES/cluster.sh" "$CLUSTER"
    eventually cluster_has_started
    [[ -s $CLUSTER.env ]] || { tail -n 20 "$SCRATCH/children.log" "$CLUSTER"/*/log && exit 1; }
    # shellcheck source=/dev/null
    source "$CLUSTER.env"
}
