//! What was checked and found right: a code for programs, and a sentence for people.

/// The stronger ones come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ground {
    CopierLetGo,
    VersionAgrees,
    ContentAgrees,
    OperatorSynced,
    OperatorRefreshed,
    MadeFromManifest,
    OwnerExists,
    SourceExists,
    SourcePermits,
    NamesTheKey,
}

impl Ground {
    pub fn code(self) -> &'static str {
        match self {
            Self::CopierLetGo => "CopierLetGo",
            Self::VersionAgrees => "VersionAgrees",
            Self::ContentAgrees => "ContentAgrees",
            Self::OperatorSynced | Self::OperatorRefreshed => "OperatorSynced",
            Self::MadeFromManifest => "MadeFromManifest",
            Self::OwnerExists => "OwnerExists",
            Self::SourceExists => "SourceExists",
            Self::SourcePermits => "SourcePermits",
            Self::NamesTheKey => "NamesTheKey",
        }
    }

    pub fn message(self) -> &'static str {
        match self {
            Self::CopierLetGo => "the copier has taken its data out; what is left is someone else's",
            Self::VersionAgrees => "the source is at the resourceVersion that was copied",
            Self::ContentAgrees => "its content is the source's",
            Self::OperatorSynced => "its operator reports that it has synced the present spec",
            Self::OperatorRefreshed => "its operator has read the source since that was last written",
            Self::MadeFromManifest => "it was made from a manifest, so no object in the cluster can be ahead of it",
            Self::OwnerExists => "its owner exists; we have no way to compare their content",
            Self::SourceExists => "its source exists; we have no way to compare their content",
            Self::SourcePermits => "the source permits a copy in this namespace",
            Self::NamesTheKey => "its spec names the key, or searches for it; we never call a store",
        }
    }

    /// Whether it shows that the object does not hold an older value of its source.
    pub fn rules_out_an_old_value(self) -> bool {
        match self {
            Self::CopierLetGo
            | Self::VersionAgrees
            | Self::ContentAgrees
            | Self::OperatorSynced
            | Self::OperatorRefreshed
            | Self::MadeFromManifest => true,
            Self::OwnerExists | Self::SourceExists | Self::SourcePermits | Self::NamesTheKey => false,
        }
    }
}
