# shellcheck shell=bash disable=SC2034,SC2154 # The variables are shared with lib.sh and the suites.
# Shared functions of the suites that run third-party clients. Source it instead of lib.sh.
#
# With SERVER=apache such a suite runs against Apache HDFS, which gives each case's reference result.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
server=${SERVER:-mini-dfs}
export PYTHONDONTWRITEBYTECODE=1
[ "$server" = mini-dfs ] || use_hadoop

# use_python NAME REQUIREMENTS: installs REQUIREMENTS in the venv target/NAME, and sets $python.
use_python() {
    local venv=$repo/target/$1
    python=$venv/bin/python
    mkdir -p "$repo/target"
    (
        flock 9
        cmp -s "$2" "$venv/installed.txt" && exit
        python3 -m venv --clear "$venv" &&
            "$python" -m pip install --quiet --disable-pip-version-check --no-compile --requirement "$2" &&
            cp "$2" "$venv/installed.txt"
    ) 9>"$venv.lock" || exit
}

use_python_clients() { use_python python-clients "$repo/tests/interop/python-clients.txt"; }

# Re-executes the suite in a new network namespace, so that an address hard-coded in a client can reach
# nothing else on this machine. Download dependencies before this call.
isolate_network() {
    if [ -n "${IS_ISOLATED-}" ]; then
        ip link set lo up || exit
        unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
        return
    fi
    local unshare=(unshare --net --mount)
    [ "$EUID" = 0 ] || unshare+=(--map-root-user)
    cd / && rm -rf "$work"
    IS_ISOLATED=1 exec "${unshare[@]}" "$suite/run" "$mini_dfs"
}

# Starts $server with three datanodes, and sets $fs and $http.
start_server() {
    if [ "$server" = mini-dfs ]; then
        start_mini_dfs --datanodes 3
    else
        start_apache 3 1 && wait_for_server apache
    fi
    export FS_URI=$fs HTTP_URI=$http
}

# check_report REPORT: compares a JUnit or `go test -json` report with the suite's expected.toml.
check_report() { python3 "$repo/tests/interop/check_report.py" "$suite/expected.toml" "$server" "$1"; }

# run_pytest ARGUMENT...: runs tests, and compares their outcomes with expected.toml.
run_pytest() {
    "$python" -m pytest --quiet --tb=short -p no:cacheprovider --junitxml=report.xml "$@" >pytest.log 2>&1
    check_report report.xml || { tail -n 5 pytest.log && false; }
}
