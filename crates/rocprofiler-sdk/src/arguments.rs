//! A call's arguments, as text.

use std::ffi::{CStr, c_char, c_void};

use wavescope_rocm_api::{ApiFunction, Kind};

use crate::text::c_string;

/// One argument, as the interface's iterators give it.
pub struct Argument {
    pub number: u32,
    pub address: *const c_void,
    /// How many `*` its type has.
    pub indirections: i32,
    pub c_type: *const c_char,
    pub name: *const c_char,
    pub text: *const c_char,
    /// How many pointers were followed to get the text.
    pub dereferences: i32,
}

/// Visits each argument until a visit returns something other than 0.
///
/// # Safety
/// `block` holds the function's arguments, and the text among them is valid. If `dereference` is
/// set, so are the pointers to numbers.
pub unsafe fn describe(
    function: &ApiFunction,
    block: *const u8,
    dereference: bool,
    mut visit: impl FnMut(Argument) -> i32,
) {
    for (number, param) in (0..).zip(function.params) {
        // SAFETY: the caller's promises. A pointer is followed only if it is not null.
        let (address, text, dereferences) = unsafe {
            let address = block.add(param.offset.into());
            let bytes = std::slice::from_raw_parts(address, param.size.into());
            let pointer = integer(bytes) as *const u8;
            match pointee(param.c_type).filter(|_| dereference && !pointer.is_null()) {
                Some((kind, size)) => (
                    address,
                    c_string(show(kind, std::slice::from_raw_parts(pointer, size))),
                    1,
                ),
                None if param.kind == Kind::Text && !pointer.is_null() => {
                    (address, CStr::from_ptr(pointer.cast()).into(), 0)
                }
                None => {
                    let text = show_by_name(param.c_type, bytes);
                    (
                        address,
                        c_string(text.unwrap_or_else(|| show(param.kind, bytes))),
                        0,
                    )
                }
            }
        };
        let (c_type, name) = (c_string(param.c_type), c_string(param.name));
        let argument = Argument {
            number,
            address: address.cast(),
            indirections: indirections(param.c_type),
            c_type: c_type.as_ptr(),
            name: name.as_ptr(),
            text: text.as_ptr(),
            dereferences,
        };
        if crate::foreign::call(|| visit(argument)) != 0 {
            break;
        }
    }
}

fn indirections(c_type: &str) -> i32 {
    if c_type.contains('(') {
        1
    } else {
        c_type.matches('*').count() as i32
    }
}

/// What a pointer to a number points at.
fn pointee(c_type: &str) -> Option<(Kind, usize)> {
    Some(match c_type.trim_start_matches("const ") {
        "int *" => (Kind::Signed, 4),
        "unsigned int *" | "uint32_t *" => (Kind::Unsigned, 4),
        "size_t *" | "uint64_t *" | "unsigned long long *" | "roctx_thread_id_t *" => {
            (Kind::Unsigned, 8)
        }
        "float *" => (Kind::Float, 4),
        _ => return None,
    })
}

/// The first eight bytes, or as many as there are.
pub fn integer(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .take(8)
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The arguments that tools keep of a launch and of a copy, spelt as AMD's library spells them.
fn show_by_name(c_type: &str, bytes: &[u8]) -> Option<String> {
    const DIRECTIONS: [&str; 5] = [
        "HostToHost",
        "HostToDevice",
        "DeviceToHost",
        "DeviceToDevice",
        "Default",
    ];
    match (c_type, bytes.as_chunks::<4>().0) {
        ("dim3", &[x, y, z]) => {
            let [x, y, z] = [x, y, z].map(u32::from_le_bytes);
            Some(format!("{{z={z}, y={y}, x={x}}}"))
        }
        ("hipMemcpyKind", _) => DIRECTIONS
            .get(integer(bytes) as usize)
            .map(|&name| name.into()),
        _ => None,
    }
}

fn show(kind: Kind, bytes: &[u8]) -> String {
    let value = integer(bytes);
    let fields = |size| {
        let fields: Vec<_> = bytes
            .chunks(size)
            .map(|field| integer(field).to_string())
            .collect();
        format!("{{{}}}", fields.join(", "))
    };
    match kind {
        Kind::Bool => (value != 0).to_string(),
        Kind::Signed if bytes.len() == 4 => (value as i32).to_string(),
        Kind::Signed => (value as i64).to_string(),
        Kind::Unsigned => value.to_string(),
        Kind::Float => f32::from_bits(value as u32).to_string(),
        Kind::Pointer | Kind::Text if value == 0 => "(null)".into(),
        Kind::Pointer | Kind::Text | Kind::Handle => format!("{value:#x}"),
        Kind::Words32 => fields(4),
        Kind::Words64 => fields(8),
        Kind::Bytes => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
    }
}
