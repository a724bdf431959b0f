#!/usr/bin/env bash
# A small cluster for a shared history, on loopback: two shards of ClickHouse, ZooKeeper, and
# SeaweedFS for S3. It prints the variables that tracyd needs, and runs until it is interrupted.
# It is for trying things out: ZooKeeper and SeaweedFS's inner ports ask for no password.
#
# usage: cluster.sh FOLDER [PART]
#
# FOLDER holds all data, logs and passwords. A PART (zookeeper, shard1, shard2 or store) is run
# alone. The ports are the 20 from FIRST_PORT, by default 28100.
#
# Needs Debian's clickhouse-server, libzookeeper-java and default-jre-headless, and `weed` from
# conda-forge's seaweedfs on the PATH.
set -euo pipefail
PATH=$PATH:/usr/sbin

mkdir -p "${1:?usage: cluster.sh FOLDER [PART]}"
folder=$(realpath "$1") first=${FIRST_PORT:-28100}
zookeeper_port=$first store_port=$((first + 10))
# shard_port SHARD KIND: the kinds are 1 for HTTP, 2 for queries between shards, 3 for replication.
shard_port() { echo $((first + 3 * ($1 - 1) + $2)); }

# credentials NAME: prints tracyd:SECRET, which it makes up once and keeps in a file.
credentials() {
    local file=$folder/$1.credentials
    [[ -s $file ]] || (umask 077 && echo "tracyd:$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')" >"$file")
    cat "$file"
}

run_zookeeper() {
    cat >zoo.cfg <<END
dataDir=$PWD
clientPortAddress=127.0.0.1
clientPort=$zookeeper_port
admin.enableServer=false
END
    exec java -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp /usr/share/java/zookeeper.jar \
        org.apache.zookeeper.server.ZooKeeperServerMain zoo.cfg
}

run_shard() {
    local password shard shards=''
    password=$(credentials clickhouse | cut -d: -f2)
    for shard in 1 2; do
        shards+="<shard><internal_replication>true</internal_replication><replica>
            <host>127.0.0.1</host><port>$(shard_port $shard 2)</port>
            <user>tracyd</user><password>$password</password></replica></shard>"
    done
    cat >config.xml <<END
<yandex>
    <logger><level>warning</level><console>1</console></logger>
    <listen_host>127.0.0.1</listen_host>
    <http_port>$(shard_port "$1" 1)</http_port>
    <tcp_port>$(shard_port "$1" 2)</tcp_port>
    <interserver_http_host>127.0.0.1</interserver_http_host>
    <interserver_http_port>$(shard_port "$1" 3)</interserver_http_port>
    <path>$PWD/</path>
    <mark_cache_size>268435456</mark_cache_size>
    <zookeeper>
        <node><host>127.0.0.1</host><port>$zookeeper_port</port></node>
        <session_timeout_ms>15000</session_timeout_ms>
    </zookeeper>
    <distributed_ddl><path>/clickhouse/ddl</path></distributed_ddl>
    <macros><shard>$1</shard><replica>shard$1</replica></macros>
    <remote_servers><fleet>$shards</fleet></remote_servers>
    <users_config>config.xml</users_config>
    <profiles><default/></profiles>
    <quotas><default/></quotas>
    <users><tracyd>
        <password>$password</password><profile>default</profile><quota>default</quota>
        <networks><ip>127.0.0.1</ip></networks>
    </tracyd></users>
</yandex>
END
    exec clickhouse-server --config-file="$PWD/config.xml"
}

run_store() {
    cat >s3.json <<END
{"identities": [{"name": "tracyd", "actions": ["Admin", "Read", "Write", "List"],
    "credentials": [{"accessKey": "tracyd", "secretKey": "$(credentials store | cut -d: -f2)"}]}]}
END
    exec weed server -dir="$PWD" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
        -master.port=$((first + 11)) -master.port.grpc=$((first + 12)) -master.raftHashicorp \
        -volume.port=$((first + 13)) -volume.port.grpc=$((first + 14)) -volume.preStopSeconds=0 \
        -filer.port=$((first + 15)) -filer.port.grpc=$((first + 16)) \
        -filer.localSocket=filer.sock -s3.localSocket=s3.sock \
        -master.volumeSizeLimitMB=1024 -volume.max=100 \
        -s3 -s3.port=$store_port -s3.port.grpc=$((first + 17)) -s3.port.iceberg=0 -s3.config=s3.json
}

# run PART: becomes that part.
run() {
    umask 077
    mkdir -p "$folder/$1" && cd "$folder/$1" && exec >>log 2>&1
    case $1 in
    zookeeper | store) "run_$1" ;;
    shard[12]) run_shard "${1#shard}" ;;
    *) exit 2 ;;
    esac
}

# These keep passwords out of the process list.
ask_shard() {
    curl -fs -m 10 -K <(echo "user $(credentials clickhouse)") "127.0.0.1:$(shard_port "$1" 1)" \
        -o /dev/null -d "SELECT count() FROM system.zookeeper WHERE path = '/'"
}
ask_store() {
    curl -fs -m 10 -K <(echo "user $(credentials store)") --aws-sigv4 aws:amz:us-east-1:s3 \
        -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -o /dev/null "${@:2}" "127.0.0.1:$store_port/$1"
}
store_takes_files() {
    ask_store captures -X PUT || true
    ask_store captures/ready -X PUT -d yes && ask_store captures/ready -X DELETE
}

# await PART COMMAND...
await() {
    local deadline=$((SECONDS + 300))
    until "${@:2}"; do
        if ((SECONDS > deadline || $(jobs -rp | wc -l) < started)); then
            echo "$1 did not start: see the logs in $folder" >&2
            exit 1
        fi
        sleep 0.2
    done
}
zookeeper_listens() { (: <>"/dev/tcp/127.0.0.1/$zookeeper_port") 2>/dev/null; }

started=0
start() {
    run "$1" &
    echo $! >"$folder/$1.pid"
    started=$((started + 1))
}

(($# < 2)) || run "$2"
for program in java clickhouse-server weed curl; do
    command -v $program >/dev/null || { echo "$program is missing: see the top of $0" >&2 && exit 1; }
done
credentials clickhouse >/dev/null
credentials store >/dev/null
trap 'jobs -p | xargs -r kill 2>/dev/null; wait' EXIT
start zookeeper
start store
await zookeeper zookeeper_listens
start shard1
start shard2
await shard1 ask_shard 1
await shard2 ask_shard 2
await store store_takes_files
printf 'export %s=%q\n' \
    TRACYD_HISTORY_URL "http://127.0.0.1:$(shard_port 1 1)/tracyd" \
    TRACYD_HISTORY_CLUSTER fleet \
    TRACYD_HISTORY_CREDENTIALS_FILE "$folder/clickhouse.credentials" \
    TRACYD_STORE_URL "http://127.0.0.1:$store_port/captures" \
    TRACYD_STORE_CREDENTIALS_FILE "$folder/store.credentials"
wait
