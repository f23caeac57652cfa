use clap::Args;

use crate::cli::arguments::{FormatArgs, NamedWorkstreamArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::operations::recall::{self, RecallMode, RecallRequest, RecallResult};

/// Print the context that an agent needs to resume a workstream
///
/// Tier 1 has the project's AGENTS.md, BRIEF.md, STATUS.md and the last three entries of SESSIONS.md, plus the
/// workstream's open tasks, the focus of this worktree's session, the unread message count and the active claims. It
/// is truncated to under 8 KB, with STATUS.md and BRIEF.md given priority, and each truncated section says where its
/// full text is. HTML comments and empty sections are omitted.
///
/// Tier 2 adds DECISIONS.md and STAKEHOLDERS.md. Tier 3 adds up to 80 lines of MEMORY.md, RESOURCES.md, and the
/// file names in `docs/` and `journals/`. Each of those sections is truncated to 32 KB.
///
/// In every worktree, the files are read from home, the checkout that holds the project's state files. No other
/// workstream's files are printed. If home is on a state branch, the code checkout's AGENTS.md is printed, followed by
/// the one in home if it differs.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct RecallArgs {
    /// Level of detail: 1, 2 or 3
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=3))]
    tier: u8,
    /// `full` adds MEMORY.md to tier 1 and `light` omits it [default: light for Discord and Slack threads, else full]
    #[arg(long, value_name = "MODE")]
    mode: Option<RecallMode>,
    #[command(flatten)]
    workstream: NamedWorkstreamArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Print the context of this worktree's workstream", "git internos recall"),
        ("Read a chat thread's workstream with its decisions", "git internos recall --thread-id discord:42 --tier 2"),
    ],
    exit_codes: &[
        (4, "No workstream or session is bound to the current directory."),
        (5, "Several workstreams match."),
    ],
    files: &[("workstreams/NAME/", "See git-internos-workstream-files(5).")],
    ..HelpSections::EMPTY
};

impl RunCommand for RecallArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let workstream_args = self.workstream.into_workstream_args();
        let environment = workstream_args.project.load_environment_with_state(context)?;
        let request = RecallRequest {
            selector: workstream_args.to_selector(),
            tier: self.tier,
            mode: self.mode,
            identity: context.read_caller_identity()?,
        };
        context.ui.print_result(
            self.format.get_or_text(),
            &recall::recall_context(&environment, &request)?,
            RecallResult::render,
        )?;
        Ok(ExitStatus::SUCCESS)
    }
}
