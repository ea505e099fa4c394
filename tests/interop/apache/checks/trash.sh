# shellcheck shell=bash
# Encryption zones and snapshottable directories have their own trash.

# check_trash_root DIRECTORY TRASH_ROOT: both clients move a file of DIRECTORY to TRASH_ROOT.
check_trash_root() {
    local client
    for client in run_hadoop run_mini_dfs; do
        run_hadoop -touchz "$1/$client" && "$client" -rm "$1/$client" && run_hadoop -test -e "$2/Current$1/$client" || return
    done
}
check_rm_in_trash() { run_mini_dfs -rm "/zone/.Trash/$login/Current/zone/run_mini_dfs" && assert_contains out '^Deleted '; }
check_rm_of_zone() { run_mini_dfs -rm -r /zone2 && run_hadoop -test -d "/user/$login/.Trash/Current/zone2"; }
check_expunge() {
    run_mini_dfs -expunge -immediate && run_hadoop -ls "/user/$login/.Trash" {/zone,/zone2,/trashed}/.Trash/"$login" && [ ! -s out ]
}
check_unexpected_item() {
    local client item=/user/$login/.Trash/unexpected
    for client in run_hadoop run_mini_dfs; do
        run_hadoop -mkdir "$item" && "$client" -expunge && run_hadoop -test -e "$item" &&
            "$client" -D fs.trash.clean.trashroot.enable=true -expunge && ! run_hadoop -test -e "$item" || return
    done
}
check_unprivileged_expunge() { user=ann run_mini_dfs -expunge && assert_contains err 'Skipping the trash of encryption zones'; }

login=$(id -un)
run_hadoop -mkdir -p /trashed /trashed-not /zone/inner /zone/open
tool=dfsadmin run_hadoop -allowSnapshot /trashed
tool=dfsadmin run_hadoop -allowSnapshot /zone/inner
run_hadoop -chmod 777 /zone/open
check "trash: rm in a zone" check_trash_root /zone "/zone/.Trash/$login"
check "trash: rm in a second zone" check_trash_root /zone2 "/zone2/.Trash/$login"
user=ann check "trash: rm in a zone by another user" check_trash_root /zone/open /zone/.Trash/ann
check "trash: rm in a snapshottable directory" check_trash_root /trashed "/trashed/.Trash/$login"
check "trash: rm in a snapshottable directory in a zone" check_trash_root /zone/inner "/zone/inner/.Trash/$login"
check "trash: rm elsewhere" check_trash_root /trashed-not "/user/$login/.Trash"
check "trash: rm in a zone's trash deletes" check_rm_in_trash
check "trash: expunge empties every trash" check_expunge
check "trash: fs.trash.clean.trashroot.enable" check_unexpected_item
check "trash: expunge says that only the superuser can list zones" check_unprivileged_expunge
check "trash: rm of a zone" check_rm_of_zone
