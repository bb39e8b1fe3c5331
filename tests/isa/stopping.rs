//! Device `printf`, and kernels that stop before their end.

use crate::execution::devices;

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn device_printf_reaches_the_host() {
    for device in devices() {
        let output = device
            .run(device.build("stopping", &[]))
            .arg("greet")
            .succeed();
        let mut lines: Vec<_> = output.stdout.lines().collect();
        lines.sort_unstable();
        assert_eq!(
            lines,
            [
                "0 of three: 0.00 10000000000",
                "100 of three: 12.50 10000000000",
                "50 of three: 6.25 10000000000"
            ]
        );
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_kernel_that_cannot_go_on_is_named_with_the_reason() {
    for device in devices() {
        for (kernel, reason) in [
            ("insist", "trap 2 at offset"),
            (
                "multiply_matrices",
                "unsupported instruction matrix (MFMA) opcode 74 (d3ca8000 04020500) at offset",
            ),
            (
                "round_upward",
                "unsupported instruction with directed rounding",
            ),
            ("jump", "bad address 0x5000 at offset"),
            ("overflow_stack", "stack overflow"),
        ] {
            let output = device
                .run(device.build("stopping", &[]))
                .arg(kernel)
                .output();
            output.assert_stderr_has(&format!("kernel {kernel}: {reason}"));
            assert!(!output.status.success(), "{kernel}");
        }
    }
}
