# shellcheck shell=bash disable=SC2034 # The suites use the variables.
# Shared functions of the suites. A suite starts with `source "$(dirname "$0")/../lib.sh"`, and then runs in
# an empty temporary directory. On exit, the directory is removed and background jobs are stopped.
#
#   $mini_dfs  the binary under test     $suite  the suite's directory     $repo  the repository
set -uo pipefail

mini_dfs=$(realpath "${1:?usage: $0 PATH_OF_MINI_DFS}") || exit
suite=$(cd "$(dirname "$0")" && pwd)
repo=$(cd "$suite/../../.." && pwd)
work=$(mktemp -d) || exit
trap 'jobs -p | xargs kill 2>/dev/null; wait; rm -rf "$work"' EXIT
cd "$work" || exit
unset MINI_DFS_FS HADOOP_CONF_DIR HADOOP_USER_NAME
export MINI_DFS_HOME=$work/unused LC_ALL=C.UTF-8
passed_count=0 failed_count=0

# check DESCRIPTION COMMAND...: runs one case. A failure prints its output, and the file `err` if it exists.
check() {
    if "${@:2}" >check.log 2>&1; then
        passed_count=$((passed_count + 1))
        echo "ok    $1"
    else
        failed_count=$((failed_count + 1))
        echo "FAIL  $1"
        cat check.log err 2>/dev/null | head -n 20 | sed 's/^/      /'
    fi
}

# Prints the totals and sets the exit code. The last command of a suite that uses `check`.
report_totals() {
    echo "$passed_count passed, $failed_count failed"
    [ "$failed_count" = 0 ]
}

# Sets $classpath, and ${java[@]} to a fast-starting JVM with Hadoop. Needs Maven 3.10 and Java 25.
# shellcheck disable=SC2120 # The argument is optional: a directory of further Java programs.
use_hadoop() {
    classpath=$("$repo/tests/interop/hadoop/classpath" "$@") || exit
    java=(java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$classpath")
}

# launch_server NAME COMMAND...: runs a server in the background, with its output in NAME.out and NAME.log.
launch_server() {
    : >"$1.out"
    "${@:2}" >"$1.out" 2>"$1.log" &
    server_pid=$!
}

# wait_for_server NAME: waits for that server's `ready` line, and sets $fs and $http to its addresses.
wait_for_server() {
    for _ in $(seq 3000); do
        read -r _ fs http <"$1.out" && return
        sleep 0.1
    done
    echo "server '$1' printed no ready line within 300 s" >&2
    cat "$1.log" >&2
    exit 1
}

# start_mini_dfs [OPTION]...: starts mini-dfs on the directory `store`, and waits until it is ready.
start_mini_dfs() {
    launch_server mini-dfs "$mini_dfs" serve --dir store --port 0 "$@"
    wait_for_server mini-dfs
}

# start_apache DATANODES RACKS [KEY=VALUE]...: starts Apache HDFS. Follow it with `wait_for_server apache`.
start_apache() {
    launch_server apache "${java[@]}" RealHdfs apache "$@"
}
