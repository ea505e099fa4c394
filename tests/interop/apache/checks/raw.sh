# shellcheck shell=bash
# Copies under /.reserved/raw keep their encryption xattrs; no command stores plaintext in a zone.

raw=/.reserved/raw
raw_rule="Either both source and target must be in '/.reserved/raw' or neither"
seq 30000 >raw-text
run_hadoop -mkdir -p /zone/raw/tree/subdirectory /zone2/raw /raw-backup
for name in file part-1 part-2; do run_hadoop -put raw-text /zone/raw/$name; done
run_hadoop -put raw-text /zone/raw/tree/subdirectory/file
run_hadoop -put raw-text /raw-plain

# assert_same_error ARGUMENT...: both clients fail with the same line on stderr.
assert_same_error() { ! run_hadoop "$@" && grep -F "$raw_rule" err >expected && ! run_mini_dfs "$@" && diff expected err; }

check "raw: put of a file is rejected as in Hadoop" assert_same_error -put raw-text $raw/zone2/raw/x
check "raw: cp into raw is rejected as in Hadoop" assert_same_error -cp /raw-plain $raw/zone2/raw
check "raw: cp out of raw is rejected as in Hadoop" assert_same_error -cp $raw/zone/raw/file /raw-backup
check "raw: cp of a directory into raw is rejected as in Hadoop" assert_same_error -cp /raw-backup $raw/zone2/raw
check "raw: get is rejected as in Hadoop" assert_same_error -get $raw/zone/raw/tree raw-tree
check "raw: put of stdin is rejected" assert_fails "$raw_rule" run_mini_dfs -put - $raw/zone2/raw/x <raw-text
check "raw: appendToFile is rejected" assert_fails "$raw_rule" run_mini_dfs -appendToFile raw-text $raw/zone/raw/file
check "raw: getmerge is rejected" assert_fails "$raw_rule" run_mini_dfs -getmerge $raw/zone/raw raw-merged
check "raw: get to stdout is rejected" assert_fails "$raw_rule" run_mini_dfs -get $raw/zone/raw/file -
check "raw: cp of plaintext into a zone is rejected" \
    assert_fails "unencrypted file in an encryption zone" run_mini_dfs -cp $raw/raw-plain $raw/zone2/raw
check "raw: touchz in a zone is rejected" assert_fails "unencrypted file in an encryption zone" run_mini_dfs -touchz $raw/zone2/raw/x
check "raw: a job's output is rejected" \
    assert_fails "encryption zone is not supported" run_command run wordcount /raw-plain $raw/zone2/raw/x
check "raw: a job's input is rejected" assert_fails "ciphertext" run_command run wordcount $raw/zone/raw/file /raw-counts
for command in "-appendToFile raw-text /zone2/raw/x" "-get /zone/raw/file raw-copy" \
    "-getmerge /zone/raw raw-merged" "-cp /zone/raw/file /raw-backup"; do
    read -ra arguments <<<"$command"
    check "raw: $command is rejected" assert_fails "encryption zone" run_mini_dfs "${arguments[@]}"
done
check "raw: concat in a zone is rejected" \
    assert_fails "support .reserved" run_mini_dfs -concat $raw/zone/raw/file $raw/zone/raw/part-1 $raw/zone/raw/part-2
run_hadoop -ls /zone2/raw /raw-backup
check "raw: the rejected commands wrote nothing" test ! -s out -a ! -e raw-merged -a ! -e raw-copy
check "raw: the rejected appends changed nothing" assert_content run_hadoop /zone/raw/file raw-text

check "raw: cp copies a file within raw" run_mini_dfs -cp $raw/zone/raw/file $raw/zone2/raw
check "raw: Hadoop decrypts that copy" assert_content run_hadoop /zone2/raw/file raw-text
check "raw: cp copies a tree out of a zone" run_mini_dfs -cp $raw/zone/raw/tree $raw/raw-backup
check "raw: cp copies it back" run_mini_dfs -cp $raw/raw-backup/tree $raw/zone2/raw
check "raw: Hadoop decrypts the restored tree" assert_content run_hadoop /zone2/raw/tree/subdirectory/file raw-text

run_hadoop -setfacl -m user:bob:r-x,group:staff:rw- /raw-plain
check "raw: cp -pa copies a file with an ACL" run_mini_dfs -cp -pa /raw-plain /raw-acl
run_hadoop -getfacl /raw-plain && tail -n +2 out >expected
run_hadoop -getfacl /raw-acl
check "raw: Hadoop sees the same ACL" diff expected <(tail -n +2 out)
