# shellcheck shell=bash
# The unreadable-by-superuser xattr on both servers, and `dfs.user.home.dir.prefix`.

unreadable=security.hdfs.unreadable.by.superuser
# check_unreadable CLIENT: a user who may only read the file sets the attribute.
check_unreadable() {
    local file=/unreadable-$1
    run_hadoop -put private "$file" && user=ann "$1" -setfattr -n "$unreadable" "$file" &&
        assert_same_output -getfattr -d "$file" && assert_contains out "^$unreadable$" &&
        assert_fails 'superuser is not allowed' "$1" -cat "$file" && user=ann assert_content "$1" "$file" private &&
        assert_fails 'can not be deleted' "$1" -setfattr -x "$unreadable" "$file" &&
        assert_fails 'Values are not allowed' "$1" -setfattr -n "$unreadable" -v 1 "$file" &&
        assert_fails 'on a file' "$1" -setfattr -n "$unreadable" /
}
check_unreadable_on_mini_dfs() {
    # shellcheck disable=SC2034 # `start_mini_dfs` sets $fs and $http, and the clients read them.
    local fs http
    start_mini_dfs --datanodes 1 && check_unreadable run_hadoop && check_unreadable run_mini_dfs
}
check_home_prefix() {
    run_hadoop -mkdir -p "/homes/$(id -un)/inside" && assert_same_output -D dfs.user.home.dir.prefix=/homes -ls -C &&
        assert_contains out '^inside$'
}

echo private >private
check "xattr: Hadoop hides a file from the superuser" check_unreadable run_hadoop
check "xattr: mini-dfs hides a file from the superuser" check_unreadable run_mini_dfs
check "xattr: both clients do so on mini-dfs" check_unreadable_on_mini_dfs
check "settings: dfs.user.home.dir.prefix" check_home_prefix
