//! What reports call things, and kernel names in their several lengths.

mod communication;
mod labels;

use std::{fmt, thread};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use wavescope_trace::{Direction, Text};

pub use communication::is_communication;
pub use labels::labels;

/// Enough for the deepest templates seen in kernel libraries, which the default is not.
const RECURSION_LIMIT: u32 = 1024;

/// Room for that many levels, in a build without optimisation too.
const STACK_BYTES: usize = 64 << 20;

/// A short mangled name can stand for one of any length. Beyond this it is left mangled.
const MAX_DEMANGLED_BYTES: usize = 1 << 20;

/// What reports call a kernel that has no symbol.
pub const UNKNOWN_KERNEL: &str = "(unknown kernel)";

/// What reports call a function whose definition was lost.
pub const UNKNOWN_FUNCTION: &str = "(unknown function)";

/// What reports call the ranges whose names came after too many others.
pub const OTHER_RANGES: &str = "(other ranges)";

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
    /// Demangles kernel names, on a thread whose stack is deep enough for any.
    pub fn of_kernels<'a>(mangled: impl IntoIterator<Item = &'a Text>) -> Vec<Self> {
        let mangled: Vec<_> = mangled.into_iter().collect();
        let plain = |name: &Text| Self::spelt_out(name.to_string());
        let one = |name: &&Text| Self::demangle(name.as_bytes()).unwrap_or_else(|| plain(name));
        let demangled = thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES);
            let all = thread.spawn_scoped(scope, || mangled.iter().map(one).collect());
            all.ok()?.join().ok()
        });
        demangled.unwrap_or_else(|| mangled.into_iter().map(plain).collect())
    }

    /// A name that has one form.
    pub fn plain(name: String) -> Self {
        Self {
            full: name.clone(),
            qualified: name.clone(),
            short: name,
        }
    }

    /// A name that is not mangled, but may have been: other tools store them demangled.
    fn spelt_out(full: String) -> Self {
        let signature = full.split(" [clone ").next().unwrap_or(&full);
        let mut depth = 0;
        let opens_parameters = |character| {
            depth += i32::from(character == ')') - i32::from(character == '(');
            depth == 0
        };
        match signature.rfind(opens_parameters) {
            Some(end @ 1..) if signature.ends_with(')') && !signature[..end].ends_with(' ') => {
                let qualified = &signature[..end];
                let qualified = qualified.strip_prefix("void ").unwrap_or(qualified);
                Self {
                    short: function_alone(qualified),
                    qualified: qualified.into(),
                    full,
                }
            }
            _ => Self::plain(full),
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
        let parse = |name| Symbol::new_with_options(name, &parsing).ok();
        // With `-fgpu-rdc`, clang puts `.intern.` and a hash after the name of a static kernel.
        let stem = mangled.split(|&byte| byte == b'.').next()?;
        let symbol = parse(mangled).or_else(|| parse(stem))?;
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
pub(crate) fn function_alone(qualified: &str) -> String {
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
        let name = Name::of_kernels([&mangled.into()]).remove(0);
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
        assert_eq!(forms("_ZL4stepv.intern.243649ff9134c54")[2], "step");
    }

    #[test]
    fn deep_templates_are_demangled_and_absurd_ones_left_mangled() {
        let nested = |depth| format!("_Z1kI{}i{}Evv", "1tI".repeat(depth), "E".repeat(depth));
        assert_eq!(forms(&nested(100))[2], "k");
        assert_eq!(forms(&nested(100_000))[2], nested(100_000));
    }

    #[test]
    fn names_that_another_tool_demangled_have_three_forms_too() {
        let full =
            "void at::(anonymous namespace)::k<f(int)::{lambda()#1}>(int (*)(int)) [clone .kd]";
        let qualified = "at::(anonymous namespace)::k<f(int)::{lambda()#1}>";
        assert_eq!(forms(full), [full, qualified, "k"]);
    }

    #[test]
    fn other_names_are_left_alone() {
        for name in [
            "f",
            "i",
            "_Znonsense",
            "Cijk_Ailk<x>",
            "",
            "(unknown kernel)",
            "copy (2D)",
        ] {
            assert_eq!(forms(name), [name; 3]);
        }
    }
}
