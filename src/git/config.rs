//! Git config that is read without opening a repository.

use std::path::{Path, PathBuf};

use gix::config::{File, Source};

use super::as_path;
use super::command::GitCommand;
use crate::error::{Error, Result};
use crate::settings::ConfigEntries;

/// The user's `internos.*` keys outside any repository.
pub fn read_global_settings() -> Result<ConfigEntries> {
    let mut config = File::from_globals()?;
    config.append(File::from_environment_overrides()?)?;
    Ok(collect_internos_entries(&config))
}

/// The value of `user.name` in `dir`, which is outside any repository. Runs git, which locates the system config.
pub fn read_user_name(dir: &Path) -> Option<String> {
    GitCommand::in_dir(dir).args(["config", "user.name"]).read_optional_stdout().ok().flatten()
}

/// The `internos.*` keys of a file in git-config syntax. Its includes are not followed.
pub fn parse_settings(text: &str, path: &Path) -> Result<ConfigEntries> {
    // Looking up every key takes quadratic time in the number of keys.
    const MAX_BYTES: usize = 64 << 10;
    if text.len() > MAX_BYTES {
        return Err(Error::failed(format!("{} is larger than the limit of {} KiB", path.display(), MAX_BYTES >> 10))
            .with_hint("remove everything except the `internos.*` settings from it"));
    }
    let config = File::from_bytes_no_includes(text.as_bytes(), gix::config::file::Metadata::api(), Default::default());
    let config = config.map_err(|cause| {
        Error::from_cause(&cause)
            .with_context(path.display())
            .with_hint("write it in git-config syntax: `[internos]`, then `key = value` lines")
    })?;
    Ok(collect_internos_entries(&config))
}

pub(super) fn collect_internos_entries(config: &File) -> ConfigEntries {
    let mut entries = ConfigEntries::new();
    // Like git, ignore the config of a repository that another user owns.
    let sections = config.sections_by_name("internos").into_iter().flatten();
    for section in sections.filter(|section| gix::config::section::is_trusted(section.meta())) {
        let prefix =
            section.header().subsection_name().map_or("internos".to_owned(), |name| format!("internos.{name}"));
        let names: std::collections::BTreeSet<_> =
            section.value_names().map(|name| name.to_ascii_lowercase()).collect();
        for name in names {
            let is_implicit = matches!(section.value_implicit(&name), Some(None));
            let values = if is_implicit { vec!["true".into()] } else { section.values(&name) };
            entries.extend(values.iter().map(|value| (format!("{prefix}.{name}"), value.to_string())));
        }
    }
    entries
}

fn read_local_configs(git_dir: &Path) -> impl Iterator<Item = File> {
    let read_file = |name| File::from_path_no_includes(git_dir.join(name), Source::Local).ok();
    ["config.worktree", "config"].into_iter().filter_map(read_file)
}

pub(super) fn read_core_bare(git_dir: &Path) -> bool {
    read_local_configs(git_dir).find_map(|config| config.boolean("core.bare").ok()?).unwrap_or(false)
}

/// The working tree that `core.worktree` sets for a separate `git_dir`, such as a submodule's.
pub(super) fn read_core_worktree(git_dir: &Path) -> Option<PathBuf> {
    let work_dir = read_local_configs(git_dir).find_map(|config| config.string("core.worktree"))?;
    git_dir.join(as_path(&work_dir)).canonicalize().ok()
}

/// Expands a leading `~/` in the setting value `path`, as git does.
pub fn expand_home(path: &str) -> Result<PathBuf> {
    let Some(rest) = path.strip_prefix("~/") else { return Ok(path.into()) };
    let home = gix::path::env::home_dir()
        .ok_or_else(|| Error::failed(format!("cannot expand {path}: HOME is not set")).with_hint("set HOME"))?;
    Ok(home.join(rest))
}

/// The options of `git -c`, which git passes on in shell quoting and gix does not read.
pub(super) fn read_command_line_overrides() -> Vec<String> {
    std::env::var("GIT_CONFIG_PARAMETERS").ok().and_then(|options| shlex::split(&options)).unwrap_or_default()
}
