//! The headers of RPC requests and responses.

messages! {
    /// The first message of every client frame.
    struct RpcRequestHeader {
        /// The RPC serialization: 2 means protocol buffers.
        optional int32 rpc_kind = 1;
        optional int32 rpc_op = 2;
        /// The call id. A negative id marks a frame that is not a call.
        required sint32 call_id = 3;
        required bytes client_id = 4;
        optional sint32 retry_count = 5;
    }

    /// Follows the request header in a call, and names the method.
    struct MethodHeader {
        required string method_name = 1;
        required string protocol = 2;
        required uint64 protocol_version = 3;
    }

    /// Sent once on a connection, before the first call.
    struct ConnectionContext {
        optional message<UserInformation> user_info = 2;
        optional string protocol = 3;
    }

    /// The user that the client claims to be.
    struct UserInformation {
        optional string effective_user = 1;
        optional string real_user = 2;
    }

    /// The first message of every server frame.
    struct RpcResponseHeader {
        required uint32 call_id = 1;
        required enumeration(RpcStatus) status = 2;
        optional uint32 server_ipc_version = 3;
        optional string exception_class_name = 4;
        optional string error_message = 5;
        optional enumeration(RpcErrorCode) error_detail = 6;
        optional bytes client_id = 7;
        optional sint32 retry_count = 8;
    }

    /// A SASL negotiation message.
    struct Sasl {
        required enumeration(SaslState) state = 2;
    }

    /// The status of a call. `Fatal` also closes the connection.
    enum RpcStatus {
        Success = 0,
        Error = 1,
        Fatal = 2,
    }

    /// The layer that rejected a call.
    enum RpcErrorCode {
        Application = 1,
        NoSuchMethod = 2,
        NoSuchProtocol = 3,
        RpcServer = 4,
        FatalUnknown = 10,
    }

    /// The state of a SASL negotiation.
    enum SaslState {
        Success = 0,
        Negotiate = 1,
    }
}
