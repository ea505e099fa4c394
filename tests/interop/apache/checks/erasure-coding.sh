# shellcheck shell=bash
# Striped files are rejected, and a directory's policy is ignored only on request.

assert_policy_rejection() {
    assert_fails "\`/ec': .* XOR-2-1-1024k.*minidfs.write.replicate=true" "$@" &&
        run_hadoop -ls -R /ec && diff ec-listing out
}
check_striped_append() {
    assert_fails 'erasure coding is not supported' run_mini_dfs -appendToFile -n striped /ec/striped &&
        run_hadoop -appendToFile -n striped /ec/striped && assert_content run_hadoop /ec/striped <(cat striped striped)
}
# check_replicated_put PATH [OPTION]...
check_replicated_put() {
    run_mini_dfs "${@:2}" -put striped "$1" && run_hadoop -ls -e "$1" && assert_contains out ' Replicated ' &&
        assert_content run_hadoop "$1" striped
}
check_policy_is_not_replaced() {
    assert_fails 'erasure-coding policy' run_command run wordcount --overwrite /links/file /ec-output
}
check_replicated_job() {
    run_command run wordcount /links/file /ec/replicated/counts && run_hadoop -test -e /ec/replicated/counts/_SUCCESS
}

seq 1000 >striped
check "erasure coding: Hadoop writes a striped file" run_hadoop -put striped /ec/striped
run_hadoop -touchz /ec/empty && run_hadoop -ls -R /ec && mv out ec-listing
check "erasure coding: cat is rejected" assert_fails "/ec/striped': erasure coding is not" run_mini_dfs -cat /ec/striped
check "erasure coding: an empty file is read" assert_content run_mini_dfs /ec/empty /dev/null
check "erasure coding: put is rejected" assert_policy_rejection run_mini_dfs -put striped /ec/new
check "erasure coding: a rejected put -f keeps the file" assert_policy_rejection run_mini_dfs -put -f striped /ec/striped
check "erasure coding: a rejected touchz keeps the file" assert_policy_rejection run_mini_dfs -touchz /ec/empty
check "erasure coding: a job's output is rejected" assert_policy_rejection run_command run wordcount /links/file /ec/a/b
check "erasure coding: --overwrite keeps a directory's policy" check_policy_is_not_replaced
check "erasure coding: a rejected append releases the lease" check_striped_append
check "erasure coding: put writes replicas on request" check_replicated_put /ec/plain -D minidfs.write.replicate=true
check "erasure coding: put under the replication policy" check_replicated_put /ec/replicated/plain
check "erasure coding: a job under the replication policy" check_replicated_job
check "erasure coding: ls -e" assert_same_output -ls -e /ec
check "erasure coding: du" assert_same_output -du /ec
check "erasure coding: count -e" assert_same_output -count -e /ec '/ec/*'
