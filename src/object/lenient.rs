//! Readers of fields that take what the API server takes.

use std::num::NonZeroU32;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use smol_str::SmolStr;

/// Reads `null` like an absent field, as the API server does.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(d: D) -> Result<T, D::Error> {
    Ok(Option::<T>::deserialize(d)?.unwrap_or_default())
}

/// A time that is out of range is still a time.
pub(super) fn unix_seconds<'de, D: Deserializer<'de>>(d: D) -> Result<Option<NonZeroU32>, D::Error> {
    let seconds = |text: SmolStr| NonZeroU32::new(text.parse::<Timestamp>().ok()?.as_second().try_into().ok()?);
    Ok(Option::<SmolStr>::deserialize(d)?.map(|text| seconds(text).unwrap_or(NonZeroU32::MAX)))
}
