//! The ACL methods.

use crate::messages::*;

methods! {
    "getAclStatus": GetAclStatusRequest => GetAclStatusResponse,
    "setAcl": SetAclRequest => Empty,
    "modifyAclEntries": ModifyAclEntriesRequest => Empty,
    "removeAclEntries": RemoveAclEntriesRequest => Empty,
    "removeDefaultAcl": RemoveDefaultAclRequest => Empty,
    "removeAcl": RemoveAclRequest => Empty,
}

messages! {
    /// The wire form of an [`AclEntry`](crate::acl::AclEntry).
    struct AclEntryMessage {
        required uint32 kind = 1;
        required uint32 scope = 2;
        required uint32 access = 3;
        optional string name = 4;
    }

    /// Requests a path's ACL.
    struct GetAclStatusRequest {
        required string src = 1;
    }

    /// A path's ACL.
    struct GetAclStatusResponse {
        required message<AclStatusMessage> status = 1;
    }

    /// The entries that the mode bits do not hold, with the owner and the mode.
    struct AclStatusMessage {
        required string owner = 1;
        required string group = 2;
        required bool sticky = 3;
        repeated message<AclEntryMessage> entries = 4;
        optional message<Permission> permission = 5;
    }

    /// Replaces the entries of each scope that occurs in `entries`.
    struct SetAclRequest {
        required string src = 1;
        repeated message<AclEntryMessage> entries = 2;
    }

    /// Adds or changes entries, and keeps the others.
    struct ModifyAclEntriesRequest {
        required string src = 1;
        repeated message<AclEntryMessage> entries = 2;
    }

    /// Removes `entries`, ignoring their permissions.
    struct RemoveAclEntriesRequest {
        required string src = 1;
        repeated message<AclEntryMessage> entries = 2;
    }

    /// Removes a directory's default entries.
    struct RemoveDefaultAclRequest {
        required string src = 1;
    }

    /// Removes all entries but those of the mode bits.
    struct RemoveAclRequest {
        required string src = 1;
    }
}
