use clap::Args;

use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::operations::harness_setup::SKILL_TEXT;

/// Print the skill file, for a harness that `setup` does not support
///
/// The skill file describes the commands and the rules for workstreams, claims and mail to an agent. Use it with Hermes,
/// OpenClaw or any harness that reads AGENTS.md.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct SkillArgs {
    /// Omit the YAML front matter, for use in AGENTS.md
    #[arg(long)]
    plain: bool,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        (
            "Install it as a skill",
            "mkdir -p skills/git-internos\ngit internos setup skill >skills/git-internos/SKILL.md",
        ),
        ("Append it to AGENTS.md", "git internos setup skill --plain >>AGENTS.md"),
    ],
    ..HelpSections::EMPTY
};

impl RunCommand for SkillArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let body = SKILL_TEXT.split_once("\n---\n").filter(|_| self.plain).map_or(SKILL_TEXT, |(_, body)| body);
        context.ui.print_text(body).map(|()| ExitStatus::SUCCESS)
    }
}
