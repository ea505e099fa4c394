//! Handlers that return the status of files and directories, and the locations of blocks.

use mini_dfs_protocol::Message;
use mini_dfs_protocol::acl::Access;
use mini_dfs_protocol::messages::*;

use super::RpcHandler;
use crate::context::{RpcResult, reject};
use crate::namespace::permissions::{PermissionChecker, READ_EXECUTE};
use crate::namespace::{Edit, compare_names};
use crate::table::Slot;

/// The mode bit that indicates an ACL to clients older than Hadoop 3.
const HAS_ACL_MODE_BIT: u32 = 1 << 12;
const MAX_INSPECTED_BLOCKS: u32 = 1000;

impl RpcHandler<'_> {
    pub fn get_file_info(&self, request: GetFileInfoRequest) -> RpcResult<StatusResponse> {
        let slot = self.resolve_for_status(&request.src)?;
        Ok(StatusResponse { status: slot.map(|slot| self.get_status(slot).into()) })
    }

    pub fn get_file_link_info(&self, request: GetFileLinkInfoRequest) -> RpcResult<StatusResponse> {
        self.get_file_info(GetFileInfoRequest { src: request.src })
    }

    pub fn get_located_file_info(
        &self,
        request: GetLocatedFileInfoRequest,
    ) -> RpcResult<StatusResponse> {
        let slot = self.resolve_for_status(request.src())?;
        if let Some(file) = slot.filter(|&slot| !self.namespace[slot].is_directory()) {
            self.as_user().check_readable(file)?;
        }
        Ok(StatusResponse { status: slot.map(|slot| self.get_located_status(slot)) })
    }

    /// If an ancestor in `path` is a file, the superuser gets `None` and other users get an error.
    fn resolve_for_status(&self, path: &str) -> RpcResult<Option<Slot>> {
        Ok(match self.peer.is_superuser {
            true => self.namespace.resolve_path(path)?.get_inode(),
            false => self.as_user().resolve_path(path)?.get_inode(),
        })
    }

    pub fn get_preferred_block_size(
        &self,
        request: GetPreferredBlockSizeRequest,
    ) -> RpcResult<GetPreferredBlockSizeResponse> {
        let file = self.as_user().resolve_file(&request.src, Access::NONE)?;
        let block_size = self.namespace.get_attributes(file).block_size;
        Ok(GetPreferredBlockSizeResponse { block_size })
    }

    fn get_located_status(&self, slot: Slot) -> HdfsFileStatus {
        let locate_blocks =
            || self.block_manager.locate_range(self.get_view(), slot, (0, u64::MAX), self.peer);
        let locations = (!self.namespace[slot].is_directory()).then(locate_blocks);
        HdfsFileStatus { locations, ..self.get_status(slot).into() }
    }

    /// Returns the status of the inode at `slot`, without its name or block locations.
    pub fn get_status(&self, slot: Slot) -> BorrowedStatus<'_> {
        let (inode, attributes) = (&self.namespace[slot], self.namespace.get_attributes(slot));
        let has_acl = u32::from(!attributes.acl.is_empty());
        BorrowedStatus {
            is_directory: inode.is_directory(),
            name: &[],
            length: self.namespace.get_file_length(slot),
            mode: u32::from(attributes.mode) | (has_acl * HAS_ACL_MODE_BIT),
            owner: &attributes.owner,
            group: &attributes.group,
            modification_time: inode.modified_ms,
            access_time: inode.accessed_ms,
            replication: attributes.replication,
            block_size: attributes.block_size,
            file_id: inode.id.0,
            children_count: inode.children().map_or(0, |children| children.len() as u32),
            flags: has_acl,
        }
    }

    /// Returns the encoded `GetListingResponse`.
    pub fn get_listing(&self, request: GetListingRequest) -> RpcResult<Vec<u8>> {
        let Some(listed_slot) = self.as_user().resolve_path(&request.src)?.get_inode() else {
            return Ok(GetListingResponse { listing: None }.encode_to_vec());
        };
        let page_size = self.config.listing_page_size;
        let (page, mut remaining_count) = match self.namespace[listed_slot].children() {
            None => (vec![listed_slot], 1),
            Some(children) => {
                self.as_user().check_access(listed_slot, READ_EXECUTE)?;
                let start = children.seek(|child| {
                    compare_names(self.namespace[child].name.as_bytes(), &request.start_after)
                        .is_le()
                });
                (children.iter_from(start).take(page_size).collect(), children.count_from(start))
            }
        };

        let (mut writer, mut location_count) = (ListingWriter::new(page.len()), 0);
        for slot in page {
            let name = if slot == listed_slot { "" } else { &self.namespace[slot].name }.as_bytes();
            if request.need_location {
                let entry = HdfsFileStatus { name: name.to_vec(), ..self.get_located_status(slot) };
                let blocks =
                    entry.locations.iter().flat_map(|located_blocks| &located_blocks.blocks);
                location_count += blocks.map(|block| block.locations.len().max(1)).sum::<usize>();
                writer.push(&entry);
            } else {
                writer.push_borrowed(&BorrowedStatus { name, ..self.get_status(slot) });
            }
            remaining_count -= 1;
            if location_count >= page_size {
                break;
            }
        }
        Ok(writer.finish(remaining_count as u32))
    }

    pub fn get_block_locations(
        &mut self,
        request: GetBlockLocationsRequest,
    ) -> RpcResult<GetBlockLocationsResponse> {
        let GetBlockLocationsRequest { src, offset, length } = request;
        if offset.max(length).cast_signed() < 0 {
            return reject!(
                IllegalArgument,
                "Negative offset or length is not supported. File: {src}"
            );
        }
        // Hadoop reports errors in the path before permission errors.
        let user = self.as_user();
        let path = PermissionChecker { permissions_enabled: false, ..user }.resolve_path(&src)?;
        let file = self.namespace.require_file(&path)?;
        user.check_traverse(&path)?;
        user.check_readable(file)?;
        self.update_atime(file);
        let range = (offset, offset.saturating_add(length));
        let located_blocks =
            self.block_manager.locate_range(self.get_view(), file, range, self.peer);
        // Clients would treat a last block without locations as empty, even if it has synced bytes.
        let is_unreachable =
            |last: &LocatedBlock| last.locations.is_empty() && last.block.num_bytes() == 0;
        if located_blocks.last_block.as_ref().is_some_and(is_unreachable) {
            return reject!(Io, "The last block of {src} has no replica on a live datanode");
        }
        Ok(GetBlockLocationsResponse { locations: Some(located_blocks) })
    }

    /// Updates the access time of `file` if it is older than `access_time_precision_ms`.
    fn update_atime(&mut self, file: Slot) {
        let (inode, precision_ms) = (&self.namespace[file], self.config.access_time_precision_ms);
        let is_outdated = self.now.wall_ms.saturating_sub(inode.accessed_ms) > precision_ms;
        if is_outdated && precision_ms > 0 && !self.safe_mode.is_on() && self.log_shortage.is_none()
        {
            let (id, modified_ms, accessed_ms) = (inode.id, inode.modified_ms, self.now.wall_ms);
            self.namesystem.log_deferred_edit(Edit::SetTimes { id, modified_ms, accessed_ms });
        }
    }

    /// Locates a range of a file's blocks. Unlike `getBlockLocations`, does not update the access
    /// time.
    pub fn inspect_blocks(
        &self,
        request: InspectBlocksRequest,
    ) -> RpcResult<InspectBlocksResponse> {
        let file = self.as_user().resolve_file(&request.src, Access::NONE)?;
        self.as_user().check_readable(file)?;
        let (inode, view) = (&self.namespace[file], self.get_view());
        let (total, is_open) = (inode.count_blocks(), self.namespace.is_open(file));
        let first_index = match request.index {
            Some(index) => usize::try_from(index).unwrap_or(total).min(total.saturating_sub(1)),
            None => total - inode.iter_extents_from(request.offset).count(),
        };
        let block_count = request.count.min(MAX_INSPECTED_BLOCKS) as usize;
        let locate_extent = |extent| self.block_manager.locate_extent(view, extent, self.peer);
        let blocks =
            inode.iter_extents().skip(first_index).take(block_count).map(locate_extent).collect();
        Ok(InspectBlocksResponse {
            blocks,
            first: first_index as u64,
            total: total as u64,
            is_open,
        })
    }
}
