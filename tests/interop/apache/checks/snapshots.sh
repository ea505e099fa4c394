# shellcheck shell=bash disable=SC2154 # The suite sets $mini_dfs and $fs.
# Snapshots of files that were modified afterwards, and space usage with snapshots and quotas.

create_snapshot_fixture() {
    local name
    run_hadoop -mkdir -p /snap/directory || return
    for name in appended truncated deleted; do
        run_hadoop -D dfs.blocksize=1024 -put original "/snap/$name" || return
    done
    run_hadoop -touchz /snap/empty && tool=dfsadmin run_hadoop -allowSnapshot /snap && run_hadoop -createSnapshot /snap s &&
        run_hadoop -appendToFile original /snap/appended && run_hadoop -appendToFile original /snap/empty &&
        run_hadoop -truncate -w 1500 /snap/truncated && run_hadoop -rm -r -skipTrash /snap/deleted /snap/directory &&
        tool=dfsadmin run_hadoop -setQuota 100 /snap && tool=dfsadmin run_hadoop -setSpaceQuota 1g /snap
}
check_snapshot_job() {
    run_command run wordcount -D mapreduce.input.fileinputformat.input.dir.recursive=true /snap/.snapshot/s /snap-counts &&
        run_hadoop -cat '/snap-counts/part-*' && diff <(sort out) <(sed 's/$/\t3/' original | sort)
}
check_job_during_append() {
    local mapper="sh -c '$mini_dfs appendToFile --fs $fs $PWD/original /snap/appended && cat'"
    run_command streaming -D mapreduce.input.fileinputformat.split.minsize=1000000 \
        -input /snap/.snapshot/s/appended -output /snap-lines -mapper "$mapper" -numReduceTasks 0 &&
        run_hadoop -cat '/snap-lines/part-*' && tr -d '\t' <out | diff original -
}
check_storage_type_quota() {
    run_mini_dfs -mkdir /ssd/quota && tool=dfsadmin run_hadoop -setSpaceQuota 1g -storageType SSD /ssd/quota &&
        run_mini_dfs -put original /ssd/quota && assert_same_output -count -q -v -t ssd,disk /ssd/quota &&
        assert_contains out " $((2 ** 30)) +$((2 ** 30 - 3 * $(wc -c <original))) " &&
        assert_same_output -count -u -h -t all -s /ssd/quota
}
# `du` takes a fast path for a large directory: it uses the listing.
check_large_directory_du() {
    run_mini_dfs -mkdir -p /snap/large && run_mini_dfs -touchz /snap/large/{1..40} && run_hadoop -put original /snap/large/cut &&
        run_hadoop -createSnapshot /snap t && run_hadoop -truncate 0 /snap/large/cut &&
        assert_same_output -du /snap/large && assert_same_output -du -x /snap/large &&
        assert_same_output -du /snap/.snapshot/t/large
}

seq 583 >original
check "snapshots: Hadoop takes one, and changes the files" create_snapshot_fixture
for name in appended truncated deleted; do
    check "snapshots: cat of a file that was $name" assert_content run_mini_dfs "/snap/.snapshot/s/$name" original
done
check "snapshots: cat of a file that was empty" assert_content run_mini_dfs /snap/.snapshot/s/empty /dev/null
check "snapshots: tail" assert_same_output -tail /snap/.snapshot/s/appended
check "snapshots: checksum" assert_same_output -checksum /snap/.snapshot/s/{appended,truncated}
check "snapshots: a job reads one" check_snapshot_job
check "snapshots: a job reads one while the current file grows" check_job_during_append
check "snapshots: ls -R" assert_same_output -ls -R /snap/.snapshot
for arguments in 'count -s -v' 'count -x' 'count -x -s -h' 'count -q -x' 'count -u -s' 'du' 'du -x' 'du -s -x'; do
    # shellcheck disable=SC2086 # The arguments are several words.
    check "snapshots: $arguments" assert_same_output -$arguments /snap
done
check "snapshots: du of a large directory" check_large_directory_du
check "quotas: count -t" check_storage_type_quota
