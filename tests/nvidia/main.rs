//! CUDA and NVTX. The [`checks`] run both on a stand-in for NVIDIA's libraries, which needs no
//! GPU, and on the real thing (`cargo xtask nvidia check`), which keeps the stand-in honest.

mod checks;
mod counters;
mod fixtures;
mod machine;
mod on_gpu;
mod once;
mod restarts;
mod self_test;
#[path = "../attach/server.rs"]
mod server;

/// Defines a test for each of the [`checks`] that is named.
macro_rules! run_checks {
    ($reason:literal, $machine:expr => $($name:ident),* $(,)?) => {$(
        #[test]
        #[ignore = $reason]
        fn $name() {
            $crate::checks::$name(&$machine);
        }
    )*};
    ($reason:literal, $machine:expr) => {
        $crate::run_checks!($reason, $machine =>
            every_kind_of_work_is_recorded,
            a_graph_is_recorded_by_node,
            a_graph_is_recorded_whole_on_request,
            every_call_is_recorded_on_request,
            only_what_is_asked_for_is_recorded,
            eight_threads_keep_their_own_work,
            a_graph_from_before_collection_is_recorded,
            each_window_holds_its_own_kernels,
            f39_a_server_is_attached_to_again_and_again,
            f35_kernels_are_chosen_by_their_range,
            the_edges_of_windows_lose_nothing,
            work_that_runs_late_keeps_its_call,
            a_kill_after_a_pause_loses_nothing,
            any_ending_in_mid_stream_loses_only_the_end,
            a_wait_that_hangs_is_named_with_its_kernel,
            a_gpu_fault_is_declared_and_loses_no_earlier_work,
            a_kernel_that_hangs_is_named,
            forked_children_add_only_their_own_marks,
            markers_of_every_kind_are_recorded,
            a_profiler_in_the_program_is_unharmed,
            a_profiler_with_another_copy_of_cupti_is_told_the_remedy,
        );
    };
}
use run_checks;
