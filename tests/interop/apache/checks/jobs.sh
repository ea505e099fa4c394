# shellcheck shell=bash disable=SC2154 # The suite sets the variables.
# A job that replaces its output keeps the directory's attributes or refuses, and notices a rewritten input.

printf 'a\nb\n' >job-input
run_mini_dfs -mkdir -p /jobs/out /jobs/quota /jobs/policy /jobs/snapshots
run_mini_dfs -put job-input /jobs/in
overwrite_output() { "$mini_dfs" run wordcount --fs "$fs" /jobs/in "$1" --overwrite >out 2>err; }
print_attributes() { run_hadoop -getfacl /jobs/out && cat out && run_hadoop -getfattr -d /jobs/out && cat out; }
assert_attributes_kept() {
    overwrite_output /jobs/out && run_hadoop -chmod 1700 /jobs/out && run_hadoop -chown alice:lab /jobs/out &&
        run_hadoop -setfacl -m user:bob:r-x,default:user:bob:r-- /jobs/out &&
        run_hadoop -setfattr -n user.origin -v lab /jobs/out && print_attributes >attributes &&
        overwrite_output /jobs/out && print_attributes | diff attributes -
}
check "jobs: --overwrite keeps the mode, owner, ACL and attributes" assert_attributes_kept

tool=dfsadmin run_hadoop -setQuota 100 /jobs/quota
tool=dfsadmin run_hadoop -allowSnapshot /jobs/snapshots
run_mini_dfs -rm -f -r -skipTrash /jobs/snapshots/.Trash
curl -sf -X PUT "$http/webhdfs/v1/jobs/policy?op=SETSTORAGEPOLICY&storagepolicy=WARM&user.name=$(id -un)"
for name in quota policy snapshots; do
    check "jobs: --overwrite does not drop $name" assert_fails "cannot get its quota" overwrite_output "/jobs/$name"
done

# The first of the two maps rewrites the bytes that the second reads, in the same block.
cat >rewrite-input <<EOF
#!/bin/sh
if [ "\$mapreduce_task_partition" = 0 ]; then
    "$mini_dfs" truncate --fs "$fs" -w 2 /jobs/in && echo c | "$mini_dfs" appendToFile --fs "$fs" - /jobs/in
fi >&2
cat
EOF
chmod +x rewrite-input
check "jobs: an input that is truncated and appended to fails the job" \
    assert_fails "cannot read /jobs/in: the file was modified" \
    run_command streaming -Dminidfs.job.threads=1 -input /jobs/in -output /jobs/mixed -mapper "$PWD/rewrite-input"
