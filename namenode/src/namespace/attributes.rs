//! The attributes that many inodes share. Each distinct combination is interned.

use std::collections::BTreeMap;

use ecow::{EcoString, EcoVec};
use mini_dfs_protocol::acl::{AclEntry, AclScope};
use serde::{Deserialize, Serialize};

/// An inode's ownership and permissions and, for a file, its storage parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Attributes {
    /// The owner's user name.
    pub owner: EcoString,
    /// The group's name.
    pub group: EcoString,
    /// The permission bits and the sticky bit.
    pub mode: u16,
    /// The replication factor. 0 for a directory.
    pub replication: u16,
    /// The length of a full block in bytes. 0 for a directory.
    pub block_size: u64,
    /// The ACL entries that `mode` does not encode, sorted.
    pub acl: EcoVec<AclEntry>,
}

impl Attributes {
    /// Returns the entries of [`acl`](Self::acl) in `scope`.
    pub fn get_acl_entries(&self, scope: AclScope) -> &[AclEntry] {
        let access_count = self.acl.partition_point(|entry| entry.scope == AclScope::Access);
        match scope {
            AclScope::Access => &self.acl[..access_count],
            AclScope::Default => &self.acl[access_count..],
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct AttributesId(u32);

#[derive(Clone, Debug, Default)]
pub struct AttributePool {
    /// The interned attributes, each with its reference count.
    values: Vec<(Attributes, u32)>,
    ids: BTreeMap<Attributes, AttributesId>,
    free_ids: Vec<AttributesId>,
    /// The last interned id, cached because consecutive inodes usually have the same attributes.
    latest_id: AttributesId,
}

impl AttributePool {
    /// Adds a reference to `attributes`, until [`release`](Self::release).
    pub fn intern(&mut self, attributes: Attributes) -> AttributesId {
        if let Some((latest_attributes, reference_count @ 1..)) =
            self.values.get_mut(self.latest_id.0 as usize)
            && *latest_attributes == attributes
        {
            *reference_count += 1;
            return self.latest_id;
        }
        let id = *self.ids.entry(attributes).or_insert_with_key(|attributes| {
            let id = self.free_ids.pop().unwrap_or_else(|| {
                self.values.push(Default::default());
                AttributesId(self.values.len() as u32 - 1)
            });
            self.values[id.0 as usize].0 = attributes.clone();
            id
        });
        self.values[id.0 as usize].1 += 1;
        self.latest_id = id;
        id
    }

    pub fn release(&mut self, id: AttributesId) {
        let (attributes, reference_count) = &mut self.values[id.0 as usize];
        *reference_count -= 1;
        if *reference_count == 0 {
            self.ids.remove(&std::mem::take(attributes));
            self.free_ids.push(id);
        }
    }

    pub fn get(&self, id: AttributesId) -> &Attributes {
        &self.values[id.0 as usize].0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_are_freed_with_their_last_reference() {
        let (mut pool, with_mode) =
            (AttributePool::default(), |mode| Attributes { mode, ..Attributes::default() });
        let retained_id = pool.intern(with_mode(1));
        for mode in 0..100 {
            let id = pool.intern(with_mode(mode));
            pool.release(id);
        }
        assert_eq!((pool.get(retained_id).mode, pool.values.len(), pool.ids.len()), (1, 2, 1));
    }
}
