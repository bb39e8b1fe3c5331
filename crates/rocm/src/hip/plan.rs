//! What each HIP function does, and which of its arguments say so.
//!
//! This follows from HIP's naming, so a function that is added to the model needs no line here
//! unless it breaks the pattern.

use std::sync::LazyLock;

use wavescope_probe::wants;
use wavescope_rocm_api::{ApiFunction, FUNCTIONS, Param, Table};
use wavescope_trace::Role;

use crate::functions::GPU_WORK;

type Arg = &'static Param;

/// Where a call's stream is.
#[derive(Clone, Copy, Debug)]
pub enum StreamSource {
    /// The function takes none, and uses the default one.
    Default,
    Argument(Arg),
    /// At this offset in the struct that the argument points at.
    Field(Arg, u64),
    /// At this offset in each of the structs of a list, whose length is the second argument.
    List(Arg, Arg, u64),
    /// In the preceding `hipConfigureCall`.
    Configured,
}

/// One end of a copy.
#[derive(Clone, Copy, Debug)]
pub enum End {
    Pointer(Arg),
    /// An array or a symbol: somewhere on the device.
    Opaque,
}

/// A number of bytes: the product of some arguments and a unit.
#[derive(Clone, Debug)]
pub struct Size {
    /// Each with the number of its words that are factors.
    pub factors: Vec<(Arg, usize)>,
    pub unit: u64,
}

#[derive(Clone, Debug)]
pub enum Action {
    Launch,
    LaunchGraph(Arg),
    Configure,
    /// With no `source`, a fill.
    Transfer {
        source: Option<End>,
        destination: End,
        size: Size,
    },
    /// A copy that a `hipMemcpy3DParms` describes.
    Copy3D(Arg),
    /// One copy or fill, or many, that only the work itself describes.
    Pieces {
        is_one: bool,
    },
    /// The address is stored through `out`, and so is the `pitch`, a factor of the size.
    Allocate {
        out: Arg,
        size: Size,
        pitch: Option<(Arg, u64)>,
        is_managed: bool,
    },
    /// An allocation that only HSA's call describes.
    AllocateOpaque,
    Free(Arg),
    Register(Arg, Arg),
    Unregister(Arg),
    DestroyStream,
    DestroyGraph(Arg),
    Wait,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub action: Action,
    pub stream: StreamSource,
    /// Whether the default stream means the calling thread's own.
    pub is_per_thread: bool,
    /// Whether the call may wait for the device.
    pub may_wait: bool,
}

static PLANS: LazyLock<Vec<Option<Plan>>> = LazyLock::new(|| FUNCTIONS.iter().map(plan).collect());

#[inline]
pub fn of(function: &ApiFunction) -> Option<&'static Plan> {
    PLANS[usize::from(function.index)].as_ref()
}

#[inline]
pub fn needs_args(function: &ApiFunction) -> bool {
    of(function).is_some()
}

/// Whether the function has to be hooked even if nobody wants its calls.
pub fn is_followed(function: &ApiFunction) -> bool {
    of(function).is_some_and(|plan| match plan.action {
        // These keep track of things that outlast a change of topics.
        Action::Register(..)
        | Action::Unregister(_)
        | Action::DestroyStream
        | Action::DestroyGraph(_) => true,
        _ => wants(GPU_WORK),
    })
}

pub fn role(name: &str) -> Role {
    let name = name.trim_end_matches("_spt");
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let starts = |words: &[&str]| words.iter().any(|word| name.starts_with(word));
    if name == "hipGraphLaunch" || has(&["Launch"]) && has(&["Kernel", "ByPtr"]) && !has(&["Graph"])
    {
        Role::Launch
    } else if starts(&["hipMemcpy", "hipMemset", "hipDrvMemcpy", "hipMemPrefetch"]) {
        Role::Copy
    } else if name.ends_with("Synchronize") {
        Role::Wait
    } else if starts(&[
        "hipMalloc",
        "hipExtMalloc",
        "hipMemAlloc",
        "hipFree",
        "hipMemCreate",
        "hipMemRelease",
    ]) || has(&[
        "HostMalloc",
        "HostAlloc",
        "HostFree",
        "HostRegister",
        "HostUnregister",
    ]) || has(&["Array"]) && has(&["Create", "Destroy"])
    {
        Role::Allocate
    } else {
        Role::Other
    }
}

fn plan(function: &ApiFunction) -> Option<Plan> {
    if function.table != Table::HipRuntime {
        return None;
    }
    let name = function.name.trim_end_matches("_spt");
    let role = role(name);
    let action = match (name, function.params) {
        ("hipGraphLaunch", [graph, ..]) => Action::LaunchGraph(graph),
        ("hipGraphExecDestroy", [graph]) => Action::DestroyGraph(graph),
        ("hipStreamDestroy", _) => Action::DestroyStream,
        ("hipConfigureCall", _) => Action::Configure,
        ("hipHostRegister", [address, bytes, ..]) => Action::Register(address, bytes),
        ("hipHostUnregister", [address]) => Action::Unregister(address),
        _ => match role {
            Role::Launch => Action::Launch,
            Role::Copy => transfer(name, function),
            Role::Allocate => allocation(name, function),
            Role::Wait => Action::Wait,
            Role::Other => return None,
        },
    };
    let is_async = role == Role::Launch || name.contains("Async") || name == "hipConfigureCall";
    Some(Plan {
        action,
        stream: stream(name, function),
        is_per_thread: name != function.name,
        may_wait: !is_async,
    })
}

fn stream(name: &str, function: &ApiFunction) -> StreamSource {
    let typed = |c_type: &str| {
        function
            .params
            .iter()
            .find(|param| param.c_type.contains(c_type))
    };
    let list = |c_type, offset| {
        Some(StreamSource::List(
            typed(c_type)?,
            function.param("numDevices")?,
            offset,
        ))
    };
    let config = || typed("hipLaunchConfig_t").or_else(|| typed("HIP_LAUNCH_CONFIG"));
    (typed("hipStream_t").map(StreamSource::Argument))
        .or_else(|| Some(StreamSource::Field(config()?, 32)))
        .or_else(|| list("hipLaunchParams", 48))
        .or_else(|| list("hipFunctionLaunchParams", 40))
        .unwrap_or(if name == "hipLaunchByPtr" {
            StreamSource::Configured
        } else {
            StreamSource::Default
        })
}

fn first_of(function: &ApiFunction, names: &[&str]) -> Option<Arg> {
    names.iter().find_map(|name| function.param(name))
}

fn size(function: &ApiFunction, unit: u64) -> Option<Size> {
    let area = || {
        Some(vec![
            (first_of(function, &["width", "widthInBytes"])?, 1),
            (function.param("height")?, 1),
        ])
    };
    let length = first_of(function, &["sizeBytes", "size", "count", "ByteCount"])
        .map(|length| vec![(length, 1)]);
    let factors = length
        .or_else(area)
        .or_else(|| Some(vec![(function.param("extent")?, 3)]))?;
    Some(Size { factors, unit })
}

fn transfer(name: &str, function: &ApiFunction) -> Action {
    let end = |names: &[&str]| {
        let param = first_of(function, names)?;
        Some(
            if param.c_type.contains("hipArray") || param.name == "symbol" {
                End::Opaque
            } else {
                End::Pointer(param)
            },
        )
    };
    let described = || {
        let unit = [("D16", 2), ("D32", 4)]
            .into_iter()
            .find(|(word, _)| name.contains(word))
            .map_or(1, |(_, unit)| unit);
        let source = end(&["src", "srcHost", "srcDevice", "srcArray", "symbol"]);
        let destination = end(&[
            "dst",
            "dest",
            "dstHost",
            "dstDevice",
            "dstArray",
            "pitchedDevPtr",
            "symbol",
        ])?;
        (source.is_some() != name.starts_with("hipMemset")).then_some(())?;
        Some(Action::Transfer {
            source,
            destination,
            size: size(function, unit)?,
        })
    };
    match function.params {
        [params, ..] if params.c_type.contains("hipMemcpy3DParms") => Action::Copy3D(params),
        _ if name.contains("Batch") || name.contains("Prefetch") => {
            Action::Pieces { is_one: false }
        }
        _ => described().unwrap_or(Action::Pieces { is_one: true }),
    }
}

fn allocation(name: &str, function: &ApiFunction) -> Action {
    let [first, ..] = function.params else {
        return Action::AllocateOpaque;
    };
    if ["Free", "Release", "Destroy"]
        .iter()
        .any(|word| name.contains(word))
    {
        return Action::Free(first);
    }
    let pitch = match function.param("pitch") {
        Some(pitch) => Some((pitch, 0)),
        None => function.param("pitchedDevPtr").map(|pitched| (pitched, 8)),
    };
    match size(function, 1).filter(|_| !name.contains("Array") && name != "hipMemCreate") {
        Some(size) => Action::Allocate {
            out: first,
            size,
            pitch,
            is_managed: name.contains("Managed"),
        },
        None => Action::AllocateOpaque,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(wanted: impl Fn(&Action) -> bool) -> String {
        let planned = FUNCTIONS
            .iter()
            .filter(|function| of(function).is_some_and(|plan| wanted(&plan.action)));
        let names = planned
            .map(|function| function.name)
            .filter(|name| !name.ends_with("_spt"));
        names.collect::<Vec<_>>().join(" ")
    }

    /// A function that is added to the model and misread shows up here.
    #[test]
    fn only_these_functions_escape_description() {
        assert_eq!(
            names(|action| matches!(action, Action::Pieces { .. })),
            "hipDrvMemcpy2DUnaligned hipDrvMemcpy3D hipDrvMemcpy3DAsync hipMemPrefetchAsync hipMemcpyParam2D \
             hipMemcpyParam2DAsync hipMemcpyBatchAsync hipMemcpy3DBatchAsync hipMemcpy3DPeer \
             hipMemcpy3DPeerAsync hipMemPrefetchAsync_v2"
        );
        assert_eq!(
            names(|action| matches!(action, Action::AllocateOpaque)),
            "hipArray3DCreate hipArrayCreate hipMalloc3DArray hipMallocArray hipMallocMipmappedArray \
             hipMemCreate hipMipmappedArrayCreate"
        );
    }

    #[test]
    fn these_functions_launch() {
        assert_eq!(
            names(|action| matches!(action, Action::Launch)),
            "hipExtLaunchKernel hipExtLaunchMultiKernelMultiDevice hipLaunchByPtr hipLaunchCooperativeKernel \
             hipLaunchCooperativeKernelMultiDevice hipLaunchKernel hipModuleLaunchCooperativeKernel \
             hipModuleLaunchCooperativeKernelMultiDevice hipModuleLaunchKernel hipExtModuleLaunchKernel \
             hipHccModuleLaunchKernel hipLaunchKernelExC hipDrvLaunchKernelEx"
        );
    }
}
