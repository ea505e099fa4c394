//! The user names of this process.

/// Returns the login name, or `nobody` if the user id has no name, as in some containers.
pub fn get_login_name() -> String {
    uzers::get_effective_username().map_or("nobody".into(), |name| name.display().to_string())
}

/// Returns a client's default user: `HADOOP_USER_NAME` if it is set, or else the login name.
pub fn get_default_user() -> String {
    let env_name = std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty());
    env_name.unwrap_or_else(get_login_name)
}
