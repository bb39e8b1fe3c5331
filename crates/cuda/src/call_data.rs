//! What CUPTI passes with a call, read once so that all who follow calls are safe code.

use std::ffi::CStr;

use crate::cupti::abi::{CallData, LaunchArguments, LaunchExArguments, domain};
use crate::functions::{Effect, Function, LaunchForm};

/// The entry to a function, or the return from it.
pub struct Call<'a> {
    pub is_entry: bool,
    /// CUPTI's number for it.
    pub correlation: u32,
    pub context: usize,
    /// On the return, unless the function has none.
    pub status: Option<i32>,
    /// On the entry, the executable graph that it launches or destroys.
    pub graph: Option<usize>,
    /// On the entry to a launch in the driver.
    pub kernel: Option<Kernel<'a>>,
}

/// A kernel that is about to be launched.
pub struct Kernel<'a> {
    /// The handles of the kernel and of its stream, unless the function is an obsolete one.
    handles: Option<[usize; 2]>,
    data: &'a CallData,
}

impl<'a> Call<'a> {
    /// # Safety
    /// `data` is what CUPTI passed on the entry to `function`, or on the return from it.
    #[inline]
    pub unsafe fn read(function: &Function, data: &'a CallData) -> Self {
        let is_entry = data.site == 0;
        let takes_graph = matches!(function.effect, Effect::LaunchGraph | Effect::DestroyGraph);
        let launches = function.effect == Effect::LaunchKernel && function.domain == domain::DRIVER;
        let has_status = !is_entry && function.returns_status;
        Self {
            is_entry,
            correlation: data.correlation,
            context: data.context,
            // SAFETY: the function returns a status, so that is what CUPTI points to.
            status: (has_status.then(|| unsafe { data.result.as_ref().copied() })).flatten(),
            graph: (is_entry && takes_graph)
                // SAFETY: the arguments of those functions begin with the handle.
                .then(|| unsafe { data.arguments.as_ref().copied() })
                .flatten(),
            kernel: (is_entry && launches).then(|| Kernel {
                // SAFETY: the form is that of this function's arguments.
                handles: (function.launch_form).and_then(|form| unsafe { handles(form, data) }),
                data,
            }),
        }
    }
}

/// # Safety
/// The arguments in `data` are null or of this form.
#[inline]
unsafe fn handles(form: LaunchForm, data: &CallData) -> Option<[usize; 2]> {
    // SAFETY: passed on to the caller.
    unsafe {
        match form {
            LaunchForm::Plain => {
                let arguments = data.arguments.cast::<LaunchArguments>().as_ref()?;
                Some([arguments.kernel, arguments.shape.stream])
            }
            LaunchForm::Extended => {
                let arguments = data.arguments.cast::<LaunchExArguments>().as_ref()?;
                Some([arguments.kernel, arguments.shape.as_ref()?.stream])
            }
        }
    }
}

impl Kernel<'_> {
    /// Tells it from other kernels: its live handle, and the address of its name.
    #[inline]
    pub fn identity(&self) -> Option<[usize; 2]> {
        (self.handles).map(|[kernel, _]| [kernel, self.data.symbol_name.addr()])
    }

    /// Its stream's handle.
    #[inline]
    pub fn stream(&self) -> Option<usize> {
        self.handles.map(|[_, stream]| stream)
    }

    /// Empty if CUPTI gives none.
    pub fn name(&self) -> &[u8] {
        let name = self.data.symbol_name;
        // SAFETY: for a launch CUPTI gives null or a string, which lives as long as its data.
        let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
        name.unwrap_or_default().to_bytes()
    }
}
