//! The server side of RPC without I/O: decodes request frames, and encodes response frames.

use std::io;

use bytes::Bytes;
use prost::Message;

use super::frame::{FrameBuilder, take_message, take_part};
use super::{CONTEXT_CALL_ID, MAGIC, VERSION};
use crate::messages::{
    ConnectionContext, MethodHeader, RpcErrorCode, RpcRequestHeader, RpcResponseHeader, RpcStatus,
    Sasl, SaslState,
};
use crate::{ExceptionClass, RemoteException, invalid_data};

/// The number of bytes that a client sends before its first frame.
pub const PREAMBLE_BYTES: usize = 7;
/// The maximum length of a client id, which every response echoes. Hadoop's ids have 16 bytes.
const MAX_CLIENT_ID_BYTES: usize = 64;
const PING_CALL_ID: i32 = -4;
const SASL_CALL_ID: i32 = -33;

/// Checks that `preamble` is that of Hadoop RPC version 9.
pub fn check_preamble(preamble: &[u8; PREAMBLE_BYTES]) -> io::Result<()> {
    if !preamble.starts_with(MAGIC) {
        return Err(invalid_data(format!("invalid preamble {preamble:02x?}, expected Hadoop RPC")));
    }
    match preamble[MAGIC.len()] {
        VERSION => Ok(()),
        version => {
            Err(invalid_data(format!("RPC version {version} is not supported, expected {VERSION}")))
        }
    }
}

/// A frame from a client.
#[derive(Debug)]
pub enum Request {
    /// The connection's user and protocol. It has no response.
    Context(ConnectionContext),
    /// A keep-alive. It has no response.
    Ping,
    /// A SASL negotiation. Respond with [`ResponseEncoder::encode_sasl_fallback`].
    Sasl(ResponseEncoder),
    /// A method call.
    Call(Call),
}

/// A call whose body is still encoded.
#[derive(Debug)]
pub struct Call {
    /// Encodes the response.
    pub response_encoder: ResponseEncoder,
    /// The protocol that the method belongs to.
    pub protocol: String,
    /// The method's name.
    pub method: String,
    /// The request message.
    pub body: Bytes,
}

impl Request {
    /// Decodes a `frame` from [`read_frame`](super::read_frame).
    pub fn decode(mut frame: Bytes) -> io::Result<Self> {
        let RpcRequestHeader { call_id, client_id, retry_count, .. } = take_message(&mut frame)?;
        if client_id.len() > MAX_CLIENT_ID_BYTES {
            let cause =
                format!("client id length {} exceeds {MAX_CLIENT_ID_BYTES}", client_id.len());
            return Err(invalid_data(cause));
        }
        let response_encoder = ResponseEncoder { call_id, client_id, retry_count };
        Ok(match call_id {
            CONTEXT_CALL_ID => Self::Context(take_message(&mut frame)?),
            PING_CALL_ID => Self::Ping,
            SASL_CALL_ID => Self::Sasl(response_encoder),
            ..0 => return Err(invalid_data(format!("unknown RPC call id {call_id}"))),
            0.. => {
                let MethodHeader { method_name, protocol, .. } = take_message(&mut frame)?;
                let body = take_part(&mut frame)?;
                Self::Call(Call { response_encoder, protocol, method: method_name, body })
            }
        })
    }
}

/// Identifies a call, and encodes its response frame.
#[derive(Clone, Debug)]
pub struct ResponseEncoder {
    /// The call id, which a retry of the call reuses.
    pub call_id: i32,
    /// The client's unique id.
    pub client_id: Vec<u8>,
    retry_count: Option<i32>,
}

impl ResponseEncoder {
    /// Encodes a successful `response`.
    pub fn encode_success(&self, response: &impl Message) -> Vec<u8> {
        FrameBuilder::new(&self.build_header(RpcStatus::Success)).append_message(response).finish()
    }

    /// Encodes a successful response whose `body` is already serialized.
    pub fn encode_raw_success(&self, body: &[u8]) -> Vec<u8> {
        FrameBuilder::new(&self.build_header(RpcStatus::Success)).append_part(body).finish()
    }

    /// Encodes an error response that leaves the connection usable.
    pub fn encode_error(&self, exception: &RemoteException) -> Vec<u8> {
        let detail = match exception.get_class() {
            Some(ExceptionClass::RpcNoSuchMethod) => RpcErrorCode::NoSuchMethod,
            Some(ExceptionClass::RpcNoSuchProtocol) => RpcErrorCode::NoSuchProtocol,
            Some(ExceptionClass::RpcServer) => RpcErrorCode::RpcServer,
            _ => RpcErrorCode::Application,
        };
        let header = RpcResponseHeader {
            exception_class_name: Some(exception.class_name.clone()),
            error_message: Some(exception.message.clone()),
            error_detail: Some(detail.into()),
            ..self.build_header(RpcStatus::Error)
        };
        FrameBuilder::new(&header).finish()
    }

    /// Encodes a fatal error, which fails all of the client's calls. The server then closes the
    /// connection.
    pub fn encode_fatal_error(cause: &str) -> Vec<u8> {
        let no_call = Self { call_id: -1, client_id: Vec::new(), retry_count: None };
        let header = RpcResponseHeader {
            exception_class_name: Some(ExceptionClass::RpcServer.name().to_owned()),
            error_message: Some(cause.to_owned()),
            error_detail: Some(RpcErrorCode::FatalUnknown.into()),
            ..no_call.build_header(RpcStatus::Fatal)
        };
        FrameBuilder::new(&header).finish()
    }

    /// Encodes the SASL response that makes the client fall back to simple authentication.
    pub fn encode_sasl_fallback(&self) -> Vec<u8> {
        self.encode_success(&Sasl { state: SaslState::Success.into() })
    }

    fn build_header(&self, status: RpcStatus) -> RpcResponseHeader {
        RpcResponseHeader {
            call_id: self.call_id.cast_unsigned(),
            status: status.into(),
            server_ipc_version: Some(VERSION.into()),
            client_id: Some(self.client_id.clone()),
            retry_count: self.retry_count,
            ..Default::default()
        }
    }
}
