//! The functions of the driver and the runtime. CUPTI gives their names, which tell what they do,
//! so a new release needs no new table.

use std::sync::atomic::{AtomicBool, AtomicU32};

use wavescope_probe::{ApiFunction, Topics};
use wavescope_trace::{FunctionId, Role};

use crate::cupti::Cupti;
use crate::cupti::abi::domain;

const FIRST_ID: u32 = 8192;
const IDS_PER_DOMAIN: u32 = 2048;

/// What a call means for our own bookkeeping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    LaunchKernel,
    /// The first argument is the executable graph, here and in the next.
    LaunchGraph,
    DestroyGraph,
    BeginCapture,
    EndCapture,
    StartCollecting,
    StopCollecting,
}

pub struct Function {
    pub api: ApiFunction,
    pub effect: Effect,
    pub domain: u32,
    pub callback: u32,
    /// Whether it is the driver's, and captures, builds or launches a graph.
    pub uses_graph: bool,
    /// Whether its calls are to be reported. Its callback may be on without that.
    pub is_traced: AtomicBool,
    /// How many calls of it are under way whose ends are wanted.
    pub open_calls: AtomicU32,
    pub returns_status: bool,
    pub launch_form: Option<LaunchForm>,
}

/// How one of the driver's functions is given the kernel to launch.
#[derive(Clone, Copy)]
pub enum LaunchForm {
    Plain,
    Extended,
}

/// By domain, then by CUPTI's number.
pub struct Functions([Vec<Function>; 2]);

impl Functions {
    pub fn read(cupti: &Cupti) -> Self {
        Self([domain::DRIVER, domain::RUNTIME].map(|domain| {
            let function = |id| Some(Function::new(domain, id, cupti.function_name(domain, id)?));
            (1..IDS_PER_DOMAIN).map_while(function).collect()
        }))
    }

    #[inline]
    pub fn get(&self, domain: u32, callback: u32) -> Option<&Function> {
        let functions = self.0.get(domain.checked_sub(domain::DRIVER)? as usize)?;
        functions.get(callback.checked_sub(1)? as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Function> {
        self.0.iter().flatten()
    }
}

impl Function {
    fn new(domain: u32, callback: u32, name: &'static str) -> Self {
        let name = plain_name(name);
        let is_driver = domain == domain::DRIVER;
        let verb = name.trim_start_matches('_');
        let verb = verb.strip_prefix(if is_driver { "cu" } else { "cuda" });
        let verb = verb.unwrap_or_default();
        let (role, effect) = (role(verb), effect(verb, is_driver));
        let is_registration = name.starts_with('_') && role == Role::Other;
        let returns_data = ["GetErrorName", "GetErrorString", "CreateChannelDesc"].contains(&verb);
        let uses_graph = verb.starts_with("GraphInstantiate")
            || matches!(
                effect,
                Effect::LaunchGraph | Effect::BeginCapture | Effect::EndCapture
            );
        Self {
            api: ApiFunction {
                id: FunctionId((FIRST_ID + (domain - 1) * IDS_PER_DOMAIN + callback) as u16),
                name,
                domain: if is_driver { "cuda-driver" } else { "cuda" },
                role,
                topics: match role {
                    Role::Other => Topics::CUDA,
                    _ => Topics::CUDA | Topics::API,
                },
            },
            effect,
            domain,
            callback,
            open_calls: AtomicU32::new(0),
            uses_graph: is_driver && uses_graph,
            is_traced: AtomicBool::new(false),
            launch_form: match name {
                "cuLaunchKernel" | "cuLaunchCooperativeKernel" => Some(LaunchForm::Plain),
                "cuLaunchKernelEx" => Some(LaunchForm::Extended),
                _ => None,
            },
            returns_status: is_driver || !(is_registration || returns_data),
        }
    }

    /// Whether we need its callback, given which topics are wanted.
    pub fn is_needed(&self, wants: impl Fn(Topics) -> bool) -> bool {
        let work = match (self.effect, self.api.role) {
            // Every launch reaches the driver, and the runtime's callback costs far more.
            (Effect::LaunchKernel, _) if self.domain == domain::RUNTIME => Topics::NONE,
            (Effect::LaunchKernel, _) => Topics::API | Topics::KERNEL,
            (Effect::LaunchGraph, _) => Topics::API | Topics::KERNEL | Topics::COPY,
            (Effect::None, Role::Copy) => Topics::API | Topics::COPY,
            (Effect::None, Role::Allocate) => Topics::API | Topics::MEMORY,
            (Effect::None, Role::Launch | Role::Wait) => Topics::API,
            (Effect::None, Role::Other) => Topics::NONE,
            _ => return true,
        };
        wants(work | Topics::CUDA)
    }
}

/// The name as programs write it: without a version, or the mark of per-thread default streams.
fn plain_name(mut name: &str) -> &str {
    let is_version = |suffix: &str| {
        suffix
            .strip_prefix('v')
            .is_some_and(|n| n.parse::<u32>().is_ok())
    };
    while let Some((stem, suffix)) = name.rsplit_once('_')
        && (["ptsz", "ptds"].contains(&suffix) || is_version(suffix))
    {
        name = stem;
    }
    name
}

/// `verb` is a name without `cu` or `cuda`.
fn role(verb: &str) -> Role {
    let begins = |beginnings: &[&str]| beginnings.iter().any(|start| verb.starts_with(start));
    let allocators = [
        "Malloc",
        "Free",
        "HostAlloc",
        "MemAlloc",
        "MemHostAlloc",
        "MemFree",
    ];
    let other_allocators = [
        "MemCreate",
        "MemRelease",
        "ArrayCreate",
        "Array3DCreate",
        "ArrayDestroy",
    ];
    if verb == "GraphLaunch" || begins(&["Launch"]) {
        Role::Launch
    } else if begins(&["Memcpy", "Memset", "MemPrefetch"]) {
        Role::Copy
    } else if begins(&allocators)
        || other_allocators.contains(&verb)
        || verb.ends_with("HostRegister")
        || verb.ends_with("HostUnregister")
    {
        Role::Allocate
    } else if verb.ends_with("Synchronize") {
        Role::Wait
    } else {
        Role::Other
    }
}

fn effect(verb: &str, is_driver: bool) -> Effect {
    match verb {
        "GraphLaunch" => Effect::LaunchGraph,
        "LaunchHostFunc" => Effect::None,
        _ if verb.starts_with("Launch") => Effect::LaunchKernel,
        // The runtime passes the rest on to the driver, where they are seen once.
        _ if !is_driver => Effect::None,
        "GraphExecDestroy" => Effect::DestroyGraph,
        "ProfilerStart" => Effect::StartCollecting,
        "ProfilerStop" => Effect::StopCollecting,
        _ if verb.starts_with("StreamBegin") => Effect::BeginCapture,
        _ if verb.starts_with("StreamEndCapture") => Effect::EndCapture,
        _ => Effect::None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_what_a_function_does_and_whether_it_is_traced_by_default() {
        use Role::{Allocate, Copy, Launch, Other, Wait};
        let cases = [
            (
                "cudaLaunchKernel_ptsz_v7000",
                "cudaLaunchKernel",
                Launch,
                false,
            ),
            ("cuLaunchKernelEx_ptsz", "cuLaunchKernelEx", Launch, true),
            ("cudaGraphLaunch_v10000", "cudaGraphLaunch", Launch, true),
            ("cuMemcpyHtoD_v2_ptds", "cuMemcpyHtoD", Copy, true),
            ("cuGraphAddMemcpyNode", "cuGraphAddMemcpyNode", Other, false),
            ("cudaMallocAsync_v11020", "cudaMallocAsync", Allocate, true),
            ("cuCtxSynchronize_v2", "cuCtxSynchronize", Wait, true),
            ("cudaGetDevice_v3020", "cudaGetDevice", Other, false),
            ("cuProfilerStart", "cuProfilerStart", Other, true),
        ];
        for (given, name, role, is_traced) in cases {
            let domain = 1 + u32::from(given.starts_with("cuda"));
            let function = Function::new(domain, 1, given);
            let by_default = function.is_needed(|topics| topics.intersects(Topics::DEFAULT));
            assert_eq!(
                (function.api.name, function.api.role, by_default),
                (name, role, is_traced)
            );
            assert!(function.is_needed(|topics| topics.intersects(Topics::CUDA)));
        }
    }
}
