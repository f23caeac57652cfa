use clap::{Args, ValueHint};

use crate::cli::arguments::{FormatArgs, WorkstreamArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::handoff::{self, HandoffId, HandoffRequest};
use crate::text::SingleLine;

/// Write a handoff manifest for a workstream, and print its path
///
/// The manifest also records the state of the workstream's files, which `handoff accept` compares with. Until the reply
/// is accepted, change those files only with `checkpoint`, `status` and `decide`.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct CreateArgs {
    /// Objective of the specialist, the agent that receives the handoff
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    objective: SingleLine,
    /// Success condition: how to determine that the work is complete
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    success: SingleLine,
    /// Stop condition; repeatable [default: success, or a required write outside the allowed files]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    stop: Vec<SingleLine>,
    /// Role of the specialist, such as "reviewer"
    #[arg(long, value_name = "TEXT")]
    role: Option<SingleLine>,
    /// File to read in addition to BRIEF.md and STATUS.md, absolute or relative to the workstream; repeatable
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    require: Vec<SingleLine>,
    /// File that the specialist may read; repeatable
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    optional: Vec<SingleLine>,
    /// A section that the reply must have; repeatable [default: objective, work, findings, open-questions, status]
    #[arg(long, value_name = "NAME")]
    section: Vec<SingleLine>,
    /// Maximum number of lines that the specialist may append to MEMORY.md
    #[arg(long, value_name = "N", default_value_t = handoff::DEFAULT_MEMORY_LINES)]
    memory_lines: usize,
    /// The handoff's id [default: the date, the time and the first words of the objective]
    #[arg(long)]
    id: Option<HandoffId>,
    #[command(flatten)]
    workstream: WorkstreamArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[(
        "Ask for a review",
        "git internos handoff create --role reviewer \\\n  \
         --objective \"Review the token code\" --success \"Each fault has a line number\"",
    )],
    exit_codes: &[
        (1, "BRIEF.md has no thread id, a required file is missing, or the id is in use."),
        (4, "No workstream is bound here, or none has that name."),
        (5, "Several workstreams match, or handoffs/ is a symlink."),
    ],
    files: &[("workstreams/NAME/handoffs/ID.yml", "See git-internos-handoff(5).")],
    ..HelpSections::EMPTY
};

impl RunCommand for CreateArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (environment, workstream) = self.workstream.resolve(context)?;
        let request = HandoffRequest {
            id: self.id,
            role: self.role,
            objective: self.objective,
            success_condition: self.success,
            stop_conditions: self.stop,
            required_paths: self.require,
            optional_paths: self.optional,
            sections: self.section,
            max_memory_lines: self.memory_lines,
            coordinator: context.find_session_name(&environment),
        };
        let result = handoff::create_handoff(&workstream, &request, &context.get_local_time())?;
        context.ui.print_path_result(self.format.get_or_text(), &result, &result.manifest)?;
        Ok(ExitStatus::SUCCESS)
    }
}
