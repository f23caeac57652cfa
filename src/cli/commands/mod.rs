//! The table of commands. Each command has a file or directory that is named after it.

mod agent_hook;
mod board;
mod card;
mod check;
mod checkpoint;
mod claim;
mod claims;
mod complete_words;
mod completion;
mod decide;
mod delete_trashed_files;
mod doctor;
mod handoff;
mod hooks;
mod inbox;
mod init;
mod knowledge;
mod ls;
mod mcp;
mod project;
mod recall;
mod register;
mod registry;
mod release;
mod resolve;
mod send;
mod session;
mod setup;
mod start;
mod status;
mod task;
mod thread;
mod tidy;
mod version;
mod wait;
mod workstream;
mod worktree;

use clap::{ArgMatches, Command};

use super::{Context, ExitStatus, RunCommand};
use crate::error::{Error, Result};
use crate::operations::harness_setup::HOOK_COMMAND;
use crate::worktree::DELETION_COMMAND;

/// The command that runs if no subcommand is given.
pub(super) const BOARD: CommandEntry = CommandEntry::new::<board::BoardArgs>("board");

/// The commands that `-h` lists, most frequently used first.
pub(super) const USER_GROUPS: &[CommandGroup] = &[
    CommandGroup {
        heading: "Daily work",
        commands: &[
            BOARD,
            CommandEntry::new::<start::StartArgs>("start"),
            CommandEntry::new::<worktree::WorktreeCommand>("worktree"),
            CommandEntry::new::<task::TaskCommand>("task"),
            CommandEntry::new::<recall::RecallArgs>("recall"),
            CommandEntry::new::<status::StatusArgs>("status"),
            CommandEntry::new::<checkpoint::CheckpointArgs>("checkpoint"),
            CommandEntry::new::<decide::DecideArgs>("decide"),
        ],
    },
    CommandGroup {
        heading: "Claims and mail",
        commands: &[
            CommandEntry::new::<claim::ClaimArgs>("claim"),
            CommandEntry::new::<release::ReleaseArgs>("release"),
            CommandEntry::new::<claims::ClaimsArgs>("claims"),
            CommandEntry::new::<send::SendArgs>("send"),
            CommandEntry::new::<inbox::InboxArgs>("inbox"),
            CommandEntry::new::<wait::WaitArgs>("wait"),
            CommandEntry::new::<ls::LsArgs>("ls"),
            CommandEntry::new::<register::RegisterArgs>("register"),
        ],
    },
    CommandGroup {
        heading: "Projects and workstreams",
        commands: &[
            CommandEntry::new::<workstream::WorkstreamCommand>("workstream"),
            CommandEntry::new::<project::ProjectCommand>("project"),
            CommandEntry::new::<resolve::ResolveArgs>("resolve"),
            CommandEntry::new::<tidy::TidyArgs>("tidy"),
            CommandEntry::new::<check::CheckArgs>("check"),
            CommandEntry::new::<registry::RegistryArgs>("registry"),
        ],
    },
    CommandGroup {
        heading: "Handoffs, threads, cards and knowledge",
        commands: &[
            CommandEntry::new::<handoff::HandoffCommand>("handoff"),
            CommandEntry::new::<thread::ThreadCommand>("thread"),
            CommandEntry::new::<card::CardCommand>("card"),
            CommandEntry::new::<session::SessionCommand>("session"),
            CommandEntry::new::<knowledge::KnowledgeCommand>("knowledge"),
        ],
    },
    CommandGroup {
        heading: "Setup and diagnostics",
        commands: &[
            CommandEntry::new::<init::InitArgs>("init"),
            CommandEntry::new::<setup::SetupCommand>("setup"),
            CommandEntry::new::<hooks::HooksCommand>("hooks"),
            CommandEntry::new::<completion::CompletionArgs>("completion"),
            CommandEntry::new::<doctor::DoctorArgs>("doctor"),
            CommandEntry::new::<version::VersionArgs>("version"),
        ],
    },
];

/// The commands that `-h` omits.
const INTERNAL_GROUP: CommandGroup = CommandGroup {
    heading: "Commands that other programs run",
    commands: &[
        CommandEntry::new::<agent_hook::AgentHookArgs>(HOOK_COMMAND),
        CommandEntry::new::<mcp::McpArgs>("mcp"),
        CommandEntry::new::<complete_words::CompleteArgs>("complete-words"),
        CommandEntry::new::<delete_trashed_files::DeleteTrashedFilesArgs>(DELETION_COMMAND),
    ],
};

/// The commands under one heading of `-h` and of the guide.
pub(super) struct CommandGroup {
    pub heading: &'static str,
    pub commands: &'static [CommandEntry],
}

/// A top-level command. Only the invoked command's clap definition is built, which keeps startup fast.
pub(super) struct CommandEntry {
    pub name: &'static str,
    define: fn(Command) -> Command,
    pub run: fn(&mut ArgMatches, &Context) -> Result<ExitStatus>,
}

impl CommandEntry {
    const fn new<T: RunCommand>(name: &'static str) -> Self {
        Self { name, define: T::augment_args, run: parse_and_run::<T> }
    }

    pub fn build_command(&self) -> Command {
        (self.define)(Command::new(self.name))
    }
}

fn parse_and_run<T: RunCommand>(matches: &mut ArgMatches, context: &Context) -> Result<ExitStatus> {
    T::from_arg_matches_mut(matches).map_err(|error| Error::usage(error.to_string()))?.run(context)
}

pub(super) fn list_groups() -> impl Iterator<Item = &'static CommandGroup> {
    USER_GROUPS.iter().chain([&INTERNAL_GROUP])
}

pub(super) fn list_entries() -> impl Iterator<Item = &'static CommandEntry> {
    list_groups().flat_map(|group| group.commands)
}
