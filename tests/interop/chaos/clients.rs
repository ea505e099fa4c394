//! The Java client and ours, behind one trait.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use anyhow::{Context, ensure};
use mini_dfs::client::{Client, CreateOptions, FileWriter};

use crate::cluster::NAMENODE_URI;

/// The client settings. Small blocks and packets let faults occur in every step of a write, and a
/// short timeout lets a writer drop a datanode during a partition.
pub const SETTINGS: [(&str, &str); 4] = [
    ("dfs.blocksize", "65536"),
    ("dfs.client-write-packet-size", "16384"),
    ("dfs.client.socket-timeout", "500"),
    // Avoids RPC timeouts: a timed-out call could take effect after the invariant check.
    ("ipc.client.rpc-timeout.ms", "3600000"),
];

const JAVA_SETTINGS: [(&str, &str); 5] = [
    ("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", "20"),
    ("dfs.client.block.write.replace-datanode-on-failure.best-effort", "true"),
    ("dfs.client.retry.policy.spec", "100,1000"),
    ("ipc.client.connect.retry.interval", "100"),
    ("ipc.client.connect.max.retries", "100"),
];

/// An operation of a client, which has at most one file open.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    Create(&'a str),
    Append(&'a str),
    Write(&'a [u8]),
    Hsync,
    Close,
    Abandon,
    Mkdirs(&'a str),
    Rename(&'a str, &'a str),
    Delete(&'a str),
    Truncate(&'a str, usize),
}

pub trait TestClient: Send {
    /// Performs `request`. `Ok` means that it was acknowledged.
    fn execute(&mut self, request: Request<'_>) -> anyhow::Result<()>;
}

pub struct NativeClient {
    client: Client,
    file: Option<FileWriter>,
}

impl NativeClient {
    pub fn new(client: Client) -> Self {
        Self { client, file: None }
    }
}

impl TestClient for NativeClient {
    fn execute(&mut self, request: Request<'_>) -> anyhow::Result<()> {
        let Self { client, file } = self;
        match request {
            Request::Create(path) => *file = Some(client.create(path, &CreateOptions::default())?),
            Request::Append(path) => *file = Some(client.append(path)?),
            Request::Write(bytes) => file.as_mut().unwrap().write_all(bytes)?,
            Request::Hsync => file.as_mut().unwrap().hsync()?,
            Request::Close => file.take().unwrap().close()?,
            Request::Abandon => *file = None,
            Request::Mkdirs(path) => client.mkdirs(path)?,
            Request::Rename(from, to) => client.rename(from, to, false)?,
            Request::Delete(path) => assert!(client.delete(path, false)?),
            Request::Truncate(path, length) => drop(client.truncate(path, length as u64)?),
        }
        Ok(())
    }
}

/// A connection to Hands.java.
pub struct JavaClient(BufReader<TcpStream>);

impl JavaClient {
    /// With `should_retry`, Hadoop's client retries a call that a killed namenode did not respond
    /// to.
    pub fn connect(port: u16, should_retry: bool) -> anyhow::Result<Self> {
        let mut java_client = Self(BufReader::new(TcpStream::connect(("127.0.0.1", port))?));
        for (key, value) in SETTINGS.into_iter().chain(JAVA_SETTINGS) {
            java_client.send_command(&format!("set {key} {value}"), &[])?;
        }
        java_client
            .send_command(&format!("set dfs.client.retry.policy.enabled {should_retry}"), &[])?;
        java_client
            .send_command(&format!("connect {NAMENODE_URI}"), &[])
            .context("Hadoop's client")?;
        Ok(java_client)
    }

    fn send_command(&mut self, command: &str, bytes: &[u8]) -> anyhow::Result<()> {
        let add_length_prefix =
            |field: &[u8]| [&(field.len() as u32).to_be_bytes(), field].concat();
        self.0
            .get_mut()
            .write_all(&[command.as_bytes(), bytes].map(add_length_prefix).concat())
            .unwrap();
        let response =
            (&mut self.0).lines().next().expect("EOF from the Java client: see java.log").unwrap();
        ensure!(response.is_empty(), response);
        Ok(())
    }
}

impl TestClient for JavaClient {
    fn execute(&mut self, request: Request<'_>) -> anyhow::Result<()> {
        let bytes = if let Request::Write(bytes) = request { bytes } else { &[] };
        self.send_command(&request.to_command_line(), bytes)
    }
}

impl Request<'_> {
    pub fn to_command_line(self) -> String {
        match self {
            Self::Create(path) => format!("create {path}"),
            Self::Append(path) => format!("append {path}"),
            Self::Write(bytes) => format!("write {}", bytes.len()),
            Self::Hsync => "hsync".into(),
            Self::Close => "close".into(),
            Self::Abandon => "abandon".into(),
            Self::Mkdirs(path) => format!("mkdirs {path}"),
            Self::Rename(from, to) => format!("rename {from} {to}"),
            Self::Delete(path) => format!("delete {path}"),
            Self::Truncate(path, length) => format!("truncate {path} {length}"),
        }
    }
}
