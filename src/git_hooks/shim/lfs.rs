//! Sharing the post-checkout hook with Git LFS.
//!
//! `git lfs install` reads the first 1,024 bytes of a hook and trims whitespace. It keeps the file if the result is its
//! own script, overwrites the file if the result is empty, and otherwise fails. Padding moves the shim's generated
//! lines past those bytes.

use std::fs;
use std::path::Path;

use super::{SHEBANG, Shim, is_executable, read_script};
use crate::error::{PathContext, Result};
use crate::git_hooks::HookEvent;
use crate::git_hooks::hooks_dir::get_originals_dir;

const INSPECTED_BYTES: usize = 1024;
/// The shell comment that follows the padding spaces.
const PADDING_COMMENT: &str = "\n# The spaces above let `git lfs install` accept or replace this file. After an edit, run `git internos hooks install`.\n";

fn format_padding() -> String {
    " ".repeat(INSPECTED_BYTES) + PADDING_COMMENT
}

/// Whether `script` is a post-checkout hook as Git LFS writes it: one call, after at most a test for the program.
fn is_lfs_script(script: &str) -> bool {
    let preamble = script.strip_circumfix(SHEBANG, "git lfs post-checkout \"$@\"\n");
    preamble.is_some_and(|preamble| {
        preamble.is_empty() || (preamble.starts_with("command -v git-lfs ") && preamble.lines().count() == 1)
    })
}

/// The script at `path`, if it is the post-checkout hook of Git LFS.
pub fn read_hook(path: &Path) -> Option<String> {
    (!path.is_symlink() && is_executable(path)).then(|| read_script(path)).filter(|script| is_lfs_script(script))
}

/// Returns the `leading_lines` of the shim at `path` with padding, or `None` if the shim needs no padding.
pub(super) fn add_padding(path: &Path, leading_lines: &[u8]) -> Option<Vec<u8>> {
    let hooks_dir =
        path.parent().filter(|dir| dir.ends_with("hooks") && path.ends_with(HookEvent::PostCheckout.as_str()))?;
    if str::from_utf8(leading_lines).is_ok_and(is_lfs_script) {
        return Some([leading_lines, format_padding().as_bytes()].concat());
    }
    // If Git LFS overwrote the shim, the original hook, which the shim runs first, would also stop running.
    let has_original_hook =
        get_originals_dir(hooks_dir).join(HookEvent::PostCheckout.as_str()).symlink_metadata().is_ok();
    let has_lfs = || {
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join("git-lfs").is_file())
    };
    // Git runs a hook that has no `#!` line through sh.
    (leading_lines == SHEBANG.as_bytes() && !has_original_hook && has_lfs()).then(|| format_padding().into())
}

/// The inverse of [`add_padding`]. Returns `None` if `leading_lines` has no padding.
pub(super) fn strip_padding(leading_lines: &[u8]) -> Option<Vec<u8>> {
    // An editor may have trimmed the spaces.
    let script = str::from_utf8(leading_lines).ok()?.strip_suffix(PADDING_COMMENT)?.trim_end_matches(' ');
    Some(if script.is_empty() { SHEBANG } else { script }.into())
}

/// Moves a hook of Git LFS from `original_hook` back to `shim_path`, where it becomes the start of the shim.
pub fn restore_hook(original_hook: &Path, shim_path: &Path) -> Result<()> {
    if read_hook(original_hook).is_none() {
        return Ok(());
    }
    let is_unedited = |shim: Shim| shim.get_added_lines().is_none() && !shim.is_modified(HookEvent::PostCheckout);
    if read_hook(shim_path).is_some() {
        fs::remove_file(original_hook).with_path("remove", original_hook)?;
    } else if Shim::read(shim_path).is_some_and(is_unedited) {
        fs::rename(original_hook, shim_path).with_path("restore", shim_path)?;
    }
    Ok(())
}
