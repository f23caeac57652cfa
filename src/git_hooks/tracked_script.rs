//! Adds one line, which contains no machine-specific path, to a hook script that the team shares.

use std::fs;
use std::path::Path;

use super::{HookEvent, shim};
use crate::document::{Dir, insert_lines, replace_file};
use crate::error::{PathContext, Result};

const MARKER: &str = "# git-internos";
const NEW_SCRIPT_HEADER: &str = "#!/bin/sh\n# Created by `git internos hooks install`.\n";

/// Returns the line that calls the private shim. It is a no-op in a clone where the hooks are not installed.
pub(super) fn format_shim_call(event: HookEvent) -> String {
    let shim = format!("$(git rev-parse --git-common-dir)/internos-hooks/{}", event.as_str());
    format!("internos=\"{shim}\" && [ ! -x \"$internos\" ] || \"$internos\" \"$@\" || exit {MARKER}")
}

pub(super) fn has_shim_call(script: &str) -> bool {
    script.lines().any(is_shim_call)
}

fn is_shim_call(line: &str) -> bool {
    line.trim_end().ends_with(MARKER)
}

/// Whether `script` is a shell script and not a symlink, whose target may be shared by several events.
pub(super) fn is_editable_script(script: &Path) -> bool {
    !script.is_symlink() && script.is_file() && fs::read_to_string(script).is_ok_and(|text| is_shell_script(&text))
}

/// Inserts the shim call at the top of the script, where no `exit` or `exec` can skip it. Returns whether it was added.
pub(super) fn add_shim_call(scripts_dir: &Dir, event: HookEvent) -> Result<bool> {
    let path = scripts_dir.path().join(event.as_str());
    if path.symlink_metadata().is_err() {
        scripts_dir.create()?;
        return replace_file(
            &path,
            format!("{NEW_SCRIPT_HEADER}{}\n", format_shim_call(event)).as_bytes(),
            Some(0o755),
        )
        .map(|()| true);
    }
    if !is_editable_script(&path) || has_shim_call(&shim::read_script(&path)) {
        return Ok(false);
    }
    scripts_dir.edit(event.as_str(), |script| {
        let script = script.unwrap_or_default();
        let offset = script.find('\n').filter(|_| script.starts_with("#!")).map_or(0, |end| end + 1);
        Ok(insert_lines(script, offset, &format!("{}\n", format_shim_call(event))))
    })
}

/// Removes the shim call from the script of `event`. Returns whether the script contained the call.
pub(super) fn remove_shim_call(scripts_dir: &Dir, event: HookEvent) -> Result<bool> {
    let path = scripts_dir.path().join(event.as_str());
    if !has_shim_call(&shim::read_script(&path)) {
        return Ok(false);
    }
    let remove_line = |script: Option<&str>| -> String {
        script.unwrap_or_default().split_inclusive('\n').filter(|line| !is_shim_call(line)).collect()
    };
    if remove_line(scripts_dir.read(event.as_str())?.as_deref()) == NEW_SCRIPT_HEADER {
        fs::remove_file(&path).with_path("remove", &path)?
    } else {
        scripts_dir.edit(event.as_str(), |script| Ok(remove_line(script))).map(drop)?
    }
    Ok(true)
}

/// Whether a shell runs `script`. Both husky and git run a script without a `#!` line through sh.
fn is_shell_script(script: &str) -> bool {
    let Some(interpreter) = script.lines().next().and_then(|first_line| first_line.strip_prefix("#!")) else {
        return !script.contains('\0');
    };
    let mut programs = interpreter.split_whitespace().filter_map(|word| word.rsplit('/').next());
    script.contains('\n') && programs.any(|program| ["sh", "bash", "dash", "zsh", "ksh"].contains(&program))
}
