# shellcheck shell=bash
# Files in an encryption zone are rejected, and never read or written as plain bytes.

assert_zone_rejection() { assert_fails "/zone.*encryption zone is not supported" "$@"; }
check_encrypted_append() {
    assert_zone_rejection run_mini_dfs -appendToFile secret /zone/secret &&
        run_hadoop -appendToFile secret /zone/secret && assert_content run_hadoop /zone/secret <(cat secret secret)
}
check_encrypted_put() {
    assert_zone_rejection run_mini_dfs -put secret /zone/new && ! grep _COPYING_ err && ! run_hadoop -test -e /zone/new
}

echo 'secret text' >secret
check "encryption: Hadoop writes into a zone" run_hadoop -put secret /zone/secret
check "encryption: cat is rejected" assert_zone_rejection run_mini_dfs -cat /zone/secret
check "encryption: checksum is rejected" assert_zone_rejection run_mini_dfs -checksum /zone/secret
check "encryption: put is rejected" check_encrypted_put
check "encryption: a rejected append releases the lease" check_encrypted_append
check "encryption: a job's input is rejected" assert_zone_rejection run_command run wordcount /zone /zone-counts
check "encryption: a job's output is rejected" assert_zone_rejection run_command run wordcount /links/file /zone/counts
