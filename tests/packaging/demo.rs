//! The numbers that `cargo xtask demo` shows follow from the example's source.

use wavescope_testkit::{Build, record, wavescope};

const STEPS: i64 = 3;
const ITERATIONS: i64 = STEPS * 20;
/// One for each step, and two for each iteration.
const DOT_PRODUCTS: i64 = STEPS + 2 * ITERATIONS;
const FIELD_BYTES: i64 = 128 * 128 * 8;
const PARTIAL_BYTES: i64 = 16 * 8;

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn the_example_is_right_and_so_are_its_numbers() {
    let program = Build::hip("examples/heat.hip").link_installed("roctx64");
    let recording = record(program.program()).trace();
    let output = &recording.output;
    output.assert_stdout_has("step 3: 80.78 degrees in the middle\nevery cell checked");

    let kernels = recording.rows::<(String, i64, i64)>(
        "SELECT name, count(end_ns), max(blocks_x * blocks_y * threads_x * threads_y)
         FROM kernels WHERE NOT internal GROUP BY name ORDER BY name",
    );
    let stencil = "apply_stencil(double const*, double*)";
    let combine = "combine(double, double const*, double, double*)";
    let dot = "void partial_dot<256>(double const*, double const*, double*)";
    let expected = [
        (stencil.into(), ITERATIONS, 128 * 128),
        (combine.into(), 3 * ITERATIONS, 128 * 128),
        (dot.into(), DOT_PRODUCTS, 16 * 256),
    ];
    assert_eq!(kernels, expected);

    let copies = recording.rows::<(String, i64, i64)>(
        "SELECT direction, bytes, count(*) FROM copies GROUP BY 1, 2 ORDER BY 1, 2",
    );
    let expected = [
        ("d2d".into(), FIELD_BYTES, 2 * STEPS),
        ("d2h".into(), PARTIAL_BYTES, DOT_PRODUCTS),
        ("d2h".into(), FIELD_BYTES, STEPS),
        ("h2d".into(), FIELD_BYTES, 1),
    ];
    assert_eq!(copies, expected);

    let ranges = recording.rows::<(String, i64, i64)>(
        "SELECT name, depth, count(end_ns) FROM ranges GROUP BY 1, 2 ORDER BY 1",
    );
    let expected = [
        ("check".into(), 0, STEPS),
        ("iteration".into(), 1, ITERATIONS),
        ("set up".into(), 0, 1),
        ("time step".into(), 0, STEPS),
    ];
    assert_eq!(ranges, expected);

    let summary = wavescope().arg("summary").arg(recording.path()).succeed();
    for (name, count) in [
        ("apply_stencil", ITERATIONS),
        ("combine", 3 * ITERATIONS),
        ("partial_dot", DOT_PRODUCTS),
        ("iteration", ITERATIONS),
    ] {
        let count = count.to_string();
        let shows = |line: &str| line.contains(name) && line.split(' ').any(|word| word == count);
        assert!(summary.stdout.lines().any(shows), "{name}: {summary}");
    }
}
