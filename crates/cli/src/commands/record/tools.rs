//! The option that runs tools inside the program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use object::{Object, ObjectSymbol};

use crate::error::Remedy;
use crate::launch::Launch;

/// The export that marks each sort of tool, and the variable that lists those.
const SORTS: [(&std::ffi::CStr, &str); 2] = [
    (wavescope_tool::abi::ENTRY, wavescope_tool::abi::VARIABLE),
    (c"rocprofiler_configure", "ROCP_TOOL_LIBRARIES"),
];

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Also run this tool inside the program; may be repeated
    ///
    /// A tool is a shared library, written with the crate wavescope-tool or for rocprofiler-sdk.
    #[arg(long = "tool", value_name = "LIBRARY")]
    tools: Vec<PathBuf>,
}

impl Args {
    /// Lists each tool after any that the environment already has.
    pub fn inject(&self, launch: &mut Launch) -> Result<()> {
        for tool in &self.tools {
            let context = || format!("cannot use the tool {}", tool.display());
            let variable = variable_for(tool).with_context(context)?;
            let earlier = launch.variable(variable).filter(|list| !list.is_empty());
            let earlier = earlier.iter().flat_map(env::split_paths);
            let list: OsString = env::join_paths(earlier.chain([std::path::absolute(tool)?]))
                .with_context(context)
                .remedy("move it to a path that has no colon")?;
            launch.env(variable, list);
        }
        Ok(())
    }
}

fn variable_for(tool: &Path) -> Result<&'static str> {
    let bytes = fs::read(tool).remedy("give the path of its shared library")?;
    let library = object::File::parse(&*bytes).ok();
    let exports = |name: &[u8]| {
        let mut symbols = library.iter().flat_map(|file| file.dynamic_symbols());
        symbols.any(|symbol| symbol.is_definition() && symbol.name_bytes() == Ok(name))
    };
    let sort = SORTS.into_iter().find(|(name, _)| exports(name.to_bytes()));
    (sort.map(|(_, variable)| variable))
        .ok_or_else(|| anyhow!("it is not a shared library that exports a tool"))
        .remedy(
            "build a cdylib that uses `wavescope_tool::export!`, or define `rocprofiler_configure`",
        )
}
