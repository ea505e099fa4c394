//! The extended-attribute methods.

use crate::messages::*;
use crate::{ExceptionClass, RemoteException};

/// The bit of [`SetXAttrRequest::flags`] that allows creating a missing attribute.
pub const XATTR_CREATE: u32 = 1;
/// The bit of [`SetXAttrRequest::flags`] that allows replacing an existing attribute.
pub const XATTR_REPLACE: u32 = 2;

methods! {
    "setXAttr": SetXAttrRequest => Empty,
    "getXAttrs": GetXAttrsRequest => XAttrsResponse,
    "listXAttrs": ListXAttrsRequest => XAttrsResponse,
    "removeXAttr": RemoveXAttrRequest => Empty,
}

messages! {
    /// An extended attribute, or only its name.
    struct XAttr {
        required enumeration(XAttrNamespace) namespace = 1;
        /// The attribute's name, without the namespace prefix.
        required string name = 2;
        optional bytes value = 3;
    }

    /// Sets an attribute.
    struct SetXAttrRequest {
        required string src = 1;
        optional message<XAttr> xattr = 2;
        optional uint32 flags = 3;
    }

    /// Requests the values of the named attributes, or of all if none is named.
    struct GetXAttrsRequest {
        required string src = 1;
        repeated message<XAttr> xattrs = 2;
    }

    /// Requests the names of the attributes.
    struct ListXAttrsRequest {
        required string src = 1;
    }

    /// The requested attributes.
    struct XAttrsResponse {
        repeated message<XAttr> xattrs = 1;
    }

    /// Removes an attribute.
    struct RemoveXAttrRequest {
        required string src = 1;
        optional message<XAttr> xattr = 2;
    }

    /// The part of an attribute's name before the first dot. It determines the access rules.
    #[derive(PartialOrd, Ord)]
    enum XAttrNamespace {
        User = 0,
        Trusted = 1,
        Security = 2,
        System = 3,
        Raw = 4,
    }
}

impl XAttrNamespace {
    /// Returns the namespace as it appears in a full name.
    pub fn get_prefix(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Trusted => "trusted",
            Self::Security => "security",
            Self::System => "system",
            Self::Raw => "raw",
        }
    }
}

impl XAttr {
    /// Parses `full_name`, such as `user.origin`, ignoring the prefix's case. There is no value.
    pub fn from_full_name(full_name: &str) -> Result<Self, RemoteException> {
        use XAttrNamespace::*;
        let reject_name =
            |message| Err(RemoteException::new(ExceptionClass::HadoopIllegalArgument, message));
        let (prefix, name) = full_name.split_once('.').unwrap_or_default();
        if prefix.len() >= 3 && name.is_empty() {
            return reject_name("XAttr name cannot be empty.");
        }
        let mut namespaces = [User, Trusted, Security, System, Raw].into_iter();
        match namespaces.find(|namespace| namespace.get_prefix().eq_ignore_ascii_case(prefix)) {
            Some(namespace) => {
                Ok(Self { namespace: namespace.into(), name: name.to_owned(), value: None })
            }
            None => reject_name(
                "An XAttr name must be prefixed with user/trusted/security/system/raw, followed by a '.'",
            ),
        }
    }

    /// Returns the name with its namespace prefix.
    pub fn get_full_name(&self) -> String {
        format!("{}.{}", self.namespace().get_prefix(), self.name)
    }
}
