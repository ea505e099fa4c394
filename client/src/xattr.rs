//! Extended attributes. A name has a namespace prefix, as in `user.origin`.

use mini_dfs_protocol::messages::{
    GetXAttrsRequest, ListXAttrsRequest, RemoveXAttrRequest, SetXAttrRequest, XATTR_CREATE,
    XATTR_REPLACE, XAttr,
};

use crate::{Client, Error, Result};

/// The precondition for setting an attribute, like Hadoop's `XAttrSetFlag`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum XAttrSetFlag {
    /// The attribute must not exist.
    Create,
    /// The attribute must exist.
    Replace,
    /// No precondition.
    CreateOrReplace,
}

fn parse_name(name: &str) -> Result<XAttr> {
    XAttr::from_full_name(name).map_err(Error::Remote)
}

impl Client {
    /// Sets an attribute. An empty `value` is sent as no value, which HDFS stores the same way, and
    /// which `security.hdfs.unreadable.by.superuser` requires.
    pub fn set_xattr(
        &self,
        path: &str,
        name: &str,
        value: &[u8],
        flag: XAttrSetFlag,
    ) -> Result<()> {
        let flags = Some(match flag {
            XAttrSetFlag::Create => XATTR_CREATE,
            XAttrSetFlag::Replace => XATTR_REPLACE,
            XAttrSetFlag::CreateOrReplace => XATTR_CREATE | XATTR_REPLACE,
        });
        let value = (!value.is_empty()).then(|| value.to_vec());
        let xattr = Some(XAttr { value, ..parse_name(name)? });
        self.call(&SetXAttrRequest { src: self.resolve_path(path)?, xattr, flags }, path).map(drop)
    }

    /// Returns the attributes in `names` with their values, or all that are visible to the user if
    /// `names` is empty. Fails if one of `names` does not exist.
    pub fn get_xattrs(&self, path: &str, names: &[&str]) -> Result<Vec<(String, Vec<u8>)>> {
        let xattrs = names.iter().map(|name| parse_name(name)).collect::<Result<_>>()?;
        let request = GetXAttrsRequest { src: self.resolve_path(path)?, xattrs };
        let to_pair = |xattr: XAttr| (xattr.get_full_name(), xattr.value.unwrap_or_default());
        Ok(self.call(&request, path)?.xattrs.into_iter().map(to_pair).collect())
    }

    /// Returns the names of the attributes that are visible to the user.
    pub fn list_xattr_names(&self, path: &str) -> Result<Vec<String>> {
        let xattrs = self.call(&ListXAttrsRequest { src: self.resolve_path(path)? }, path)?.xattrs;
        Ok(xattrs.iter().map(XAttr::get_full_name).collect())
    }

    /// Removes an attribute, which must exist.
    pub fn remove_xattr(&self, path: &str, name: &str) -> Result<()> {
        let (src, xattr) = (self.resolve_path(path)?, Some(parse_name(name)?));
        self.call(&RemoveXAttrRequest { src, xattr }, path).map(drop)
    }
}
