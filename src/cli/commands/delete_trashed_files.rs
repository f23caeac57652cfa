use std::path::PathBuf;

use clap::Args;

use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::worktree::run_deletion_job;

/// Delete the unchanged tracked files of a worktree that was just removed
#[derive(Args, Debug)]
#[command(hide = true)]
pub struct DeleteTrashedFilesArgs {
    entry_dir: PathBuf,
}

impl RunCommand for DeleteTrashedFilesArgs {
    fn run(self, _: &Context) -> Result<ExitStatus> {
        run_deletion_job(&self.entry_dir).map(|()| ExitStatus::SUCCESS)
    }
}
