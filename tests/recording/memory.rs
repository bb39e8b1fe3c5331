//! Copies, fills and allocations, as the program asked for them.

use serde_json::{Value, json};

use crate::{printed, sound, work};

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f25_each_copy_appears_once_with_both_ends() {
    let legs = [
        ("h2d", "pageable", None, "device", Some(0)),
        ("d2h", "device", Some(0), "pinned", None),
        ("h2d", "pinned", None, "device", Some(0)),
        ("d2d", "device", Some(0), "device", Some(0)),
        ("d2d", "device", Some(0), "device", Some(1)),
        ("d2h", "device", Some(1), "pageable", None),
        ("h2h", "pageable", None, "pinned", None),
    ];
    // Without the copy engines, the runtime uses kernels of its own.
    for engines in ["1", "0"] {
        let command = work("copies").env("HSA_ENABLE_SDMA", engines);
        let recording = sound(command.vgpu_set("gpus=2"));
        let sizes = [4, 4096, 64 << 20].into_iter();
        let copies = sizes.flat_map(|bytes| legs.map(|leg| (bytes, leg)));
        let expected = copies.zip(printed::<u64>(&recording)).map(
            |((bytes, (direction, from, source, to, destination)), ends)| {
                json!([
                    direction,
                    bytes,
                    from,
                    source,
                    ends[0],
                    to,
                    destination,
                    ends[1]
                ])
            },
        );
        let expected: Vec<_> = expected.collect();
        assert_eq!(expected.len(), 21);
        assert_eq!(
            recording.table(
                "SELECT direction, bytes, source_space, source_device, source_address,
                     destination_space, destination_device, destination_address
                 FROM copies ORDER BY correlation"
            ),
            Value::from(expected)
        );
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn copies_and_fills_of_every_shape_count_their_bytes() {
    assert_eq!(
        sound(work("shaped_copies")).table(
            "SELECT name, direction, bytes, destination_space FROM (
                 SELECT correlation, direction, bytes, destination_space FROM copies
                 UNION ALL SELECT correlation, 'fill', bytes, destination_space FROM fills
             ) JOIN calls USING (correlation) ORDER BY correlation"
        ),
        json!([
            ["hipMemset", "fill", 1001, "device"],
            ["hipMemsetD32", "fill", 100, "device"],
            ["hipMemset2D", "fill", 640, "device"],
            ["hipMemcpy2D", "h2d", 700, "device"],
            ["hipMemcpyToSymbol", "h2d", 48, "device"],
            ["hipMemcpyFromSymbol", "d2h", 32, "pageable"],
            ["hipMemcpyHtoD", "h2d", 11, "device"],
            ["hipMemcpy3D", "d2h", 120, "pageable"],
            ["hipMemcpyAsync", "d2h", 13, "pinned"],
        ])
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn allocations_have_their_place_and_their_lifetime() {
    let recording = sound(work("allocations").vgpu_set("gpus=2"));
    let at = printed::<u64>(&recording).concat();
    assert_eq!(
        recording.table(
            "SELECT c.name, address, bytes, space, device,
                 (SELECT name FROM calls f WHERE a.end_ns BETWEEN f.start_ns AND f.end_ns) AS freed_by
             FROM allocations a JOIN calls c USING (correlation)
             WHERE NOT internal AND a.start_ns BETWEEN c.start_ns AND c.end_ns ORDER BY a.start_ns"
        ),
        json!([
            ["hipMalloc", at[0], 1000, "device", 0, "hipFree"],
            ["hipHostMalloc", at[1], 2000, "pinned", null, "hipHostFree"],
            ["hipMallocManaged", at[2], 3000, "managed", null, "hipFree"],
            ["hipMalloc", at[3], 5 << 20, "device", 1, "hipFree"],
            ["hipMalloc", at[4], 6000, "device", 1, null],
        ])
    );
}
