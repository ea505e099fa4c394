//! Declares protobuf messages and RPC methods in a syntax like that of a `.proto` file.

/// Implements `Method` for request types, optionally `in` a protocol other than the connection's.
macro_rules! methods {
    (in $protocol:expr; $($name:literal: $request:ty => $response:ty,)*) => {$(
        impl crate::rpc::Method for $request {
            const NAME: &'static str = $name;
            const PROTOCOL: Option<&'static str> = $protocol;
            type Response = $response;
        }
    )*};
    ($($methods:tt)*) => { methods! { in None; $($methods)* } };
}

/// Expands each `struct` to a public [`prost::Message`] with public fields, and each `enum` to a
/// public [`prost::Enumeration`].
///
/// A field is `LABEL TYPE NAME = TAG [OPTIONS];`. `LABEL` is `required`, `optional` or `repeated`.
/// `TYPE` is a protobuf scalar type, `message<T>` or `enumeration(T)`. The optional `[OPTIONS]` are
/// added to the field's `#[prost]` attribute.
macro_rules! messages {
    ($(#[$attribute:meta])* enum $name:ident $variants:tt) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
        #[repr(i32)]
        pub enum $name $variants
    };
    ($(#[$attribute:meta])* struct $name:ident {$(
        $(#[$field_attribute:meta])*
        $label:ident $kind:ident $(<$nested:ident>)? $(($enumeration:ident))? $field:ident
            = $tag:tt $([$($option:tt)*])?;
    )*}) => {
        $(#[$attribute])*
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {$(
            $(#[$field_attribute])*
            #[prost($kind $(($enumeration))?, $label, tag = $tag $(, $($option)*)?)]
            pub $field: field_type!($label $kind $($nested)?),
        )*}
    };
    ($($(#[$attribute:meta])* $keyword:ident $name:ident $body:tt)*) => {
        $(messages! { $(#[$attribute])* $keyword $name $body })*
    };
}

/// Maps a protobuf label and type to the Rust type that prost requires.
macro_rules! field_type {
    (required $($kind:tt)+) => { field_type!($($kind)+) };
    (optional $($kind:tt)+) => { Option<field_type!($($kind)+)> };
    (repeated $($kind:tt)+) => { Vec<field_type!($($kind)+)> };
    (message $nested:ident) => { $nested };
    (enumeration) => { i32 };
    (bool) => { bool };
    (bytes) => { Vec<u8> };
    (string) => { String };
    (double) => { f64 };
    (fixed64) => { u64 };
    (int32) => { i32 };
    (int64) => { i64 };
    (sint32) => { i32 };
    (sint64) => { i64 };
    (sfixed32) => { i32 };
    (sfixed64) => { i64 };
    (uint32) => { u32 };
    (uint64) => { u64 };
}
