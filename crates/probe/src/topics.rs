//! The kinds of activity that can be asked for.

use std::fmt;
use std::ops::BitOr;
use std::str::FromStr;

/// A set of kinds of activity. Its text form is that of `--trace`: names and commas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Topics(pub(crate) u32);

impl Topics {
    /// The environment variable that tells a traced process what to record.
    pub const VARIABLE: &str = "WAVESCOPE_TRACE";

    /// The environment variable that, if set, has a traced process record only between the
    /// program's requests to start and to stop collecting.
    pub const PAUSED_VARIABLE: &str = "WAVESCOPE_START_PAUSED";

    /// Nothing.
    pub const NONE: Self = Self(0);
    /// Kernels.
    pub const KERNEL: Self = Self(1);
    /// Copies and fills.
    pub const COPY: Self = Self(1 << 1);
    /// Allocations and frees.
    pub const MEMORY: Self = Self(1 << 2);
    /// Ranges and marks.
    pub const MARKER: Self = Self(1 << 3);
    /// The program's calls that launch, copy, allocate or wait.
    pub const API: Self = Self(1 << 4);
    /// Every HIP call.
    pub const HIP: Self = Self(1 << 5);
    /// Every HSA call, HIP's own included.
    pub const HSA: Self = Self(1 << 6);
    /// Every RCCL call.
    pub const RCCL: Self = Self(1 << 7);
    /// Every CUDA runtime and driver call.
    pub const CUDA: Self = Self(1 << 8);
    /// Everything.
    pub const ALL: Self = Self((1 << 9) - 1);
    /// What is recorded unless something else is asked for.
    pub const DEFAULT: Self = Self::KERNEL
        .with(Self::COPY)
        .with(Self::MEMORY)
        .with(Self::MARKER)
        .with(Self::API);

    const NAMES: [(&str, Self); 9] = [
        ("kernel", Self::KERNEL),
        ("copy", Self::COPY),
        ("memory", Self::MEMORY),
        ("marker", Self::MARKER),
        ("api", Self::API),
        ("hip", Self::HIP),
        ("hsa", Self::HSA),
        ("rccl", Self::RCCL),
        ("cuda", Self::CUDA),
    ];

    /// The union.
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether the sets have anything in common.
    #[inline]
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Topics {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.with(other)
    }
}

impl fmt::Display for Topics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Self::NAMES
            .iter()
            .filter(|(_, topic)| self.intersects(*topic));
        f.write_str(&names.map(|(name, _)| *name).collect::<Vec<_>>().join(","))
    }
}

/// A word that names no topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownTopic(String);

impl fmt::Display for UnknownTopic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} cannot be traced; choose from {},all",
            self.0,
            Topics::ALL
        )
    }
}

impl std::error::Error for UnknownTopic {}

impl FromStr for Topics {
    type Err = UnknownTopic;

    /// Takes the names in any letter case, singular or plural, between commas or spaces.
    fn from_str(list: &str) -> Result<Self, UnknownTopic> {
        let mut topics = Self::NONE;
        for word in list.split([',', ' ', '\t']).filter(|word| !word.is_empty()) {
            let lower = word.to_ascii_lowercase();
            let singular = if lower == "copies" {
                "copy"
            } else {
                lower.strip_suffix('s').unwrap_or(&lower)
            };
            let mut names = Self::NAMES.into_iter().chain([("all", Self::ALL)]);
            let found = names.find(|(name, _)| *name == singular);
            topics = topics | found.ok_or_else(|| UnknownTopic(word.to_owned()))?.1;
        }
        if topics == Self::NONE {
            Err(UnknownTopic(list.to_owned()))
        } else {
            Ok(topics)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_type_them() {
        assert_eq!(
            "Kernels, copies,HSA,".parse(),
            Ok(Topics::KERNEL | Topics::COPY | Topics::HSA)
        );
        assert_eq!("all".parse(), Ok(Topics::ALL));
        assert_eq!(Topics::DEFAULT.to_string(), "kernel,copy,memory,marker,api");
        assert_eq!(
            "kernel,gpu".parse::<Topics>(),
            Err(UnknownTopic("gpu".into()))
        );
        assert_eq!("".parse::<Topics>(), Err(UnknownTopic(String::new())));
    }
}
