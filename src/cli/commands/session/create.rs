use std::path::PathBuf;

use clap::{Args, ValueHint};
use serde::Serialize;

use super::SessionOutput;
use crate::cards::RepoName;
use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::commands::card::{CARD_HELP_SECTIONS, CardRefArgs};
use crate::cli::commands::worktree::{complete_repo_names, create_with_progress, print_create_result};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::git::{BranchName, Repo};
use crate::operations::sessions::{self, SessionRequest};
use crate::text::{format_count, quote_for_shell};

/// Create a session for a card in one repository
///
/// The card must have an open task. The first open task is listed under In progress and the others under Next, and the
/// session's path is added to the card. The session id is `CARD-REPO`.
///
/// Without --worktree, creates a worktree named after the session, as `worktree create` does. The tmux session is
/// started later, by `session attach` or `session restore`.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct SessionCreateArgs {
    #[command(flatten)]
    card: CardRefArgs,
    /// Repository name [default: the repository of --worktree, the card's `repo`, or the current repository]
    #[arg(long, value_name = "NAME", add = complete_repo_names())]
    repo: Option<RepoName>,
    /// Branch name [default: the branch of --worktree, or feat/ followed by the card's file name]
    #[arg(long)]
    branch: Option<BranchName>,
    /// Use this existing directory as the worktree
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    worktree: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Start card 7 in a new worktree", "git internos session create --card 007"),
        ("Use the current checkout", "git internos session create --card 007 --repo api --worktree ."),
    ],
    exit_codes: &[
        (1, "The card or worktree is missing, the card has no open task, or the session already exists."),
        (5, "Several cards have that id, or the project has several code repositories."),
    ],
    ..CARD_HELP_SECTIONS
};

#[derive(Serialize)]
struct SessionCreateOutput<'a> {
    #[serde(flatten)]
    session: SessionOutput<'a>,
    #[serde(rename = "tasks_loaded")]
    task_count: usize,
}

impl RunCommand for SessionCreateArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let cwd = context.get_cwd()?;
        let worktree = self.worktree.map(|dir| cwd.join(dir));
        let request =
            SessionRequest { card: self.card.into_card_ref(), repo: self.repo, branch: self.branch, worktree };
        let environment = self.project.load_environment(context)?;
        let session =
            sessions::create_session(&environment, &request, context.get_local_date(), |manager, worktree_request| {
                create_with_progress(&environment, manager, worktree_request)
                    .inspect(|result| print_create_result(context, result))
            })?;
        let output = SessionCreateOutput {
            session: SessionOutput::from_session(&session),
            task_count: session.parse_progress().iter_open_tasks().count(),
        };
        // A branch mismatch is only a warning: sessions may share a checkout by switching between its branches.
        let current_branch =
            Repo::discover(&output.session.worktree).ok().flatten().and_then(|repo| repo.find_working_branch());
        if let Some((requested_branch, current_branch)) = request.branch.zip(current_branch)
            && requested_branch != current_branch
        {
            context.ui.print_warning(format_args!(
                "the worktree is on {current_branch}; switch it to {requested_branch} before you start"
            ));
        }
        context.ui.print_result(self.format.get_or_detect(context), &output, |output| {
            format!(
                "Created session {} with {} in {}\nAttach with: git internos session attach {}",
                session.get_id(),
                format_count(output.task_count, "task"),
                output.session.worktree.display(),
                quote_for_shell(session.get_id())
            )
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}
