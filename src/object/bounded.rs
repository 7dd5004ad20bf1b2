//! Lists with a ceiling. Three bytes of JSON can decode to a hundred, so a body limit alone does
//! not bound memory. Each ceiling is above what the API server can store.

use std::{fmt, marker::PhantomData};

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};
use smol_str::SmolStr;

use super::{Owner, names::MAX_OBJECT_BYTES};

pub trait Item {
    /// The fewest bytes that a valid item takes in protobuf, which is the API server's densest encoding.
    const LEAST_BYTES: usize;
}

impl Item for SmolStr {
    const LEAST_BYTES: usize = 3;
}

impl Item for Owner {
    const LEAST_BYTES: usize = 2 + 4 * SmolStr::LEAST_BYTES;
}

/// Reads `null` as an empty list.
pub fn list<'de, D: Deserializer<'de>, T: Item + Deserialize<'de>>(d: D) -> Result<Box<[T]>, D::Error> {
    d.deserialize_any(ListVisitor(PhantomData))
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Item + Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Box<[T]>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Box::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        let most = MAX_OBJECT_BYTES / T::LEAST_BYTES;
        while let Some(item) = seq.next_element()? {
            if items.len() == most {
                return Err(A::Error::custom(format_args!("more than {most} items")));
            }
            items.push(item);
        }
        Ok(items.into())
    }
}
