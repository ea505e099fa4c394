//! An RPC connection that costs one write and one read for each call.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use mini_dfs_config::user::get_login_name;
use mini_dfs_protocol::Message;
use mini_dfs_protocol::messages::{
    CLIENT_PROTOCOL, ConnectionContext, MethodHeader, RpcRequestHeader, RpcResponseHeader,
    RpcStatus, UserInformation,
};
use mini_dfs_protocol::rpc::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

const PREAMBLE: &[u8] = b"hrpc\x09\x00\x00";
const CONTEXT_CALL_ID: i32 = -3;
const READ_BYTES: usize = 16 << 10;

pub struct Connection {
    pub input: FrameReader,
    pub output: OwnedWriteHalf,
    header: RpcRequestHeader,
    method: MethodHeader,
    send_buffer: Vec<u8>,
}

pub struct FrameReader {
    stream: BufReader<OwnedReadHalf>,
    frame: Vec<u8>,
}

impl Connection {
    pub async fn for_client(namenode: SocketAddr) -> Result<Self> {
        Self::open(namenode, CLIENT_PROTOCOL).await
    }

    pub async fn open(namenode: SocketAddr, protocol: &str) -> Result<Self> {
        let mut connection = Self::new(TcpStream::connect(namenode).await?)?;
        let user = UserInformation { effective_user: Some(get_login_name()), real_user: None };
        let context = ConnectionContext { user_info: Some(user), protocol: Some(protocol.into()) };
        connection.send_buffer.extend(PREAMBLE);
        push_frame(&mut connection.send_buffer, |frame| {
            push_message(frame, &connection.header);
            push_message(frame, &context);
        });
        connection.header.call_id = 0;
        connection.method.protocol = protocol.to_owned();
        Ok(connection)
    }

    pub fn new(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        let (input, output) = stream.into_split();
        Ok(Self {
            input: FrameReader {
                stream: BufReader::with_capacity(READ_BYTES, input),
                frame: Vec::new(),
            },
            output,
            header: RpcRequestHeader {
                rpc_kind: Some(2),
                rpc_op: Some(0),
                call_id: CONTEXT_CALL_ID,
                // As with Java's client, this id makes the server use its retry cache.
                client_id: rand::random::<[u8; 16]>().into(),
                retry_count: Some(0),
            },
            method: MethodHeader { protocol_version: 1, ..MethodHeader::default() },
            send_buffer: Vec::new(),
        })
    }

    /// Sends calls without a client id, as our client does, which bypasses the retry cache.
    pub fn without_client_id(mut self) -> Self {
        self.header.client_id.clear();
        self
    }

    pub async fn call<M: Method>(&mut self, request: &M) -> Result<M::Response> {
        Ok(M::Response::decode_length_delimited(self.call_undecoded(request).await?)?)
    }

    /// Returns the encoded, length-prefixed response.
    pub async fn call_undecoded<M: Method>(&mut self, request: &M) -> Result<&[u8]> {
        self.queue_request(request);
        self.output.write_all(&self.send_buffer).await?;
        self.send_buffer.clear();
        self.input.read_response().await
    }

    /// Pipelines `requests`. Only our namenode keeps the responses in order.
    pub async fn call_all<M: Method>(
        &mut self,
        requests: impl Iterator<Item = M>,
    ) -> Result<Vec<M::Response>> {
        let count = requests.map(|request| self.queue_request(&request)).count();
        let send = async { Ok(self.output.write_all(&self.send_buffer).await?) };
        let receive = async {
            let mut responses = Vec::with_capacity(count);
            for _ in 0..count {
                responses
                    .push(M::Response::decode_length_delimited(self.input.read_response().await?)?);
            }
            anyhow::Ok(responses)
        };
        let ((), responses) = tokio::try_join!(send, receive)?;
        self.send_buffer.clear();
        Ok(responses)
    }

    fn queue_request<M: Method>(&mut self, request: &M) {
        self.header.call_id += 1;
        M::NAME.clone_into(&mut self.method.method_name);
        push_frame(&mut self.send_buffer, |frame| {
            push_message(frame, &self.header);
            push_message(frame, &self.method);
            push_message(frame, request);
        });
    }
}

impl FrameReader {
    pub async fn read_frame(&mut self) -> Result<&[u8]> {
        self.frame.resize(self.stream.read_u32().await? as usize, 0);
        self.stream.read_exact(&mut self.frame).await?;
        Ok(&self.frame)
    }

    async fn read_response(&mut self) -> Result<&[u8]> {
        let mut frame = self.read_frame().await?;
        let header = RpcResponseHeader::decode_length_delimited(&mut frame)?;
        ensure!(header.status() == RpcStatus::Success, "{}", header.error_message());
        Ok(frame)
    }
}

pub fn push_frame(bytes: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    bytes.extend([0; 4]);
    let start = bytes.len();
    fill(bytes);
    let length = (bytes.len() - start) as u32;
    bytes[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

fn push_message(frame: &mut Vec<u8>, message: &impl Message) {
    message.encode_length_delimited(frame).expect("encoding into a Vec cannot fail");
}
