# shellcheck shell=bash disable=SC2154 # The suite sets $remote_fs.
# Datanodes that are reachable only by host name, and a closed file whose last block is committed but not complete.

hostname_option=(-D dfs.client.use.datanode.hostname=true)
assert_remote_content() { run_mini_dfs "${hostname_option[@]}" -cat "$1" && diff out "$2"; }
check_remote_put() { run_mini_dfs "${hostname_option[@]}" -put remote-input /put && assert_remote_content /put remote-input; }
check_committed_fsck() { run_command fsck /committed -files && assert_contains out '^/committed/file 8 bytes.* 1 block'; }
# check_remote_job INPUT
check_remote_job() {
    run_command run wordcount "${hostname_option[@]}" "$1" "$1-counts" &&
        assert_remote_content "$1-counts/part-r-00000" <(printf 'one\t1\ntwo\t1\n')
}
check_committed_append() {
    assert_fails 'no datanode has reported the last block' \
        run_mini_dfs "${hostname_option[@]}" -D ipc.client.rpc-timeout.ms=3000 -appendToFile remote-input /committed/file
}

echo 'one two' >remote-input
fs=$remote_fs check "host names: the IP address is unreachable" assert_fails 'refused' run_mini_dfs -cat /complete/file
fs=$remote_fs check "host names: cat" assert_remote_content /complete/file remote-input
fs=$remote_fs check "host names: cat of an open file" assert_remote_content /open/file remote-input
fs=$remote_fs check "host names: put" check_remote_put
fs=$remote_fs check "committed block: cat" assert_remote_content /committed/file remote-input
fs=$remote_fs check "committed block: fsck counts it once" check_committed_fsck
fs=$remote_fs check "committed block: a job reads it once" check_remote_job /committed
fs=$remote_fs check "committed block: append waits for its report" check_committed_append
fs=$remote_fs check "open file: a job reads what is flushed" check_remote_job /open
