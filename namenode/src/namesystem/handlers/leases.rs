//! Handlers for lease renewal and lease recovery, and the lease checks of other handlers.

use ecow::EcoString;
use mini_dfs_protocol::ExceptionClass::RecoveryInProgress;
use mini_dfs_protocol::acl::Access;
use mini_dfs_protocol::messages::*;

use super::RpcHandler;
use crate::context::{RpcResult, validate_identifier};
use crate::lease_manager::RecoverLeaseOp;
use crate::namespace::Edit;
use crate::namesystem::Namesystem;
use crate::table::Slot;

impl RpcHandler<'_> {
    pub fn renew_lease(&mut self, request: RenewLeaseRequest) -> RpcResult<Empty> {
        let holder = validate_identifier("the client name", &request.client_name)?;
        self.namesystem.lease_manager.renew_lease(&holder, self.now);
        Ok(Empty {})
    }

    pub fn recover_lease(&mut self, request: RecoverLeaseRequest) -> RpcResult<BoolResponse> {
        let file = self.as_user().resolve_file(&request.src, Access::NONE)?;
        if !self.namespace.is_open(file) {
            return Ok(BoolResponse { result: true });
        }
        self.as_user().check_access(file, Access::WRITE)?;
        Ok(BoolResponse { result: self.namesystem.recover_file(file, self.now) })
    }

    pub fn is_file_closed(&self, request: IsFileClosedRequest) -> RpcResult<BoolResponse> {
        let file = self.as_user().resolve_file(&request.src, Access::NONE)?;
        Ok(BoolResponse { result: !self.namespace.is_open(file) })
    }

    pub fn check_lease(&mut self, src: &str, id: u64, holder: &str) -> RpcResult<Slot> {
        let Namesystem { lease_manager, namespace, .. } = &mut *self.namesystem;
        lease_manager.check_lease(namespace, src, id, holder, self.now)
    }

    /// Fails while `file` is open. Starts lease recovery if its lease is past the soft limit.
    pub fn ensure_closed(&mut self, file: Slot, operation: RecoverLeaseOp) -> RpcResult<()> {
        let Some(holder) = self.namespace.get_lease_holder(file) else { return Ok(()) };
        self.lease_manager.check_recoverable(holder, operation, self.now)?;
        if self.namesystem.recover_file(file, self.now) {
            return Ok(());
        }
        operation.reject(RecoveryInProgress, "lease recovery is in progress. Try again later.")
    }

    pub fn open_file(&mut self, file: Slot, holder: EcoString) {
        self.namesystem.lease_manager.renew_lease(&holder, self.now);
        self.log_edit(Edit::Open { file: self.namespace[file].id, holder });
    }
}
