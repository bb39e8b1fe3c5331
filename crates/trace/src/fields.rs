//! How a record becomes a sequence of numbers and texts, and back.
//!
//! The file and the shared-memory channel store that sequence in different ways, so each
//! implements [`Sink`] and [`Source`], and neither lists the fields of any record.
//!
//! The order of a record's fields is part of the file format. A new field goes last, and its
//! all-zero coding must mean "not recorded", because that is what older files give for it.

use crate::{Span, Text, Time};

/// Receives the fields of a record, in order.
pub trait Sink {
    /// A number that has no relation to its neighbours.
    fn number(&mut self, value: u64);

    /// A number that tends to be close to the same field of the record before.
    #[inline]
    fn serial(&mut self, value: u64) {
        self.number(value);
    }

    /// A moment, if it is known.
    fn time(&mut self, time: Option<Time>);

    /// The end of the span that began at `start`.
    #[inline]
    fn end(&mut self, _start: Option<Time>, end: Option<Time>) {
        self.time(end);
    }

    /// Any bytes.
    fn text(&mut self, text: &Text);
}

/// Gives back what a [`Sink`] received. Past the last field it gives zero, `None` or no bytes.
pub trait Source {
    /// See [`Sink::number`].
    fn number(&mut self) -> u64;

    /// See [`Sink::serial`].
    #[inline]
    fn serial(&mut self) -> u64 {
        self.number()
    }

    /// See [`Sink::time`].
    fn time(&mut self) -> Option<Time>;

    /// See [`Sink::end`].
    #[inline]
    fn end(&mut self, _start: Option<Time>) -> Option<Time> {
        self.time()
    }

    /// See [`Sink::text`].
    fn text(&mut self) -> Text;
}

/// A value that can be written to a [`Sink`] and read from a [`Source`].
pub trait Fields: Sized {
    /// Writes the same number of fields, of the same sorts, whatever the value.
    fn write(&self, sink: &mut impl Sink);

    /// Reads a value. Any input gives some value, so that damage cannot cause a panic.
    fn read(source: &mut impl Source) -> Self;
}

/// Codes an optional number so that zero means `None`. `u64::MAX` has no coding of its own.
#[inline]
pub fn from_option(value: Option<u64>) -> u64 {
    value.map_or(0, |value| value.saturating_add(1))
}

/// The inverse of [`from_option`].
#[inline]
pub fn to_option(coded: u64) -> Option<u64> {
    coded.checked_sub(1)
}

/// Folds the sign into the lowest bit, so that numbers near zero are small.
#[inline]
pub(crate) fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

/// The inverse of [`zigzag`].
#[inline]
pub(crate) fn unzigzag(coded: u64) -> i64 {
    (coded >> 1) as i64 ^ -((coded & 1) as i64)
}

/// Implements [`Fields`] for types that are stored as one number.
macro_rules! numbers {
    ($($type:ty: |$value:ident| $encode:expr, |$coded:ident| $decode:expr;)*) => {$(
        impl Fields for $type {
            #[inline]
            fn write(&self, sink: &mut impl Sink) {
                let $value = *self;
                sink.number($encode);
            }

            #[inline]
            fn read(source: &mut impl Source) -> Self {
                let $coded = source.number();
                $decode
            }
        }
    )*};
}

numbers! {
    u64: |value| value, |coded| coded;
    u32: |value| value.into(), |coded| coded as u32;
    bool: |value| value.into(), |coded| coded != 0;
    Option<u64>: |value| from_option(value), |coded| to_option(coded);
    Option<u32>: |value| from_option(value.map(u64::from)), |coded| to_option(coded).map(|n| n as u32);
    Option<i32>: |value| from_option(value.map(|n| zigzag(n.into()))),
        |coded| to_option(coded).map(|n| unzigzag(n) as i32);
}

impl Fields for [u32; 3] {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        self.iter().for_each(|extent| extent.write(sink));
    }

    #[inline]
    fn read(source: &mut impl Source) -> Self {
        [u32::read(source), u32::read(source), u32::read(source)]
    }
}

impl Fields for Text {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        sink.text(self);
    }

    #[inline]
    fn read(source: &mut impl Source) -> Self {
        source.text()
    }
}

impl Fields for Time {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        sink.time(Some(*self));
    }

    #[inline]
    fn read(source: &mut impl Source) -> Self {
        source.time().unwrap_or_default()
    }
}

impl Fields for Option<Time> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        sink.time(*self);
    }

    #[inline]
    fn read(source: &mut impl Source) -> Self {
        source.time()
    }
}

impl Fields for Span {
    #[inline(always)]
    fn write(&self, sink: &mut impl Sink) {
        sink.time(self.start);
        sink.end(self.start, self.end);
    }

    #[inline]
    fn read(source: &mut impl Source) -> Self {
        let start = source.time();
        Self {
            start,
            end: source.end(start),
        }
    }
}

/// Declares structs whose fields are stored in the order of their declaration.
#[macro_export]
macro_rules! records {
    ($($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl $crate::fields::Fields for $name {
            #[inline(always)]
            fn write(&self, sink: &mut impl $crate::fields::Sink) {
                $($crate::fields::Fields::write(&self.$field, sink);)*
            }

            #[inline(always)]
            fn read(source: &mut impl $crate::fields::Source) -> Self {
                Self { $($field: $crate::fields::Fields::read(source),)* }
            }
        }
    )*};
}

/// Declares enums that are stored as a number. The first variant stands for any number that this
/// version does not know.
macro_rules! choices {
    ($($(#[$meta:meta])* pub enum $name:ident {
        $(#[$first_meta:meta])* $first:ident = 0 => $first_word:literal,
        $($(#[$variant_meta:meta])* $variant:ident = $code:literal => $word:literal,)*
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            $(#[$first_meta])*
            #[default]
            $first = 0,
            $($(#[$variant_meta])* $variant = $code,)*
        }

        impl $name {
            /// The word for this value in reports and tables.
            pub const fn as_str(self) -> &'static str {
                match self {
                    Self::$first => $first_word,
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl $crate::fields::Fields for $name {
            #[inline]
            fn write(&self, sink: &mut impl $crate::fields::Sink) {
                sink.number(*self as u64);
            }

            #[inline]
            fn read(source: &mut impl $crate::fields::Source) -> Self {
                match source.number() {
                    $($code => Self::$variant,)*
                    _ => Self::$first,
                }
            }
        }
    )*};
}

pub(crate) use choices;
