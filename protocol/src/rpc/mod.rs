//! Hadoop RPC, version 9.
//!
//! A client sends a seven-byte preamble. Both sides then send frames: a four-byte big-endian length
//! and that many bytes of varint-delimited messages. The first frame identifies the user. Each
//! later one is a call, whose response is a frame with the same call id.

mod frame;
mod request;

pub use frame::{
    FrameBuffer, FrameBuilder, MAX_REQUEST_BYTES, read_frame, take_message, take_part,
};
pub use request::{Call, PREAMBLE_BYTES, Request, ResponseEncoder, check_preamble};

/// The RPC version in the connection preamble.
pub const VERSION: u8 = 9;
/// The first four bytes of a connection.
pub const MAGIC: &[u8; 4] = b"hrpc";
/// The call id of the connection context frame.
pub const CONTEXT_CALL_ID: i32 = -3;

/// A request message, with its method name and response type.
pub trait Method: prost::Message + Default {
    /// The method's name on the wire.
    const NAME: &'static str;
    /// The protocol that declares the method, if it is not the connection's protocol.
    const PROTOCOL: Option<&'static str> = None;
    /// The response message.
    type Response: prost::Message + Default;
}
