//! Hadoop's remote exceptions: a Java class name and a message.

/// The maximum message length, which fits two paths of maximum length. Messages quote the request,
/// which may be megabytes long.
const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// A server's error response to a call. Clients dispatch on the class name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.get_summary())]
pub struct RemoteException {
    /// The full name of the Java class.
    pub class_name: String,
    /// The error message. Apache HDFS appends a stack trace.
    pub message: String,
}

impl RemoteException {
    /// Creates an exception of `class`. An overlong `message` is truncated.
    pub fn new(class: ExceptionClass, message: impl Into<String>) -> Self {
        let mut message: String = message.into();
        if message.len() > MAX_MESSAGE_BYTES {
            message = [&message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)], "..."].concat();
        }
        Self { class_name: class.name().to_owned(), message }
    }

    /// Returns the class, or `None` if mini-dfs does not know it.
    pub fn get_class(&self) -> Option<ExceptionClass> {
        ExceptionClass::from_name(&self.class_name)
    }

    /// Returns the message without any stack trace.
    pub fn get_summary(&self) -> &str {
        self.message.split_once("\n\tat ").map_or(&self.message, |(summary, _)| summary)
    }
}

macro_rules! exception_classes {
    ($($variant:ident = $name:literal,)*) => {
        /// The Java exception classes that mini-dfs sends or acts on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ExceptionClass {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl ExceptionClass {
            /// Returns the fully qualified class name.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

exception_classes! {
    Io = "java.io.IOException",
    FileNotFound = "java.io.FileNotFoundException",
    IllegalArgument = "java.lang.IllegalArgumentException",
    UnsupportedOperation = "java.lang.UnsupportedOperationException",
    HadoopIllegalArgument = "org.apache.hadoop.HadoopIllegalArgumentException",
    FileAlreadyExists = "org.apache.hadoop.fs.FileAlreadyExistsException",
    InvalidPath = "org.apache.hadoop.fs.InvalidPathException",
    ParentNotDirectory = "org.apache.hadoop.fs.ParentNotDirectoryException",
    PathIsNotEmptyDirectory = "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException",
    AccessControl = "org.apache.hadoop.security.AccessControlException",
    Acl = "org.apache.hadoop.hdfs.protocol.AclException",
    XAttrNotFound = "org.apache.hadoop.hdfs.protocol.XAttrNotFoundException",
    AlreadyBeingCreated = "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException",
    RecoveryInProgress = "org.apache.hadoop.hdfs.protocol.RecoveryInProgressException",
    PathComponentTooLong = "org.apache.hadoop.hdfs.protocol.FSLimitException$PathComponentTooLongException",
    UnresolvedPath = "org.apache.hadoop.hdfs.protocol.UnresolvedPathException",
    UnknownCryptoProtocolVersion = "org.apache.hadoop.hdfs.UnknownCryptoProtocolVersionException",
    LeaseExpired = "org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException",
    NotReplicatedYet = "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException",
    ReplicaNotFound = "org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException",
    SafeMode = "org.apache.hadoop.hdfs.server.namenode.SafeModeException",
    Retriable = "org.apache.hadoop.ipc.RetriableException",
    RpcServer = "org.apache.hadoop.ipc.RpcServerException",
    RpcNoSuchMethod = "org.apache.hadoop.ipc.RpcNoSuchMethodException",
    RpcNoSuchProtocol = "org.apache.hadoop.ipc.RpcNoSuchProtocolException",
}
