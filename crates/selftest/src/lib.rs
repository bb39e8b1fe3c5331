//! What `wavescope doctor --self-test` runs and checks. `docs/installing.md` lists the checks.
//!
//! The [`program`] carries out a fixed plan on each GPU of one vendor, and keeps a [`Diary`] of what
//! it saw for itself. The [`checks`] hold its trace against the plan and the diary, and the report is
//! made of [`Section`]s. Starting and recording the program is left to the caller.

pub mod checks;
mod diary;
mod plan;
pub mod program;
mod recorded;
mod report;

pub use diary::{Diary, Hold, Visit};
pub use plan::Vendor;
pub use recorded::Recorded;
pub use report::{Check, Outcome, Section, Verdict};
