//! Fuzzes the HTTP port of an empty cluster. Each input line is a method, a request target and an
//! optional header. Redirects are not followed.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use mini_dfs_client::Client;
use mini_dfs_config::Settings;
use mini_dfs_datanode::Datanode;
use mini_dfs_namenode::Namenode;
use mini_dfs_net::{Endpoint, PeerPolicy};
use mini_dfs_web::{Timeouts, WebServer};
use tempfile::TempDir;

use crate::edit_log::create_empty_disk;
use crate::{Parser, datanode};

pub const REQUESTS: Parser = Parser { run: run_input, seeds: create_seeds };

/// The number of inputs that reuse one cluster, because starting it costs far more than a request.
const INPUTS_PER_CLUSTER: usize = 500;

struct Cluster {
    client: Client,
    address: SocketAddr,
    input_count: usize,
    _servers: (WebServer, Datanode, Namenode, TempDir),
}

fn start_cluster() -> Cluster {
    let (disk, socket_directory) = (create_empty_disk(), TempDir::new().unwrap());
    let endpoint = Endpoint::new_unix_namenode(socket_directory.path());
    let (config, listeners) = (Default::default(), vec![endpoint.bind().unwrap()]);
    let namenode = Namenode::start(disk.clone(), Path::new("/nn"), config, listeners).unwrap();
    let listeners = vec![Endpoint::new_unix_datanode(socket_directory.path(), 1).bind().unwrap()];
    let datanode =
        Datanode::start(disk, datanode::create_config(endpoint.clone()), listeners).unwrap();
    datanode.wait_until_registered().unwrap();

    let client = Client::connect(&endpoint, &Settings::default()).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let config = mini_dfs_web::Config {
        timeouts: Timeouts {
            idle_timeout: Duration::from_secs(3600),
            stall_timeout: Duration::from_secs(3600),
        },
        settings: Settings::default(),
        peer_policy: PeerPolicy::Owner,
        host_policy: Default::default(),
        static_user: client.user().into(),
    };
    let web = WebServer::start(&client, listener, config).unwrap();
    Cluster {
        client,
        address,
        input_count: 0,
        _servers: (web, datanode, namenode, socket_directory),
    }
}

fn run_input(input: &[u8]) {
    static CLUSTER: Mutex<Option<Cluster>> = Mutex::new(None);
    let mut cluster = CLUSTER.lock().unwrap();
    cluster.take_if(|cluster| cluster.input_count == INPUTS_PER_CLUSTER);
    let Cluster { client, address, input_count, .. } = cluster.get_or_insert_with(start_cluster);
    *input_count += 1;
    send_requests(*address, input);
    // The cleanup also verifies that the namenode still responds.
    for entry in client.list_status("/").unwrap() {
        client.delete(&entry.path, true).unwrap();
    }
}

fn send_requests(address: SocketAddr, input: &[u8]) {
    for line in input.split(|&byte| byte == b'\n').take(8) {
        let mut fields = line.splitn(3, |&byte| byte == b' ');
        let [method, target, header] = [(); 3].map(|()| fields.next().unwrap_or_default());
        let common_headers = b" HTTP/1.1\r\nConnection: close\r\nContent-Length: 5\r\n";
        let host = b"Host: localhost\r\n\r\nbytes";
        let header = [header, if header.is_empty() { b"" } else { b"\r\n" }].concat();
        let mut stream = TcpStream::connect(address).unwrap();
        let _ = stream.write_all(&[method, b" ", target, common_headers, &header, host].concat());
        // With a header such as `Transfer-Encoding`, the server may wait for more data.
        if !header.is_empty() {
            let _ = stream.shutdown(std::net::Shutdown::Write);
        }
        let _ = io::copy(&mut stream, &mut io::sink());
    }
}

fn create_seeds() -> Vec<Vec<u8>> {
    let scenarios = [
        "GET /d/f?op=OPEN&offset=1&length=2
         GET /d/f?op=OPEN&data=true&offset=1&length=2
         GET /d/f?op=GETFILECHECKSUM&data=true
         GET /d/f?op=GETFILEBLOCKLOCATIONS&offset=0&length=9
         GET /d/f?op=GET_BLOCK_LOCATIONS",
        "POST /d/f?op=APPEND&data=true
         PUT /d/g?op=CREATE&data=true&blocksize=512&replication=1&permission=600&createflag=CREATE
         POST /d/f?op=CONCAT&sources=/d/g
         POST /d/f?op=TRUNCATE&newlength=3",
        "PUT /d?op=MODIFYACLENTRIES&aclspec=user:u:rwx,default:group:g:r--
         GET /d?op=GETACLSTATUS
         PUT /d?op=REMOVEACLENTRIES&aclspec=user:u:
         GET /d?op=CHECKACCESS&fsaction=r-x&user.name=u
         PUT /d?op=SETACL&aclspec=user::rwx,group::r--,other::---",
        "PUT /d?op=SETXATTR&xattr.name=user.a&xattr.value=0x01&flag=CREATE
         GET /d?op=GETXATTRS&xattr.name=user.a&encoding=base64
         GET /d?op=LISTXATTRS
         PUT /d?op=REMOVEXATTR&xattr.name=user.a",
        "PUT /%C3%A9?op=MKDIRS&permission=1777
         PUT /d/f?op=RENAME&destination=/g&renameoptions=OVERWRITE
         PUT /g?op=SETTIMES&modificationtime=1&accesstime=-1
         PUT /g?op=SETOWNER&owner=u&group=g
         PUT /g?op=SETREPLICATION&replication=2
         DELETE /d?op=DELETE&recursive=true",
        "GET /?op=LISTSTATUS_BATCH&startafter=a Origin: http://localhost
         GET /d?op=LISTSTATUS&doas=u Host: [::1]:80
         GET /?op=GETCONTENTSUMMARY
         GET /?op=GETTRASHROOTS&allusers=true
         PUT /h?op=CREATE&noredirect=true",
    ];
    let build_seed = |scenario: &str| {
        let lines = ["PUT /d/f?op=CREATE&data=true"].into_iter().chain(scenario.lines());
        let lines: Vec<_> =
            lines.map(|line| line.trim().replacen(" /", " /webhdfs/v1/", 1)).collect();
        lines.join("\n").into_bytes()
    };
    let console_requests = "PUT /webhdfs/v1/d/f?op=CREATE&data=true\nGET /jmx?qry=Hadoop:*\nGET /\n\
        GET /files/d?after=a\nGET /files/d/f?offset=1\nGET /jobs/job_1_0001\nGET /metrics";
    scenarios.map(build_seed).into_iter().chain([console_requests.into()]).collect()
}
