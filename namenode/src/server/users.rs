//! Maps the user name in a connection context to a user and its groups.

use ecow::EcoString;
use mini_dfs_protocol::messages::ConnectionContext;

use crate::config::UserConfig;
use crate::context::Peer;

/// Sets the identity of `peer`. Groups are looked up once per connection.
pub async fn resolve_user(peer: &mut Peer, context: ConnectionContext, users: &UserConfig) {
    let user_info = context.user_info.unwrap_or_default();
    // For a principal such as `ann/host@REALM`, the user is the first component.
    let name = user_info.effective_user().split(['/', '@']).next().unwrap_or_default();
    let is_listed_superuser = users.superusers.iter().any(|superuser| superuser == name);
    peer.user = name.into();
    peer.groups = match users.static_groups.get(name) {
        Some(groups) => groups.iter().map(EcoString::from).collect(),
        None if is_listed_superuser => Vec::new(),
        None => {
            // The lookup may block on a directory server.
            let name = name.to_owned();
            tokio::task::spawn_blocking(move || get_system_groups(&name)).await.unwrap_or_default()
        }
    };
    peer.is_superuser =
        is_listed_superuser || peer.groups.iter().any(|group| *group == users.supergroup);
}

fn get_system_groups(user: &str) -> Vec<EcoString> {
    let groups = uzers::get_user_by_name(user).and_then(|user| user.groups()).unwrap_or_default();
    groups.iter().filter_map(|group| group.name().to_str()).map(EcoString::from).collect()
}
