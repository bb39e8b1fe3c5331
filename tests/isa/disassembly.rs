//! Reads LLVM's disassembly, and compares each line with what the interpreter understands.

use std::collections::BTreeSet;
use std::path::Path;

use half::f16;
use wavescope_testkit::{Run, stack};
use wavescope_vgpu_isa::listing::{Listing, Operand};

/// One instruction, as `llvm-objdump` prints it.
pub struct Line {
    pub text: String,
    pub words: Vec<u32>,
}

/// The distinct instructions of a code object, less any words that LLVM does not know.
pub fn disassemble(object: &Path) -> Vec<Line> {
    let output = Run::new(stack().llvm("llvm-objdump"))
        .arg("-d")
        .arg(object)
        .succeed();
    let mut seen = BTreeSet::new();
    let parse = |line: &str| {
        let (text, comment) = line.split_once("// ")?;
        let words = comment.split_once(": ")?.1.split(' ');
        let words: Vec<_> = words
            .map_while(|word| u32::from_str_radix(word, 16).ok())
            .collect();
        let text = text.trim().to_string();
        let is_valid = !text.starts_with('.') && !text.contains("/*") && !comment.contains(';');
        (is_valid && seen.insert(words.clone())).then_some(Line { text, words })
    };
    output.stdout.lines().filter_map(parse).collect()
}

/// Instructions whose operands the interpreter has no use for.
const NAME_ONLY: &[&str] = &[
    "s_nop",
    "s_waitcnt",
    "s_sleep",
    "s_trap",
    "s_sendmsg",
    "s_setprio",
    "s_endpgm",
    "s_incperflevel",
    "s_decperflevel",
    "ds_gws_init",
];

/// Cache policies, and the controls that `modifiers.hip` checks by running them.
const UNLISTED: &[&str] = &[
    "glc",
    "slc",
    "scc",
    "sc0",
    "sc1",
    "nt",
    "gds",
    "quad_perm",
    "row_",
    "wave_",
    "bank_mask",
    "hwreg",
    "gpr_idx",
    "offset:swizzle",
];

/// An operand as LLVM prints it: it does not say how wide a constant is.
#[derive(Debug)]
enum Printed {
    Register(Operand),
    Integer(i128),
    Float(f64),
}

impl Printed {
    fn means(&self, operand: Operand) -> bool {
        let Operand::Constant(bits, width) = operand else {
            return matches!(self, Self::Register(register) if *register == operand);
        };
        let same = |value: u64| (value ^ bits) << (64 - width) == 0;
        match (self, width) {
            (Self::Register(_), _) => false,
            // Of a double, only the upper half is printed.
            (&Self::Integer(value), 64) => same(value as u64) || same((value as u64) << 32),
            (&Self::Integer(value), _) => same(value as u64),
            (&Self::Float(value), 16) => same(f16::from_f64(value).to_bits().into()),
            (&Self::Float(value), 32) => same((value as f32).to_bits().into()),
            (&Self::Float(value), _) => same(value.to_bits()),
        }
    }
}

/// A line of assembly language in the terms of a [`Listing`].
#[derive(Debug, Default)]
struct Expected {
    name: String,
    operands: Vec<Printed>,
    modifiers: BTreeSet<String>,
}

impl Line {
    pub fn name(&self) -> &str {
        let name = self.text.split(' ').next().unwrap();
        let mut suffixes = ["_e32", "_e64", "_sdwa", "_dpp"].iter();
        suffixes
            .find_map(|suffix| name.strip_suffix(suffix))
            .unwrap_or(name)
    }

    /// The words to decode from.
    pub fn start(&self) -> [u32; 2] {
        [self.words[0], *self.words.get(1).unwrap_or(&0)]
    }

    /// Says how `listing` differs from this line, if it does.
    pub fn difference(&self, listing: &Listing) -> Option<String> {
        let expected = Expected::parse(self);
        let (explicit, implicit) = listing
            .operands
            .split_at(expected.operands.len().min(listing.operands.len()));
        // Assembly language does not repeat a destination that is also read, or name VCC or EXEC.
        let is_implied = |operand| {
            matches!(operand, &Operand::Scalar(106 | 107 | 126 | 127))
                || explicit.iter().take(2).any(|o| o == operand)
        };
        let same = listing.name == expected.name
            && listing.size == 4 * self.words.len()
            && explicit.len() == expected.operands.len()
            && explicit
                .iter()
                .zip(&expected.operands)
                .all(|(&ours, theirs)| theirs.means(ours))
            && implicit.iter().all(is_implied)
            && BTreeSet::from_iter(listing.modifiers.iter().cloned()) == expected.modifiers;
        (!same).then(|| {
            format!(
                "{} {:08x?}\n   LLVM: {expected:?}\n   ours: {listing:?}",
                self.text, self.words
            )
        })
    }
}

impl Expected {
    fn parse(line: &Line) -> Self {
        let mut expected = Self {
            name: line.name().into(),
            ..Self::default()
        };
        if NAME_ONLY.contains(&line.name()) {
            return expected;
        }
        let mut depth = 0;
        let tokens = line.text.split(|c| {
            depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
            depth == 0 && ", ".contains(c)
        });
        let (mut operands, mut modifiers) = (Vec::new(), Vec::new());
        for token in tokens.skip(1).filter(|token| !token.is_empty()) {
            let is_modifier = ["clamp", "offen", "idxen"].contains(&token)
                || token.split('[').next().unwrap().contains(':');
            match is_modifier {
                _ if token == "off" || UNLISTED.iter().any(|prefix| token.starts_with(prefix)) => {}
                true => modifiers.push(token.split_once(':').unwrap_or((token, ""))),
                false => operands.push(token),
            }
        }
        let name = line.name();
        if name.starts_with("s_cmpk") {
            operands.reverse();
        }
        if name.starts_with("s_load") && !operands[2].starts_with(char::is_alphabetic) {
            modifiers.push(("offset", operands.remove(2)));
        }
        let has_carry = ["_co_", "v_div_scale", "v_mad_u64", "v_mad_i64"]
            .iter()
            .any(|part| name.contains(part));
        let first_source = 1 + usize::from(has_carry);
        for (index, token) in operands.iter().enumerate() {
            expected.operand(token, index.wrapping_sub(first_source));
        }
        for (key, value) in modifiers {
            expected.modifier(key, value, line);
        }
        if name == "v_fma_mixhi_f16" {
            expected
                .modifiers
                .extend(["dst:bits(16,16)".into(), "dst:keep".into()]);
        }
        expected
    }

    fn operand(&mut self, mut token: &str, source: usize) {
        for (open, close, modifier) in [
            ("-", "", "neg"),
            ("neg(", ")", "neg"),
            ("|", "|", "abs"),
            ("sext(", ")", "sext"),
        ] {
            let inner = token
                .strip_prefix(open)
                .and_then(|rest| rest.strip_suffix(close));
            if let Some(inner) =
                inner.filter(|inner| open != "-" || !inner.starts_with(char::is_numeric))
            {
                self.modifiers.insert(format!("src{source}:{modifier}"));
                token = inner;
            }
        }
        if let Some(value) = integer(token) {
            let is_short = self.name.starts_with("s_")
                && self.name.contains('k')
                && self.name.ends_with("_i32");
            self.operands.push(Printed::Integer(if is_short {
                (value as i16).into()
            } else {
                value
            }));
        } else if let Ok(value) = token.parse() {
            self.operands.push(Printed::Float(value));
        } else {
            self.operands
                .extend(registers(token).into_iter().map(Printed::Register));
        }
    }

    fn modifier(&mut self, key: &str, value: &str, line: &Line) {
        let name = line.name();
        let (mixed, packed) = (
            name.contains("_mix"),
            name.starts_with("v_pk_") || name.starts_with("v_dot"),
        );
        let flags = value.trim_matches(['[', ']']).split(',');
        let flagged = |wanted, what: &str| -> Vec<_> {
            let sources = flags
                .clone()
                .enumerate()
                .filter(|(_, flag)| *flag == wanted);
            sources
                .map(|(source, _)| format!("src{source}:{what}"))
                .collect()
        };
        let modifiers = match (key, value) {
            ("op_sel", _) if mixed || packed => flagged("1", "first_is_upper"),
            ("op_sel", _) => {
                let mut all = flagged("1", "bits(16,16)");
                if value.ends_with("1]") {
                    all.pop();
                    all.extend(["dst:bits(16,16)".into(), "dst:keep".into()]);
                }
                all
            }
            ("op_sel_hi", _) if mixed => flagged("1", "half"),
            ("op_sel_hi", _) => flagged("0", "second_is_lower"),
            ("neg_lo", _) => flagged("1", "neg"),
            ("neg_hi", _) => flagged("1", "neg_hi"),
            // The interpreter's integer clamp is another operation, and no modifier.
            ("clamp", _) if !name.contains("_f") => vec![],
            ("clamp" | "offen" | "idxen" | "bound_ctrl", _) => vec![key.into()],
            ("mul", "2") => vec!["scale:1".into()],
            ("mul", "4") => vec!["scale:2".into()],
            ("div", "2") => vec!["scale:-1".into()],
            ("offset", _) if name == "ds_swizzle_b32" => vec![],
            ("offset" | "offset0" | "offset1", _) => {
                let element = if name.ends_with("64") { 8 } else { 4 }
                    * if name.contains("st64") { 64 } else { 1 };
                let bytes = integer(value).unwrap() * if key == "offset" { 1 } else { element };
                Vec::from_iter(
                    (bytes != 0).then(|| format!("{}:{bytes}", key.trim_end_matches('0'))),
                )
            }
            (_, "DWORD" | "UNUSED_PAD") => vec![],
            ("dst_unused", _) if line.text.contains("dst_sel:DWORD") => vec![],
            ("dst_unused", "UNUSED_SEXT") => vec!["dst:sext".into()],
            ("dst_unused", _) if self.modifiers.remove("dst:bits(0,16)") => vec![],
            ("dst_unused", _) => vec!["dst:keep".into()],
            ("dst_sel" | "src0_sel" | "src1_sel", _) => {
                let width = if value.starts_with("BYTE") { 8 } else { 16 };
                let low = integer(&value[5..]).unwrap() * width;
                vec![format!(
                    "{}:bits({low},{width})",
                    key.trim_end_matches("_sel")
                )]
            }
            _ => panic!("{key} in `{}` is unknown", line.text),
        };
        self.modifiers.extend(modifiers);
    }
}

fn integer(text: &str) -> Option<i128> {
    match text.split_once("0x") {
        Some((sign, digits)) => i128::from_str_radix(&format!("{sign}{digits}"), 16).ok(),
        None => text.parse().ok(),
    }
}

fn registers(token: &str) -> Vec<Operand> {
    for (name, first) in [("flat_scratch", 102), ("vcc", 106), ("exec", 126)] {
        let range = match token.strip_prefix(name) {
            Some("") => first..first + 2,
            Some("_lo") => first..first + 1,
            Some("_hi") => first + 1..first + 2,
            _ => continue,
        };
        return range.map(Operand::Scalar).collect();
    }
    let (file, range) = match token {
        "m0" => return vec![Operand::Scalar(124)],
        "src_shared_base" => return [0, 1].map(Operand::Aperture).into(),
        "src_private_base" => return [4, 5].map(Operand::Aperture).into(),
        _ => token.split_at(1),
    };
    let bounds = range.trim_matches(['[', ']']).split(':');
    let bounds: Vec<u16> = bounds
        .map(|n| {
            n.parse()
                .unwrap_or_else(|_| panic!("{token} is no register"))
        })
        .collect();
    let register = |n| match file {
        "s" => Operand::Scalar(n as u8),
        "v" => Operand::Vector(n),
        _ => Operand::Accumulator(n),
    };
    (bounds[0]..=bounds[bounds.len() - 1])
        .map(register)
        .collect()
}
