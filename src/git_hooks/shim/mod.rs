//! The shim: the hook script that git runs, which finds and runs the binary.

pub(super) mod lfs;

use std::path::{Path, PathBuf};

use super::HookEvent;
use crate::document::{Dir, compute_hex_digest, replace_file};
use crate::error::Result;
use crate::git::RepoPaths;
use crate::text::quote_for_shell;

const TEMPLATE: &str = include_str!("../../../hooks/shim.sh");
const START_MARKER: &str = "# Installed by git internos;";
const END_MARKER: &str = "# End of git internos.";
const SHEBANG: &str = "#!/bin/sh\n";
const NO_ADDITIONS: &str = "\nhas_additions=\n";
/// Digests of the fixed lines that release 0.1.0 wrote, so that an upgrade does not treat them as edits.
const RELEASED_DIGESTS: [&str; 3] = ["c5577cb56fec6470", "0ead5a89b7e0b680", "a6e22798aacec799"];

/// Returns the directory that stores the shims when another tool owns the hooks directory.
pub(super) fn get_private_dir(repo: &RepoPaths) -> PathBuf {
    // This directory is outside the state directory, which sandboxed agents may write.
    repo.common_dir.join("internos-hooks")
}

pub(super) fn read_script(path: &Path) -> String {
    let bytes = path.is_file().then(|| std::fs::read(path).ok()).flatten();
    String::from_utf8_lossy_owned(bytes.unwrap_or_default())
}

pub(super) fn is_shim(path: &Path) -> bool {
    Shim::read(path).is_some()
}

pub(super) fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// The binary that the shim at `path` tries first.
pub(super) fn read_binary_path(path: &Path) -> Option<PathBuf> {
    shlex::split(read_script(path).lines().find_map(|line| line.strip_prefix("binary="))?)?.pop().map(PathBuf::from)
}

/// A shim on disk, including the lines that users and tools have added around the generated lines.
pub(super) struct Shim {
    leading_lines: Vec<u8>,
    generated_lines: String,
    trailing_lines: Vec<u8>,
    /// Whether there is padding for Git LFS between `leading_lines` and `generated_lines`.
    pub is_padded: bool,
}

impl Shim {
    pub fn read(path: &Path) -> Option<Self> {
        let bytes = (!path.is_symlink() && path.is_file()).then(|| std::fs::read(path).ok())??;
        let lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        let find_marker = |marker: &str, start_index| {
            (start_index..lines.len()).find(|index| lines[*index].starts_with(marker.as_bytes()))
        };
        let start = find_marker(START_MARKER, 0)?;
        let end = find_marker(END_MARKER, start).map_or(lines.len(), |index| index + 1);
        let generated_lines = String::from_utf8_lossy_owned(lines[start..end].concat());
        let leading_lines = lines[..start].concat();
        let unpadded_lines = lfs::strip_padding(&leading_lines);
        Some(Self {
            is_padded: unpadded_lines.is_some(),
            leading_lines: unpadded_lines.unwrap_or(leading_lines),
            generated_lines,
            trailing_lines: lines[end..].concat(),
        })
    }

    /// Returns the script without the generated lines, or `None` if only the shebang remains.
    pub fn get_added_lines(&self) -> Option<Vec<u8>> {
        let added_lines = [self.leading_lines.as_slice(), &self.trailing_lines].concat();
        (added_lines.trim_ascii_end() != SHEBANG.trim_end().as_bytes()).then_some(added_lines)
    }

    /// Whether the generated lines have been edited.
    pub fn is_modified(&self, event: HookEvent) -> bool {
        let is_template_line = |line: &&str| !line.starts_with("binary=") && !line.starts_with("has_additions=");
        let compute_digest = |script: &str| {
            compute_hex_digest(script.lines().filter(is_template_line).collect::<Vec<_>>().join("\n"), 16)
        };
        let actual_digest = compute_digest(&self.generated_lines);
        actual_digest != compute_digest(&render_template(event, None))
            && !RELEASED_DIGESTS.contains(&actual_digest.as_str())
    }

    /// Whether Git LFS may overwrite lines that were added to the file.
    pub fn has_overwritable_lines(&self) -> bool {
        self.is_padded && !self.trailing_lines.is_empty()
    }

    /// Whether lines appended since the shim was written disable the trap that runs the binary.
    pub fn is_trap_disabled(&self) -> bool {
        let trailing_lines = String::from_utf8_lossy(&self.trailing_lines);
        let mut words = trailing_lines.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
        self.generated_lines.contains(NO_ADDITIONS) && words.any(|word| ["exec", "trap"].contains(&word))
    }
}

fn render_template(event: HookEvent, binary: Option<&Path>) -> String {
    let binary = quote_for_shell(binary.unwrap_or(Path::new("")));
    TEMPLATE.trim_prefix(SHEBANG).replace("@EVENT@", event.as_str()).replace("@BINARY@", &binary)
}

/// Writes the generated lines to `path` and preserves the surrounding lines. Returns whether the file changed.
pub(super) fn write_shim(path: &Path, event: HookEvent, binary: Option<&Path>) -> Result<bool> {
    let build_empty_shim = || {
        let leading_lines = lfs::read_hook(path).unwrap_or_else(|| SHEBANG.to_owned()).into();
        Shim { leading_lines, generated_lines: String::new(), trailing_lines: Vec::new(), is_padded: false }
    };
    let (shim, mut generated_lines) =
        (Shim::read(path).unwrap_or_else(build_empty_shim), render_template(event, binary));
    if shim.get_added_lines().is_some() {
        generated_lines = generated_lines.replacen(NO_ADDITIONS, "\nhas_additions=yes\n", 1);
    }
    let padded_lines = shim.trailing_lines.is_empty().then(|| lfs::add_padding(path, &shim.leading_lines)).flatten();
    if shim.generated_lines == generated_lines && shim.is_padded == padded_lines.is_some() && is_executable(path) {
        return Ok(false);
    }
    path.parent().map(|dir| Dir::from_root(dir).create()).transpose()?;
    replace_file(
        path,
        &[&padded_lines.unwrap_or(shim.leading_lines), generated_lines.as_bytes(), &shim.trailing_lines].concat(),
        Some(0o755),
    )
    .map(|()| true)
}
