//! The command line: one file per command, with its arguments, handler and text view.

mod archive_output;
mod arguments;
mod bus_arguments;
mod commands;
mod commit_check;
mod context;
mod help_sections;
mod input;
mod man_pages;
mod suggestions;
mod table;
mod ui;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args, Command, FromArgMatches};

pub use context::Context;

use self::commands::CommandEntry;
use crate::error::Result;

/// The exit code of a command that has printed its result. Every other outcome is an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct ExitStatus(u8);

impl ExitStatus {
    const SUCCESS: Self = Self(0);
    const FINDINGS: Self = Self(1);
}

trait RunCommand: Args + FromArgMatches {
    fn run(self, context: &Context) -> Result<ExitStatus>;
}

fn build_root_command() -> Command {
    Command::new("git-internos")
        .bin_name("git internos")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Context, worktrees and a message bus for coding agents that share a repository")
        .max_term_width(100)
}

/// Builds the complete command tree, for help, man pages and completion.
pub fn build_command_tree() -> Command {
    let root = build_root_command()
        .args(commands::BOARD.build_command().get_arguments())
        .args_conflicts_with_subcommands(true)
        .subcommands(commands::list_entries().map(CommandEntry::build_command))
        .after_help(
            "With no command, this shows the board.\n\
             `git internos COMMAND -h` explains a command; `man git-internos` is the guide.",
        );
    let template = build_help_template(&root);
    root.help_template(template)
}

/// Builds a template that lists the subcommands of `root` by group, since clap lists them under one heading.
fn build_help_template(root: &Command) -> String {
    let (heading_style, name_style) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for group in commands::USER_GROUPS {
        template += &format!("\n{heading_style}{}:{heading_style:#}\n", group.heading);
        for command in group.commands.iter().filter_map(|entry| root.find_subcommand(entry.name)) {
            let about = command.get_about().unwrap_or_default();
            template += &format!("  {name_style}{:<11}{name_style:#} {about}\n", command.get_name());
        }
    }
    template + &format!("\n{heading_style}Options:{heading_style:#}\n{{options}}{{after-help}}")
}

/// Returns the file name and roff source of every man page.
pub fn render_man_pages() -> Vec<(String, String)> {
    let guide_sections: Vec<_> = commands::list_groups()
        .map(|group| (group.heading, group.commands.iter().map(|entry| entry.name).collect()))
        .collect();
    man_pages::render_pages(build_command_tree(), &guide_sections)
}

pub fn main() -> ExitCode {
    let context = Context::from_process();
    let status = dispatch_command(std::env::args_os().collect(), &context).unwrap_or_else(|error| {
        context.ui.print_error(&error);
        ExitStatus(error.kind.get_exit_code())
    });
    ExitCode::from(status.0)
}

fn dispatch_command(args: Vec<OsString>, context: &Context) -> Result<ExitStatus> {
    let entry = args.get(1).and_then(|name| commands::list_entries().find(|entry| name == entry.name));
    let command = entry.map_or_else(build_command_tree, |entry| build_root_command().subcommand(entry.build_command()));
    let mut matches = match command.try_get_matches_from(&args) {
        Ok(matches) => matches,
        Err(usage_error) if !usage_error.use_stderr() => return Ok(context.ui.print_usage(&usage_error)),
        Err(mut usage_error) => {
            let command_tree = build_command_tree();
            if let Some(reordered_args) = suggestions::move_options_after_command(&command_tree, &args) {
                return dispatch_command(reordered_args, context);
            }
            suggestions::add_suggestion(&command_tree, &args, &mut usage_error);
            return Ok(context.ui.print_usage(&usage_error));
        }
    };
    let Some((name, mut matches)) = matches.remove_subcommand() else {
        return (commands::BOARD.run)(&mut matches, context);
    };
    let entry = commands::list_entries().find(|entry| entry.name == name).expect("subcommands come from the entries");
    (entry.run)(&mut matches, context)
}
