//! Suggestions after a command-line parse error. None of this runs if parsing succeeds.

use std::ffi::OsString;

use clap::Command;
use clap::error::{ContextKind, ContextValue, ErrorKind};

/// Groups of synonymous command names.
const SYNONYMS: &[&[&str]] = &[
    &["create", "add", "new"],
    &["remove", "rm", "delete"],
    &["list", "ls"],
    &["release", "unclaim"],
    &["inbox", "mail"],
    &["land", "merge"],
];

/// Returns the most deeply nested subcommand in `args[1..]`, and the index after its name.
fn find_innermost_command<'a>(root: &'a Command, args: &[OsString]) -> (&'a Command, usize) {
    let (mut command, mut end) = (root, 1);
    while let Some(subcommand) = args.get(end).and_then(|word| command.find_subcommand(word)) {
        (command, end) = (subcommand, end + 1);
    }
    (command, end)
}

/// Returns `args` with the options of `root` moved after the subcommand name. Returns `None` unless the options precede
/// a subcommand, as git's global options do.
pub(super) fn move_options_after_command(root: &Command, args: &[OsString]) -> Option<Vec<OsString>> {
    let mut command_index = 1;
    while let Some(word) = args.get(command_index)?.as_encoded_bytes().strip_prefix(b"--") {
        let name = word.split(|byte| *byte == b'=').next()?;
        let option = root.get_arguments().find(|option| option.get_long().map(str::as_bytes) == Some(name))?;
        command_index += if name == word && option.get_action().takes_values() { 2 } else { 1 };
    }
    let mut reordered_args = [&args[..1], &args[command_index..]].concat();
    let (_, end) = find_innermost_command(root, &reordered_args);
    reordered_args.splice(end..end, args[1..command_index].iter().cloned());
    (command_index > 1 && end > 1).then_some(reordered_args)
}

/// Replaces clap's spelling-based tip in `error` with the command or option that the user probably intended.
pub(super) fn add_suggestion(root: &Command, args: &[OsString], error: &mut clap::Error) {
    let (command, end) = find_innermost_command(root, args);
    let context = [ContextKind::InvalidSubcommand, ContextKind::InvalidArg].map(|kind| error.get(kind));
    let [Some(ContextValue::String(word)), _] = context else {
        let [_, Some(ContextValue::String(word))] = context else { return };
        let tip = (error.kind() == ErrorKind::UnknownArgument).then(|| suggest_argument(&args[1..end], word));
        if let Some(tip) = tip.flatten() {
            // Remove the usage line too, since it would also suggest the similarly spelled option.
            [ContextKind::SuggestedArg, ContextKind::Usage].into_iter().for_each(|kind| drop(error.remove(kind)));
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        return;
    };
    let Some(suggestions) = find_matching_commands(root, command, word) else { return };
    error.remove(ContextKind::SuggestedSubcommand);
    if !suggestions.is_empty() {
        error.insert(ContextKind::SuggestedSubcommand, ContextValue::Strings(suggestions));
    }
}

/// Returns the commands under `parent` that match `word` or a synonym. Returns `None` if `word` is unknown, and so may
/// be a typo.
fn find_matching_commands(root: &Command, parent: &Command, word: &str) -> Option<Vec<String>> {
    let exact_name = [word];
    let synonyms = SYNONYMS.iter().find(|words| words.contains(&word));
    let find_subcommands = |parent: &Command, words: &[&str]| -> Vec<String> {
        parent.get_subcommands().map(Command::get_name).filter(|name| words.contains(name)).map(str::to_owned).collect()
    };
    let find_nested_commands = |words: &[&str]| -> Vec<String> {
        let find_in_group = |group: &Command| -> Vec<String> {
            find_subcommands(group, words).iter().map(|name| format!("{} {name}", group.get_name())).collect()
        };
        root.get_subcommands().flat_map(find_in_group).collect()
    };
    let words = synonyms.copied().unwrap_or(&exact_name);
    let (local_matches, nested_matches) = (find_subcommands(parent, words), find_nested_commands(words));
    if local_matches.is_empty() && parent.get_name() == root.get_name() {
        return Some(nested_matches).filter(|matches| !matches.is_empty());
    }
    (!local_matches.is_empty() || !nested_matches.is_empty()).then_some(local_matches)
}

fn suggest_argument(command: &[OsString], word: &str) -> Option<String> {
    let command = command.join(" ".as_ref());
    if word == "--project" {
        return Some(format!("`git -C DIR internos {}` runs it in another directory", command.display()));
    }
    (command == "worktree prune" && (matches!(word, "--force" | "-f") || !word.starts_with('-'))).then(|| {
        "`--yes` removes every landed worktree; `git internos worktree remove NAME` removes one, landed or not"
            .to_owned()
    })
}
