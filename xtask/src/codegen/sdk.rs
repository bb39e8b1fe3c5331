//! Reads `model/sdk.txt`, whose first lines describe its syntax.

pub mod c;
#[cfg(test)]
mod check;
pub mod rust;

use std::collections::HashMap;

use anyhow::{Context, Result, bail};

use super::functions::{Function, Table, split_signature};

#[derive(Default)]
pub struct Sdk<'a> {
    /// The runtime whose headers define each foreign type.
    pub foreign: HashMap<&'a str, &'a str>,
    pub headers: Vec<Header<'a>>,
}

pub struct Header<'a> {
    pub path: &'a str,
    pub includes: Vec<&'a str>,
    pub items: Vec<Item<'a>>,
}

pub struct Item<'a> {
    pub name: &'a str,
    pub doc: Option<&'a str>,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    /// A line for the C header alone, held in the item's name.
    Verbatim,
    Define(&'a str),
    Typedef(&'a str),
    /// The enumerators' common prefix, and the rest of each name with its value.
    Enum(&'a str, Vec<(&'a str, i32)>),
    Record {
        size: usize,
        group: Group<'a>,
    },
    Callback(Signature<'a>),
    Function {
        signature: Signature<'a>,
        provision: Provision,
    },
    Inline(Signature<'a>, &'a str),
}

/// What the library does about a function.
#[derive(Clone, Copy, PartialEq)]
pub enum Provision {
    Implemented,
    Unimplemented,
    Absent,
}

pub struct Signature<'a> {
    /// Names and C types.
    pub params: Vec<(&'a str, &'a str)>,
    pub returns: &'a str,
}

/// The members of a struct or union.
pub struct Group<'a> {
    pub keyword: &'a str,
    pub members: Vec<Member<'a>>,
}

pub enum Member<'a> {
    Field {
        name: &'a str,
        ty: &'a str,
        offset: usize,
    },
    Bits {
        name: &'a str,
        ty: &'a str,
        first: usize,
        width: usize,
    },
    /// The name is empty if the group is anonymous.
    Nested(&'a str, Group<'a>),
    Arguments(&'a Function),
}

/// A line, and the lines indented under it.
struct Block<'a> {
    number: usize,
    keyword: &'a str,
    rest: &'a str,
    line: &'a str,
    children: Vec<Block<'a>>,
}

impl<'a> Block<'a> {
    fn words_below(&self) -> impl Iterator<Item = &'a str> {
        self.children.iter().flat_map(|child| child.line.split(' '))
    }
}

fn blocks(text: &str) -> Result<Vec<Block<'_>>> {
    let mut top: Vec<Block> = Vec::new();
    for (number, indented) in super::content_lines(text) {
        let line = indented.trim_start();
        let mut siblings = &mut top;
        for _ in 0..(indented.len() - line.len()) / 2 {
            siblings = &mut siblings
                .last_mut()
                .with_context(|| format!("line {number} is indented too far"))?
                .children;
        }
        let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
        siblings.push(Block {
            number,
            keyword,
            rest,
            line,
            children: Vec::new(),
        });
    }
    Ok(top)
}

pub fn parse<'a>(text: &'a str, tables: &'a [Table]) -> Result<Sdk<'a>> {
    let mut sdk = Sdk::default();
    let mut doc = None;
    for block in blocks(text)? {
        if let Some(path) = super::section(block.line) {
            sdk.headers.push(Header {
                path,
                includes: Vec::new(),
                items: Vec::new(),
            });
            continue;
        }
        match (block.keyword, sdk.headers.last_mut()) {
            ("foreign", _) => sdk
                .foreign
                .extend(block.words_below().map(|name| (name, block.rest))),
            ("///", _) => doc = Some(block.rest),
            ("include", Some(header)) => header.includes.push(block.rest),
            (_, Some(header)) => {
                let (name, body) = declaration(&block, tables)
                    .with_context(|| format!("line {}", block.number))?;
                header.items.push(Item {
                    name,
                    doc: doc.take(),
                    body,
                });
            }
            (_, None) => bail!("line {} is outside any header", block.number),
        }
    }
    Ok(sdk)
}

fn declaration<'a>(block: &Block<'a>, tables: &'a [Table]) -> Result<(&'a str, Body<'a>)> {
    let (name, detail) = block.rest.split_once(' ').unwrap_or((block.rest, ""));
    Ok(match block.keyword {
        "c" => (block.rest, Body::Verbatim),
        "define" => (name, Body::Define(detail)),
        "typedef" => (name.trim_end_matches(':'), Body::Typedef(detail)),
        "enum" => (name, Body::Enum(detail, enumerators(block.words_below())?)),
        "operations" => {
            let (prefix, table) = detail
                .split_once(' ')
                .context("expected a prefix and a table")?;
            let names = functions_of(table, tables)?
                .iter()
                .map(|function| function.name.as_str());
            (
                name,
                Body::Enum(
                    prefix,
                    ["NONE"]
                        .into_iter()
                        .chain(names)
                        .chain(["LAST"])
                        .zip(-1..)
                        .collect(),
                ),
            )
        }
        "struct" | "union" => (
            name,
            Body::Record {
                size: detail.parse()?,
                group: group(block, tables)?,
            },
        ),
        keyword => {
            let (name, params, returns) = split_signature(block.rest)?;
            let signature = Signature { params, returns };
            let body = match keyword {
                "callback" => Body::Callback(signature),
                "function" => Body::Function {
                    signature,
                    provision: Provision::Implemented,
                },
                "unimplemented" => Body::Function {
                    signature,
                    provision: Provision::Unimplemented,
                },
                "declared" => Body::Function {
                    signature,
                    provision: Provision::Absent,
                },
                "inline" => Body::Inline(
                    signature,
                    block.children.first().context("expected a body")?.line,
                ),
                _ => bail!("`{keyword}` is not a kind of declaration"),
            };
            (name, body)
        }
    })
}

fn enumerators<'a>(words: impl Iterator<Item = &'a str>) -> Result<Vec<(&'a str, i32)>> {
    let mut value = -1;
    words
        .map(|word| {
            let name;
            (name, value) = match word.split_once('=') {
                Some((name, stated)) => (name, stated.parse()?),
                None => (word, value + 1),
            };
            Ok((name, value))
        })
        .collect()
}

fn group<'a>(block: &Block<'a>, tables: &'a [Table]) -> Result<Group<'a>> {
    let mut members = Vec::new();
    for child in &block.children {
        match child.keyword {
            "struct" | "union" => members.push(Member::Nested(child.rest, group(child, tables)?)),
            "arguments" => {
                for table in child.rest.split(' ') {
                    members.extend(functions_of(table, tables)?.iter().map(Member::Arguments));
                }
            }
            name => {
                let name = name.trim_end_matches(':');
                let (ty, place) = child
                    .rest
                    .split_once(" @")
                    .context("expected `field: C type @offset`")?;
                members.push(match place.split_once("b +") {
                    Some((first, width)) => Member::Bits {
                        name,
                        ty,
                        first: first.parse()?,
                        width: width.parse()?,
                    },
                    None => Member::Field {
                        name,
                        ty,
                        offset: place.parse()?,
                    },
                });
            }
        }
    }
    Ok(Group {
        keyword: block.keyword,
        members,
    })
}

fn functions_of<'a>(name: &str, tables: &'a [Table]) -> Result<&'a [Function]> {
    let table = tables.iter().find(|table| table.name == name);
    Ok(&table
        .with_context(|| format!("there is no table `{name}`"))?
        .functions)
}
