//! Wrapping tables of real functions. Wrappers are global, so each test takes its own functions.

use std::cell::RefCell;

use wavescope_rocm_api::{
    self as api, ApiFunction, FUNCTIONS, Hook, RawTable, Table, set_enabled, wrap,
};

thread_local! {
    /// The name, argument block and result of each call that this thread's hook saw.
    static SEEN: RefCell<Vec<(&'static str, Vec<u8>, u64)>> = const { RefCell::new(Vec::new()) };
}

struct Log;

impl Hook for Log {
    fn around(function: &'static ApiFunction, args: *const u8, call: &mut dyn FnMut() -> u64) {
        let mut block = vec![0; function.args_size()];
        for param in function.params {
            let (offset, size) = (param.offset.into(), param.size.into());
            // SAFETY: the parameter lies within both blocks.
            unsafe {
                args.add(offset)
                    .copy_to(block.as_mut_ptr().add(offset), size)
            };
        }
        let result = call();
        SEEN.with_borrow_mut(|seen| seen.push((function.name, block, result)));
    }
}

fn find(name: &str) -> &'static ApiFunction {
    api::find(name).unwrap()
}

/// A table of `entries`, followed by a word that is not part of it.
fn table_of(table: Table, major: usize, entries: impl ExactSizeIterator<Item = usize>) -> RawTable {
    let mut words = match table.is_hsa() {
        true => vec![major | (16 + 8 * entries.len()) << 32, 0],
        false => vec![8 + 8 * entries.len()],
    };
    words.extend(entries.chain([usize::MAX]));
    // SAFETY: the words are a table of the stated size, and are never freed.
    unsafe { RawTable::new(table, words.leak().as_mut_ptr().cast()) }
}

/// A wrapped table that holds only `real`, as the enabled function `name`.
fn wrapped(name: &str, real: *const ()) -> (RawTable, &'static ApiFunction) {
    let function = find(name);
    let entries = (0..=function.slot).map(|slot| {
        if slot == function.slot {
            real as usize
        } else {
            0
        }
    });
    let table = table_of(function.table, 2, entries);
    // SAFETY: every test passes a function of the right signature.
    assert_eq!(unsafe { wrap::<Log>(&table) }, 0);
    set_enabled(function, true);
    (table, function)
}

/// The table's entry, as the type of function that `_like` is.
fn entry<F: Copy>((table, function): (RawTable, &ApiFunction), _like: F) -> F {
    // SAFETY: `F` is a function pointer of the entry's signature.
    unsafe { std::mem::transmute_copy(&table.entry(function).unwrap()) }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Words<T, const N: usize>([T; N]);

#[test]
fn functions_are_dense_and_in_table_order() {
    let all: Vec<_> = Table::ALL
        .iter()
        .flat_map(|table| (0..).zip(table.functions()).map(move |f| (table, f)))
        .collect();
    assert_eq!(all.len(), FUNCTIONS.len());
    for (index, (table, (slot, function))) in (0..).zip(all) {
        assert_eq!(
            (function.index, function.table, function.slot),
            (index, *table, slot)
        );
        assert_eq!(find(function.name).index, index);
    }
    assert_eq!(find("hipLaunchKernel").slot, 214);
    assert_eq!(
        find("hipMalloc").param("size").unwrap().tracer_offset,
        Some(16)
    );
}

#[test]
fn structs_in_registers_reach_the_function_and_the_block() {
    type Dim3 = Words<u32, 3>;
    extern "C" fn launch(
        code: u64,
        grid: Dim3,
        block: Dim3,
        args: u64,
        shared: u64,
        stream: u64,
    ) -> u32 {
        assert_eq!(
            (code, grid.0, block.0, args, shared, stream),
            (1, [2, 3, 4], [5, 6, 7], 8, 9, 10)
        );
        98
    }
    let table = wrapped("hipLaunchKernel", launch as _);
    let call = entry(
        table,
        launch as extern "C" fn(u64, Dim3, Dim3, u64, u64, u64) -> u32,
    );
    for enabled in [true, false] {
        set_enabled(table.1, enabled);
        assert_eq!(call(1, Words([2, 3, 4]), Words([5, 6, 7]), 8, 9, 10), 98);
    }
    let block = [1u32, 0, 2, 3, 4, 5, 6, 7, 8, 0, 9, 0, 10, 0]
        .map(u32::to_le_bytes)
        .concat();
    assert_eq!(SEEN.take(), [("hipLaunchKernel", block, 98)]);
}

#[test]
fn floats_and_structs_in_memory_keep_their_convention() {
    extern "C" fn clamp(texture: u64, low: f32, high: f32) -> u32 {
        (texture as f32 + low * high) as u32
    }
    let call = entry(
        wrapped("hipTexRefSetMipmapLevelClamp", clamp as _),
        clamp as extern "C" fn(u64, f32, f32) -> u32,
    );
    assert_eq!(call(1, 2.5, 4.0), 11);

    extern "C" fn join(_comm: u64, ranks: u32, id: Words<u8, 128>, rank: u32) -> u32 {
        ranks * 10_000 + u32::from(id.0[127]) * 10 + rank
    }
    let call = entry(
        wrapped("ncclCommInitRank", join as _),
        join as extern "C" fn(u64, u32, Words<u8, 128>, u32) -> u32,
    );
    assert_eq!(
        call(0, 4, Words(std::array::from_fn(|i| i as u8)), 3),
        41_273
    );

    extern "C" fn describe(x: u32, y: u32, z: u32, w: u32, kind: u32) -> Words<u32, 5> {
        Words([x, y, z, w, kind])
    }
    let call = entry(
        wrapped("hipCreateChannelDesc", describe as _),
        describe as extern "C" fn(u32, u32, u32, u32, u32) -> Words<u32, 5>,
    );
    assert_eq!(call(1, 2, 3, 4, 5), Words([1, 2, 3, 4, 5]));

    let seen = SEEN.take();
    assert_eq!(seen[0].1[8..12], 2.5f32.to_le_bytes());
    assert_eq!((seen[1].1[12 + 127], seen[1].1[140]), (127, 3));
    assert_eq!(seen[2].2, 2 << 32 | 1);
}

#[test]
fn wrapping_again_never_makes_a_wrapper_call_itself() {
    extern "C" fn freeze(executable: u64, _options: u64) -> u32 {
        executable as u32
    }
    extern "C" fn other_tool() {}
    let (table, function) = wrapped("hsa_executable_freeze", freeze as _);
    let call = entry((table, function), freeze as extern "C" fn(u64, u64) -> u32);
    let wrapper = table.entry(function).unwrap();
    let (real, foreign) = (
        freeze as *const () as usize,
        other_tool as *const () as usize,
    );
    // As it stands, under another tool's wrapper, and after the runtime has reset it.
    for (before, after) in [(wrapper, wrapper), (foreign, foreign), (real, wrapper)] {
        table.replace(function, before);
        // SAFETY: the foreign entry is never called.
        let left_alone = unsafe { wrap::<Log>(&table) };
        assert_eq!(left_alone, usize::from(before == foreign));
        assert_eq!(table.entry(function), Some(after));
        assert_eq!(api::original(function), Some(real));
        assert_eq!(call(7, 0), 7);
    }
    assert_eq!(SEEN.take().len(), 3);
}

#[test]
fn the_function_runs_even_if_the_hook_gives_up() {
    struct GivesUp;
    impl Hook for GivesUp {
        fn around(_: &'static ApiFunction, _: *const u8, _: &mut dyn FnMut() -> u64) {}
    }
    extern "C" fn create(_handle: u64) -> u32 {
        5
    }
    let function = find("rocJpegStreamCreate");
    let table = table_of(
        Table::RocJpeg,
        0,
        [create as *const () as usize].into_iter(),
    );
    // SAFETY: the one entry has the right signature.
    unsafe { wrap::<GivesUp>(&table) };
    set_enabled(function, true);
    assert_eq!(
        entry((table, function), create as extern "C" fn(u64) -> u32)(0),
        5
    );
}

#[test]
fn nothing_past_the_stated_size_is_touched() {
    let short = table_of(Table::RoctxCore, 0, 1..3);
    assert_eq!(short.entry(find("roctxRangePushA")), Some(2));
    assert_eq!(short.replace(find("roctxRangePop"), 9), None);
    assert_eq!(short.entry(find("hsa_init")), None);
    assert_eq!(short.unknown_entries(), 0);
    assert_eq!(table_of(Table::RoctxCore, 0, 1..10).unknown_entries(), 3);
}

#[test]
fn early_amd_extension_tables_have_their_own_slots() {
    let names = [
        "hsa_amd_memory_async_copy",
        "hsa_amd_memory_async_copy_on_engine",
        "hsa_amd_queue_intercept_create",
        "hsa_amd_spm_acquire",
        "hsa_amd_queue_cu_get_mask",
    ];
    // Each entry holds its own byte offset.
    let offsets = |major, size: usize| {
        let table = table_of(Table::HsaAmdExt, major, (16..size).step_by(8));
        names.map(|name| table.entry(find(name)))
    };
    assert_eq!(
        offsets(1, 400),
        [Some(136), None, Some(296), None, Some(392)]
    );
    assert_eq!(
        offsets(1, 424),
        [Some(136), None, Some(296), Some(392), Some(416)]
    );
    assert_eq!(offsets(1, 456), [136, 144, 312, 408, 432].map(Some));
    assert_eq!(offsets(2, 592), [136, 144, 312, 408, 432].map(Some));
}
