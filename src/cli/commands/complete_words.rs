use std::ffi::OsString;

use clap::Args;

use crate::cli::{Context, ExitStatus, RunCommand, build_command_tree};
use crate::error::Result;

/// Print the completions of the last word, one per line with a tab and its description
#[derive(Args, Debug)]
#[command(hide = true)]
pub struct CompleteArgs {
    #[arg(last = true, required = true)]
    words: Vec<OsString>,
}

impl RunCommand for CompleteArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let last_index = self.words.len();
        let is_option = self.words[last_index - 1].as_encoded_bytes().starts_with(b"-");
        let words = std::iter::once("git-internos".into()).chain(self.words).collect();
        let candidates = clap_complete::engine::complete(
            &mut build_command_tree(),
            words,
            last_index,
            context.get_cwd().ok().as_deref(),
        )
        .unwrap_or_default();
        let mut lines = String::new();
        for candidate in candidates.iter().filter(|candidate| !candidate.is_hide_set()) {
            let (value, help) = (
                candidate.get_value().to_string_lossy(),
                candidate.get_help().map(ToString::to_string).unwrap_or_default(),
            );
            if !value.contains(char::is_control) && (is_option || !value.starts_with('-')) {
                lines.push_str(&format!("{value}\t{}\n", help.lines().next().unwrap_or_default()));
            }
        }
        context.ui.print_text(&lines).map(|()| ExitStatus::SUCCESS)
    }
}
