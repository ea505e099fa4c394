//! Parses the Java class names that Hadoop's settings use to select formats and comparators.

/// Returns the simple name of `class`, or `None` if it is not in Hadoop's package.
pub fn strip_hadoop_package(class: &str) -> Option<&str> {
    class.strip_prefix("org.apache.hadoop.")?.rsplit('.').next()
}

/// Returns `class` in lower case, without `suffix`, and without its package if that is Hadoop's.
/// A user's `com.acme.TextInputFormat` therefore does not match Hadoop's class.
pub fn get_class_stem(class: &str, suffix: &str) -> String {
    let name = strip_hadoop_package(class).unwrap_or(class).to_ascii_lowercase();
    name.strip_suffix(&suffix.to_ascii_lowercase()).unwrap_or(&name).to_owned()
}
