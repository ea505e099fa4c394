# shellcheck shell=bash disable=SC2154 # The suite sets $http.
# Compares mini-dfs's fsck with the Apache namenode's /fsck servlet.

# Keeps the lines about files and blocks, and the totals that are not zero.
filter_fsck() {
    sed -E -e 's/(live replica\(s\)).*/\1./' -e 's/: +(MISSING .* B)\.?$/: \1/' |
        grep -E '^(/|[0-9]+\. |Status| (Total|Minimally|Under-|Over-|Average|Missing))' | grep -Ev $':\t+0(\\.0)?( |$)'
}
# assert_same_fsck PATH EXIT_CODE
assert_same_fsck() {
    curl --silent --fail "$http/fsck?ugi=$(id -un)&path=$1&files=1&blocks=1" | filter_fsck >expected || return
    run_command fsck "$1" -files -blocks
    [ $? = "$2" ] && filter_fsck <out | diff expected -
}
check_corrupt_file_list() {
    ! run_command fsck /damaged -list-corruptfileblocks && assert_contains out $'\t/damaged/lost$' &&
        assert_contains out 'has 1 CORRUPT'
}
check_storage_types() {
    run_hadoop -put fsck-input /ssd/fsck && run_command fsck /ssd/fsck -locations && assert_contains out ',SSD\]'
}

seq 1000 >fsck-input
run_hadoop -mkdir /zone/fsck /ec/fsck
run_hadoop -put fsck-input /zone/fsck/file
run_hadoop -put fsck-input /ec/fsck/file
run_mini_dfs -D minidfs.write.replicate=true -put fsck-input /ec/fsck/replicated
check "fsck: encrypted files" assert_same_fsck /zone/fsck 0
check "fsck: striped and replicated files" assert_same_fsck /ec/fsck 0
check "fsck: a degraded block group" assert_same_fsck /damaged/degraded 0
check "fsck: a lost block group" assert_same_fsck /damaged 1
check "fsck: -list-corruptfileblocks" check_corrupt_file_list
check "fsck: symbolic links" assert_same_fsck /links 0
check "fsck: storage types" check_storage_types
