//! The flags by which the user vouches for what a search for a value cannot see.

use clap::builder::NonEmptyStringValueParser;

use crate::inventory::Vouched;

#[derive(clap::Args)]
pub struct Vouching {
    /// Do not search this kind or API group: you vouch that it does not hold the value; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    ignore_kind: Vec<String>,
    /// You vouch for this object, if it is deleted or cannot be searched in full; may be repeated
    #[arg(long, value_name = "NAMESPACE/NAME", value_delimiter = ',')]
    ignore_object: Vec<String>,
}

impl Vouching {
    pub fn vouched(&self) -> Vouched {
        Vouched { kinds: self.ignore_kind.clone(), objects: self.ignore_object.clone() }
    }
}
