//! What reports call things, and kernel names in their several lengths.

mod labels;

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use wavescope_trace::{Direction, Text};

pub use labels::labels;

/// Enough for the deepest templates seen in kernel libraries, which the default is not.
const RECURSION_LIMIT: u32 = 1024;

/// A short mangled name can stand for one of any length. Beyond this it is left mangled.
const MAX_DEMANGLED_BYTES: usize = 1 << 20;

/// What reports call a kernel that has no symbol.
pub const UNKNOWN_KERNEL: &str = "(unknown kernel)";

/// What reports call a function whose definition was lost.
pub const UNKNOWN_FUNCTION: &str = "(unknown function)";

/// What reports call a fill.
pub const FILL: &str = "fill";

/// What reports call a copy.
pub fn of_copy(direction: Direction) -> &'static str {
    match direction {
        Direction::HostToDevice => "host to device",
        Direction::DeviceToHost => "device to host",
        Direction::DeviceToDevice => "device to device",
        Direction::HostToHost => "host to host",
        Direction::Unknown => "unknown direction",
    }
}

/// The forms of one name. For a name that is not mangled C++, they are all the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// Demangled in full: `void blas::scale<float>(float*, int)`.
    pub full: String,
    /// Without return type and parameters: `blas::scale<float>`.
    pub qualified: String,
    /// The function alone: `scale`.
    pub short: String,
}

impl Name {
    /// Demangles a kernel's name.
    pub fn of_kernel(mangled: &Text) -> Self {
        Self::demangle(mangled.as_bytes()).unwrap_or_else(|| Self::plain(mangled.to_string()))
    }

    /// A name that has one form.
    pub fn plain(name: String) -> Self {
        Self {
            full: name.clone(),
            qualified: name.clone(),
            short: name,
        }
    }

    /// With parameters, and without the return type, which for a kernel is always `void`.
    fn signature(&self) -> &str {
        let is_plain = self.full == self.qualified;
        self.full
            .strip_prefix("void ")
            .filter(|_| !is_plain)
            .unwrap_or(&self.full)
    }

    /// One of its forms with `a::b<c::d>` cut down to `b<d>`, unless it is not C++.
    fn without_scopes(&self, form: &str) -> String {
        if self.full == self.short {
            return form.into();
        }
        let form = form.replace("(anonymous namespace)::", "");
        let parts = form.split_inclusive("::").map(|part| {
            let scope = part.strip_suffix("::").unwrap_or(part);
            let before = scope.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
            let ends_in_scope = scope.len() < part.len() && before.len() < scope.len();
            if ends_in_scope { before } else { part }
        });
        parts.collect::<String>().replace(" >", ">")
    }

    fn demangle(mangled: &[u8]) -> Option<Self> {
        // The demangler would take a kernel called `f` for the type `float`.
        if !mangled.starts_with(b"_Z") {
            return None;
        }
        let parsing = ParseOptions::default().recursion_limit(RECURSION_LIMIT);
        let symbol = Symbol::new_with_options(mangled, &parsing).ok()?;
        let print = |options: DemangleOptions| {
            let mut text = Bounded(String::new());
            let options = options.recursion_limit(RECURSION_LIMIT);
            symbol.structured_demangle(&mut text, &options).ok()?;
            Some(text.0)
        };
        let options = DemangleOptions::new().hide_expression_literal_types();
        let qualified = print(options.no_params().no_return_type())?;
        Some(Self {
            full: print(DemangleOptions::new())?,
            short: function_alone(&qualified),
            qualified,
        })
    }
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_DEMANGLED_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

/// The last component of a qualified name, without template arguments.
fn function_alone(qualified: &str) -> String {
    let mut depth = 0_usize;
    let mut outside = String::new();
    for character in qualified.chars() {
        match character {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 => outside.push(character),
            _ => {}
        }
    }
    let last = outside
        .rsplit("::")
        .map(str::trim)
        .find(|part| !part.is_empty());
    last.unwrap_or(qualified).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forms(mangled: &str) -> [String; 3] {
        let name = Name::of_kernel(&mangled.into());
        [name.full, name.qualified, name.short]
    }

    #[test]
    fn cpp_names_have_three_forms() {
        assert_eq!(
            forms("_ZN4blas5scaleIfLj4EEEvPT_i"),
            [
                "void blas::scale<float, (unsigned int)4>(float*, int)",
                "blas::scale<float, 4>",
                "scale"
            ]
        );
        assert_eq!(forms("_ZN12_GLOBAL__N_14stepEv")[2], "step");
    }

    #[test]
    fn other_names_are_left_alone() {
        for name in ["f", "i", "_Znonsense", "Cijk_Ailk<x>", ""] {
            assert_eq!(forms(name), [name; 3]);
        }
    }
}
