//! This process's place in a parallel job, as its launcher tells it.

/// The variables for a rank and for the number of ranks. MPI's come before the scheduler's, since
/// `mpirun` may start many ranks within one of its tasks.
const LAUNCHERS: [[&str; 2]; 7] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
    ["MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"],
    ["PMI_RANK", "PMI_SIZE"],
    ["PALS_RANKID", "PMI_SIZE"],
    ["FLUX_TASK_RANK", "FLUX_JOB_SIZE"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
    ["PMIX_RANK", "PMI_SIZE"],
];

/// Its rank, unless it is alone, as in an interactive allocation or a batch script.
pub fn rank() -> Option<u32> {
    let number = |name| std::env::var(name).ok()?.trim().parse::<u32>().ok();
    let (rank, name, size) = LAUNCHERS
        .into_iter()
        .find_map(|[rank, size]| Some((number(rank)?, rank, number(size))))?;
    size.map_or(name != "SLURM_PROCID", |size| size > 1)
        .then_some(rank)
}
