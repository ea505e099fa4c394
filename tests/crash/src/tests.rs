//! Regression tests for bugs that the simulation found with rare seeds.

use std::sync::Arc;

use mini_dfs_disk::Disk;
use mini_dfs_disk::fake::FakeDisk;
use mini_dfs_namenode::Config;
use mini_dfs_protocol::cluster::{
    BlockReportRequest, HeartbeatRequest, HeartbeatResponse, RegisterRequest, Replica,
};
use mini_dfs_protocol::messages::{
    AddBlockRequest, CREATE_FLAG_CREATE, CompleteRequest, CreateRequest, SetReplicationRequest,
};
use mini_dfs_protocol::rpc::Method;

use crate::cluster::decode_response;
use crate::fault_injector::FaultInjector;
use crate::namenode::{Call, Namenode};

/// Each datanode's name, which is also its UUID, and its rack.
const DATANODES: [(&str, &str); 3] = [("dn0", "/rack0"), ("dn1", "/rack0"), ("dn2", "/rack1")];

/// A namenode without faults.
struct Fixture {
    namenode: Namenode,
    injector: FaultInjector,
}

impl Fixture {
    fn new() -> Self {
        let (disk, mut injector): (Arc<dyn Disk>, _) =
            (Arc::new(FakeDisk::new(0)), FaultInjector::new(0));
        let namenode = Namenode::start(&disk, &Config::default(), &mut injector).unwrap();
        let mut fixture = Self { namenode, injector };
        for (name, rack) in DATANODES {
            let (uuid, ip_addr, name) = (name.into(), name.into(), name.to_owned());
            let request =
                RegisterRequest { uuid, ip_addr, rack: rack.into(), ..Default::default() };
            fixture.call(None, &RegisterRequest { name: name.clone(), ..request });
            let report = BlockReportRequest { ends_full_report: true, ..Default::default() };
            fixture.send_report(&name, report);
        }
        fixture
    }

    fn call<M: Method>(&mut self, call_id: Option<i32>, request: &M) -> M::Response {
        let result = self.namenode.handle_call(&Call::new(call_id, request), &mut self.injector);
        decode_response(&result.unwrap().unwrap())
    }

    fn send_report(&mut self, uuid: &str, report: BlockReportRequest) {
        self.call(None, &BlockReportRequest { uuid: uuid.into(), ..report });
    }

    fn send_heartbeat(&mut self, uuid: &str) -> HeartbeatResponse {
        self.call(None, &HeartbeatRequest { uuid: uuid.into(), ..Default::default() })
    }

    /// Writes a file of one block, with a replica on each datanode.
    fn write_file(&mut self, path: &str) -> Replica {
        let (src, client_name) = (path.to_owned(), "writer".to_owned());
        let request = CreateRequest {
            src: src.clone(),
            client_name: client_name.clone(),
            create_flag: CREATE_FLAG_CREATE,
            replication: 3,
            block_size: 4096,
            ..Default::default()
        };
        self.call(Some(1), &request);
        let request = AddBlockRequest { src, client_name, ..Default::default() };
        let mut block = self.call(Some(2), &request).block.block;
        block.num_bytes = Some(1);
        let (block_id, generation_stamp) = (block.block_id, block.generation_stamp);
        let replica = Replica { block_id, generation_stamp, length: 1 };
        for (name, _) in DATANODES {
            let report = BlockReportRequest { stored: vec![replica], ..Default::default() };
            self.send_report(name, report);
        }
        let AddBlockRequest { src, client_name, .. } = request;
        let request = CompleteRequest { src, client_name, last: Some(block), file_id: None };
        assert!(self.call(Some(3), &request).result);
        replica
    }
}

/// One report both invalidates the replica on `dn2` and makes `dn2` the only target for a copy. A
/// copy that is sent immediately would be deleted on arrival.
#[test]
fn copy_waits_until_target_has_deleted_its_replica() {
    let mut fixture = Fixture::new();
    let replica = fixture.write_file("/file");
    fixture.call(Some(4), &SetReplicationRequest { src: "/file".into(), replication: 2 });
    assert_eq!(fixture.send_heartbeat("dn0").verify, [replica.block_id]);
    let corrupt_report = BlockReportRequest { corrupt: vec![replica], ..Default::default() };
    fixture.send_report("dn2", corrupt_report);
    let verified_report = BlockReportRequest { verified: vec![replica], ..Default::default() };
    fixture.send_report("dn0", verified_report);

    let mut commands = Vec::new();
    for _ in 0..60 {
        for (name, _) in DATANODES {
            let HeartbeatResponse { copy, delete, .. } = fixture.send_heartbeat(name);
            commands.extend(copy.into_iter().map(|command| ("copy", command.target.uuid)));
            commands.extend(delete.iter().map(|_| ("delete", name.to_owned())));
        }
        fixture.namenode.now.uptime_ms += 1000;
        fixture.namenode.run_tick();
    }
    assert_eq!(commands, [("delete", "dn2".to_owned()), ("copy", "dn2".to_owned())]);
}
