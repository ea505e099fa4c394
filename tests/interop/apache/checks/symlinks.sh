# shellcheck shell=bash
# As in Hadoop's shell, a symbolic link is listed but not followed. It never counts as an empty file.

assert_link_rejection() { assert_fails "/links/to-[a-z/]*': symbolic links .* not followed.*/links" "$@"; }
check_link_get() { assert_link_rejection run_mini_dfs -get /links links && [ -s links/file ] && [ ! -e links/to-file ]; }
check_hidden_link() {
    run_command run wordcount /hidden-link /link-counts && run_hadoop -cat '/link-counts/part-*' &&
        diff out <(printf 'one\t1\ntwo\t1\n')
}

check "symlinks: Hadoop's cat is rejected" assert_fails 'Symlink resolution is disabled' run_hadoop -cat /links/to-file
check "symlinks: ls" assert_same_output -ls -R /links
check "symlinks: stat" assert_same_output -stat '%n %F %b' '/links/*'
check "symlinks: du" assert_same_output -du /links
check "symlinks: find" assert_same_output -find /links
check "symlinks: a glob does not enter one" assert_same_output -ls -C '/*/*-file' '/{links,links/*}/file'
check "symlinks: cat is rejected" assert_link_rejection run_mini_dfs -cat /links/to-file
check "symlinks: cat through one is rejected" assert_link_rejection run_mini_dfs -cat /links/to-directory/file
check "symlinks: cat of a glob is rejected" assert_link_rejection run_mini_dfs -cat '/links/*'
check "symlinks: get is rejected" check_link_get
check "symlinks: getmerge is rejected" assert_link_rejection run_mini_dfs -getmerge -skip-empty-file /links merged
check "symlinks: test -z is rejected" assert_link_rejection run_mini_dfs -test -z '/links/to-f*'
check "symlinks: find -L is rejected" assert_link_rejection run_mini_dfs -find -L /links
check "symlinks: a job's input directory is rejected" assert_link_rejection run_command run wordcount /links /link-counts
check "symlinks: a job's input glob is rejected" assert_link_rejection run_command run wordcount '/links/*' /link-counts
check "symlinks: a job skips a hidden one" check_hidden_link
