//! Hadoop's three text encodings of extended attribute values.

use std::str::FromStr;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use mini_dfs_protocol::{ExceptionClass, RemoteException};

use crate::{Error, Result};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A value encoding. It parses from `text`, `hex` or `base64`, ignoring case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum XAttrEncoding {
    /// Text in double quotes.
    #[default]
    Text,
    /// Hexadecimal with the prefix `0x`.
    Hex,
    /// Base64 with the prefix `0s`.
    Base64,
}

impl XAttrEncoding {
    /// Encodes `value` as text.
    pub fn encode(self, value: &[u8]) -> String {
        match self {
            Self::Text => format!("\"{}\"", String::from_utf8_lossy(value)),
            Self::Hex => format!("0x{}", hex::encode(value)),
            Self::Base64 => format!("0s{}", BASE64.encode(value)),
        }
    }

    /// Decodes `text` from any of the encodings. Text without a prefix or quotes is returned
    /// unchanged.
    pub fn decode(text: &str) -> Result<Vec<u8>> {
        let decoded = match text.split_at_checked(2) {
            Some(("0x" | "0X", digits)) => hex::decode(digits).map_err(|cause| cause.to_string()),
            Some(("0s" | "0S", digits)) => BASE64.decode(digits).map_err(|cause| cause.to_string()),
            _ => {
                let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                Ok(quoted.unwrap_or(text).into())
            }
        };
        decoded.map_err(|cause| {
            let message = format!("cannot decode the value {text}: {cause}");
            Error::Remote(RemoteException::new(ExceptionClass::Io, message))
        })
    }
}

impl FromStr for XAttrEncoding {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match &*name.to_ascii_lowercase() {
            "text" => Ok(Self::Text),
            "hex" => Ok(Self::Hex),
            "base64" => Ok(Self::Base64),
            _ => Err(format!("expected text, hex or base64, but found `{name:.200}'")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_encoding_round_trips() {
        for (name, text) in [("text", "\"hi\""), ("HEX", "0x6869"), ("base64", "0saGk=")] {
            assert_eq!(name.parse::<XAttrEncoding>().unwrap().encode(b"hi"), text);
            assert_eq!(XAttrEncoding::decode(text).unwrap(), b"hi");
        }
        for plain in ["", "\"", "0", "aé"] {
            assert_eq!(XAttrEncoding::decode(plain).unwrap(), plain.as_bytes());
        }
        let error = XAttrEncoding::decode("0x6").unwrap_err();
        assert_eq!(error.remote_class(), Some(ExceptionClass::Io));
    }
}
