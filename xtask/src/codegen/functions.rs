//! Reads `model/functions.txt`, whose first lines describe its syntax.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};

pub struct Table {
    pub name: String,
    pub functions: Vec<Function>,
}

pub struct Function {
    pub name: String,
    pub params: Vec<Param>,
    pub returns: Type,
}

pub struct Param {
    pub name: String,
    pub ty: Type,
    /// Within a C struct of all the arguments.
    pub offset: usize,
    pub tracer_offset: Option<u16>,
}

pub struct Type {
    /// The spelling in C.
    pub c: String,
    pub repr: &'static Repr,
}

/// How a value is laid out and passed.
pub struct Repr {
    /// The spelling in the model.
    name: &'static str,
    /// A variant of `wavescope_rocm_api::Kind`.
    pub kind: &'static str,
    /// A Rust type that is passed in the same way. Integers of one size share a type, so that
    /// more functions share a signature, and with it their compiled code.
    pub carrier: &'static str,
    /// A C type of the same layout that needs no runtime's headers.
    pub plain: &'static str,
    pub size: usize,
    align: usize,
}

const fn repr(
    name: &'static str,
    kind: &'static str,
    carrier: &'static str,
    plain: &'static str,
    size: usize,
    align: usize,
) -> Repr {
    Repr {
        name,
        kind,
        carrier,
        plain,
        size,
        align,
    }
}

#[rustfmt::skip]
static REPRS: &[Repr] = &[
    repr("void", "Void", "()", "void", 0, 1),
    repr("bool", "Bool", "u8", "bool", 1, 1),
    repr("u8", "Unsigned", "u8", "uint8_t", 1, 1),
    repr("u16", "Unsigned", "u16", "uint16_t", 2, 2),
    repr("u32", "Unsigned", "u32", "uint32_t", 4, 4),
    repr("u64", "Unsigned", "u64", "uint64_t", 8, 8),
    repr("i32", "Signed", "u32", "int32_t", 4, 4),
    repr("i64", "Signed", "u64", "int64_t", 8, 8),
    repr("f32", "Float", "f32", "float", 4, 4),
    repr("handle", "Handle", "u64", "void *", 8, 8),
    repr("pointer", "Pointer", "u64", "void *", 8, 8),
    repr("string", "Text", "u64", "const char *", 8, 8),
    repr("Dim3", "Words32", "Dim3", "rocprofiler_dim3_t", 12, 4),
    repr("MemLocation", "Words32", "MemLocation", "uint32_t[2]", 8, 4),
    repr("ChannelFormat", "Words32", "ChannelFormat", "uint32_t[5]", 20, 4),
    repr("Extent", "Words64", "Extent", "uint64_t[3]", 24, 8),
    repr("PitchedPtr", "Words64", "PitchedPtr", "uint64_t[4]", 32, 8),
    repr("ControlDirectives", "Bytes", "ControlDirectives", "uint64_t[18]", 144, 8),
    repr("IpcHandle", "Bytes", "IpcHandle", "char[64]", 64, 1),
    repr("UniqueId", "Bytes", "UniqueId", "char[128]", 128, 1),
];

/// C types, each with the name of its representation.
type Types<'a> = HashMap<&'a str, &'a str>;

pub fn parse(text: &str) -> Result<Vec<Table>> {
    let mut types = Types::from([("void", "void"), ("const char *", "string")]);
    let mut tables: Vec<Table> = Vec::new();
    for (number, line) in super::content_lines(text) {
        if let Some(name) = super::section(line) {
            if name != "types" {
                tables.push(Table {
                    name: name.into(),
                    functions: Vec::new(),
                });
            }
        } else if let Some(table) = tables.last_mut() {
            table
                .functions
                .push(function(line, &types).with_context(|| format!("line {number}"))?);
        } else {
            let (c, repr) = line
                .split_once(" = ")
                .with_context(|| format!("line {number}: expected `C type = representation`"))?;
            types.insert(c, repr);
        }
    }
    Ok(tables)
}

/// A function's name, its parameters' names and types, and its return type.
pub type SignatureParts<'a> = (&'a str, Vec<(&'a str, &'a str)>, &'a str);

pub fn split_signature(line: &str) -> Result<SignatureParts<'_>> {
    let (call, returns) = line.split_once(" -> ").unwrap_or((line, "void"));
    let (name, list) = call
        .strip_suffix(')')
        .and_then(|call| call.split_once('('))
        .context("expected `name(parameters)`")?;
    let params = list.split_terminator("; ").map(|param| {
        param
            .split_once(": ")
            .context("expected `parameter: C type`")
    });
    Ok((name, params.collect::<Result<_>>()?, returns))
}

fn function(line: &str, types: &Types) -> Result<Function> {
    let (name, list, returns) = split_signature(line)?;
    let mut params = Vec::new();
    let mut end = 0usize;
    for (name, rest) in list {
        let (c, tracer_offset) = match rest.split_once(" @") {
            Some((c, offset)) => (c, Some(offset.parse()?)),
            None => (rest, None),
        };
        let ty = resolve(c, types)?;
        let offset = end.next_multiple_of(ty.repr.align);
        end = offset + ty.repr.size;
        params.push(Param {
            name: name.into(),
            ty,
            offset,
            tracer_offset,
        });
    }
    Ok(Function {
        name: name.into(),
        params,
        returns: resolve(returns, types)?,
    })
}

fn resolve(c: &str, types: &Types) -> Result<Type> {
    let name = match types.get(c) {
        Some(name) => name,
        None if c.contains('*') => "pointer",
        None => bail!("`{c}` is passed by value, so it needs a line under [types]"),
    };
    let repr = REPRS
        .iter()
        .find(|repr| repr.name == name)
        .with_context(|| format!("`{name}` is not a representation"))?;
    Ok(Type { c: c.into(), repr })
}
