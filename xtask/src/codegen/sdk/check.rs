//! Holds the C headers to the sizes, offsets and values that the model states.

use std::path::Path;
use std::process::Command;

use super::c::{FOLDER, member_name};
use super::{Body, Group, Member, Sdk};
use crate::codegen::{functions, read, root};

/// A program that includes every header, and fails unless each fact holds.
fn program(sdk: &Sdk) -> String {
    let mut facts = Vec::new();
    for item in sdk.headers.iter().flat_map(|header| &header.items) {
        match &item.body {
            Body::Enum(prefix, values) => {
                facts.push(format!("EQUAL(sizeof({}), 4)", item.name));
                facts.extend(
                    values
                        .iter()
                        .map(|(name, value)| format!("EQUAL({prefix}{name}, {value})")),
                );
            }
            Body::Record { size, group } => {
                facts.push(format!("EQUAL(sizeof({}), {size})", item.name));
                members(item.name, "", group, &mut facts);
            }
            _ => {}
        }
    }
    let includes: String = sdk
        .headers
        .iter()
        .map(|header| format!("#include <{}>\n", header.path))
        .collect();
    format!(
        "{includes}#include <assert.h>
#include <string.h>
#define EQUAL(value, expected) static_assert((value) == (expected), #value);
#define BITS(type, field, first, width) {{ \\
    type value; unsigned char bytes[sizeof value]; \\
    memset(&value, 0, sizeof value); value.field--; memcpy(bytes, &value, sizeof value); \\
    for (int bit = 0; bit < 8 * (int)sizeof value; bit++) \\
        assert((bytes[bit / 8] >> bit % 8 & 1) == (bit >= first && bit < first + width)); }}
int main(void) {{\n{}\n}}\n",
        facts.join("\n")
    )
}

fn members(owner: &str, path: &str, group: &Group, facts: &mut Vec<String>) {
    for member in &group.members {
        match member {
            Member::Field { name, offset, .. } => {
                facts.push(format!("EQUAL(offsetof({owner}, {path}{name}), {offset})"))
            }
            Member::Bits {
                name, first, width, ..
            } => facts.push(format!("BITS({owner}, {path}{name}, {first}, {width})")),
            Member::Nested("", inner) => members(owner, path, inner, facts),
            Member::Nested(name, inner) => members(owner, &format!("{path}{name}."), inner, facts),
            Member::Arguments(function) => {
                for param in &function.params {
                    let field = format!("{}.{}", member_name(function), param.name);
                    facts.push(format!(
                        "EQUAL(offsetof({owner}, {field}), {})",
                        param.offset
                    ));
                    facts.push(format!(
                        "EQUAL(sizeof((({owner} *)0)->{field}), {})",
                        param.ty.repr.size
                    ));
                }
            }
        }
    }
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn compiler(include: &Path) -> Command {
    let mut command = Command::new("cc");
    command
        .args(["-std=c11", "-Wall", "-Wextra", "-Werror", "-I"])
        .arg(include);
    command
}

#[test]
fn headers_have_the_layout_of_the_model() {
    let tables = functions::parse(&read("model/functions.txt").unwrap()).unwrap();
    let text = read("model/sdk.txt").unwrap();
    let sdk = super::parse(&text, &tables).unwrap();
    let include = root().join(FOLDER);
    let folder = tempfile::tempdir().unwrap();
    let [source, binary] = ["layout.c", "layout"].map(|name| folder.path().join(name));
    std::fs::write(&source, program(&sdk)).unwrap();
    // With whichever runtime headers this machine has, and with none.
    for flags in [&[][..], &["-DROCPROFILER_NO_RUNTIME_HEADERS"]] {
        succeed(
            compiler(&include)
                .args(flags)
                .arg(&source)
                .arg("-o")
                .arg(&binary),
        );
        succeed(&mut Command::new(&binary));
    }
    let mut each_alone = compiler(&include);
    each_alone.args(["-DROCPROFILER_NO_RUNTIME_HEADERS", "-fsyntax-only"]);
    for header in &sdk.headers {
        let user = folder
            .path()
            .join(header.path.replace('/', "-"))
            .with_extension("c");
        std::fs::write(&user, format!("#include <{}>\n", header.path)).unwrap();
        each_alone.arg(user);
    }
    succeed(&mut each_alone);
}
