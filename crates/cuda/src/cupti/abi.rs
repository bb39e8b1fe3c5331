//! The structs and numbers of CUPTI's interface that we use, apart from activity records.

use std::ffi::{c_char, c_void};

/// The families of callbacks.
pub mod domain {
    pub const DRIVER: u32 = 1;
    pub const RUNTIME: u32 = 2;
    pub const RESOURCE: u32 = 3;
    pub const STATE: u32 = 6;
}

/// In [`domain::RESOURCE`].
pub const CONTEXT_CREATED: u32 = 1;
/// In [`domain::RESOURCE`].
pub const CONTEXT_ENDS: u32 = 2;
/// In [`domain::RESOURCE`].
pub const STREAM_CREATED: u32 = 3;
/// In [`domain::RESOURCE`].
pub const MODULE_LOADED: u32 = 6;
/// In [`domain::RESOURCE`].
pub const GRAPH_NODE_CREATED: u32 = 13;
/// In [`domain::STATE`]: CUPTI has given up.
pub const FATAL_ERROR: u32 = 1;

/// Settings of the activity interface.
pub mod attribute {
    pub const ZEROED_BUFFERS: u32 = 5;
    pub const CHOSEN_FIELDS: u32 = 11;
    pub const CLOCK: u32 = 22;
}

pub type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);
pub type Clock = extern "C" fn() -> u64;
pub type Request = extern "C" fn(&mut usize, &mut usize, &mut usize);
pub type Complete = extern "C" fn(*mut c_void, u32, usize, usize, usize);
pub type RequestV2 = extern "C" fn(&mut usize, &mut usize, &mut usize, *mut c_void);
pub type CompleteV2 = unsafe extern "C" fn(usize, usize, usize, Option<&Completion>);

/// What a callback on entering or leaving a function is given.
#[repr(C)]
pub struct CallData {
    /// Zero on entry.
    pub site: u32,
    _function_name: *const c_char,
    /// A struct of the function's arguments.
    pub arguments: *const usize,
    pub result: *const i32,
    pub symbol_name: *const c_char,
    pub context: usize,
    _context_id: u32,
    _scratch: *mut u64,
    pub correlation: u32,
}

const _: () = assert!(std::mem::offset_of!(CallData, correlation) == 64);

/// What the arguments of `cuLaunchKernel` and `cuLaunchCooperativeKernel` begin with.
#[repr(C)]
pub struct LaunchArguments {
    pub kernel: usize,
    pub shape: LaunchShape,
}

/// The same for `cuLaunchKernelEx`.
#[repr(C)]
pub struct LaunchExArguments {
    pub shape: *const LaunchShape,
    pub kernel: usize,
}

#[repr(C)]
pub struct LaunchShape {
    _sizes: [u32; 7],
    pub stream: usize,
}

#[repr(C)]
pub struct ResourceData {
    pub context: usize,
    pub stream: usize,
    /// For [`MODULE_LOADED`].
    pub module: *const ModuleData,
}

#[repr(C)]
pub struct ModuleData {
    _id: u32,
    pub bytes: usize,
    pub code: *const u8,
}

#[repr(C)]
pub struct StateData {
    pub status: i32,
    pub message: *const c_char,
}

#[repr(C)]
pub struct SubscriberNames {
    pub size: usize,
    pub ours: *const c_char,
    /// Receives the name of the subscriber that came first.
    pub theirs: *mut u8,
    pub theirs_capacity: usize,
}

#[repr(C)]
pub struct FieldChoice {
    pub size: usize,
    /// The size of this member and those after it, which CUPTI sees as a struct of their own.
    pub selection_size: usize,
    pub count: usize,
    pub ids: *const i32,
}

/// Comes with a buffer of records whose fields were chosen.
#[repr(C)]
pub struct Completion {
    _size: usize,
    _thread: u64,
    /// By kind of record.
    pub layouts: *const Option<&'static RecordLayout>,
    pub layout_count: usize,
}

#[repr(C)]
pub struct RecordLayout {
    _size: usize,
    pub fields: *const FieldLayout,
    pub field_count: usize,
    pub record_bytes: usize,
}

#[repr(C)]
pub struct FieldLayout {
    _size: usize,
    pub id: i32,
    pub offset: usize,
    pub bytes: usize,
    _alignment: usize,
}
