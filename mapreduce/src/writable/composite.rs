//! Composite keys and values: tuples, `Reverse`, and user-defined serde types.

use std::borrow::Cow;
use std::cmp::Reverse;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::java;
use super::traits::{Comparison, Key, Writable};

/// The escape byte after a zero data byte. The component terminator, two zeros, sorts before it.
const ESCAPE: u8 = 1;

/// Appends `component`, escaped and terminated, so that later bytes do not affect its sort order.
fn push_component(component: &impl Writable, output: &mut Vec<u8>) {
    for &byte in component.encode(&mut Vec::new()) {
        output.push(byte);
        if byte == 0 {
            output.push(ESCAPE);
        }
    }
    output.extend([0, 0]);
}

fn read_component<W: Writable<Owned = W>>(bytes: &mut impl Iterator<Item = u8>) -> W {
    let mut component = Vec::new();
    while let Some(byte) = bytes.next()
        && (byte != 0 || bytes.next() == Some(ESCAPE))
    {
        component.push(byte);
    }
    W::decode(&component).into_owned()
}

/// A tuple sorts lexicographically and prints as tab-separated components.
macro_rules! impl_tuple {
    ($($component:ident $index:tt),+) => {
        impl<$($component: Writable<Owned = $component> + Clone),+> Writable for ($($component,)+) {
            fn encode<'a>(&'a self, buffer: &'a mut Vec<u8>) -> &'a [u8] {
                $(push_component(&self.$index, buffer);)+
                buffer
            }

            fn decode(bytes: &[u8]) -> Cow<'_, Self> {
                let mut bytes = bytes.iter().copied();
                Cow::Owned(($(read_component::<$component>(&mut bytes),)+))
            }

            fn print(&self, output: &mut Vec<u8>) {
                $(
                    self.$index.print(output);
                    output.push(b'\t');
                )+
                output.pop();
            }
        }

        impl<$($component: Key<Owned = $component> + Clone),+> Key for ($($component,)+) {
            const ORDER: Option<Comparison> = match $($component::ORDER.is_none())&&+ {
                true => None,
                false => panic!("a tuple key cannot contain Serde; use Serde<(A, B)>"),
            };
        }
    };
}

impl_tuple!(A 0, B 1);
impl_tuple!(A 0, B 1, C 2);
impl_tuple!(A 0, B 1, C 2, D 3);

impl<W: Writable<Owned = W> + Clone> Writable for Reverse<W> {
    fn encode<'a>(&'a self, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        push_component(&self.0, buffer);
        buffer.iter_mut().for_each(|byte| *byte = !*byte);
        buffer
    }

    fn decode(bytes: &[u8]) -> Cow<'_, Self> {
        Cow::Owned(Self(read_component(&mut bytes.iter().map(|byte| !byte))))
    }

    fn print(&self, output: &mut Vec<u8>) {
        self.0.print(output);
    }
}

impl<K: Key<Owned = K> + Clone> Key for Reverse<K> {
    const ORDER: Option<Comparison> = match K::ORDER {
        None => None,
        Some(_) => panic!("Reverse<Serde<T>> is not a valid key; use Serde<Reverse<T>>"),
    };

    fn hash_code(&self) -> i32 {
        self.0.hash_code()
    }
}

/// Wraps a serde type as a value, or as a key if it is `Ord`. Prints as JSON.
///
/// Each comparison decodes both keys, so a tuple sorts several times faster. Equal keys must
/// serialize to equal bytes, which rules out `HashMap`. The encoding is postcard, which cannot
/// deserialize `#[serde(flatten)]`, `untagged` or `skip_serializing_if`: these fail the task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Serde<T>(pub T);

impl<T: Serialize + DeserializeOwned + Clone + 'static> Writable for Serde<T> {
    fn encode<'a>(&'a self, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        postcard::to_extend(&self.0, buffer).expect("postcard cannot serialize the Serde value");
        buffer
    }

    fn decode(bytes: &[u8]) -> Cow<'_, Self> {
        let value = postcard::from_bytes(bytes);
        Cow::Owned(Self(value.expect("postcard cannot deserialize the Serde value")))
    }

    fn print(&self, output: &mut Vec<u8>) {
        serde_json::to_writer(output, &self.0).expect("cannot format the Serde value as JSON");
    }

    fn load(serialized: &[u8]) -> Option<Cow<'_, Self>> {
        Some(Cow::Owned(Self(postcard::from_bytes(java::parse_bytes_writable(serialized)?).ok()?)))
    }
}

impl<T: Serialize + DeserializeOwned + Clone + Ord + 'static> Key for Serde<T> {
    const ORDER: Option<Comparison> = Some(|a, b| Self::decode(a).cmp(&Self::decode(b)));
}
