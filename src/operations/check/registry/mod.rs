//! REGISTRY.md: a generated list of a workspace's workstreams, which is never used as input.

mod page;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::scope::ScopeLevel;
use crate::document::Dir;
use crate::document::paths::serialize_lossy;
use crate::error::{Error, Result};
use crate::git::RepoPaths;
use crate::text;
use crate::workspace::{Environment, Project, list_projects};
use page::{RegistryContent, TIMESTAMP_PREFIX, TITLES};

const REGISTRY_FILE: &str = "REGISTRY.md";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RegistryState {
    Current,
    Written,
    /// The file is missing or differs from the generated text, and was not rewritten.
    Outdated,
}

#[derive(Clone, Debug, Serialize)]
pub struct RegistryResult {
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    pub state: RegistryState,
    #[serde(rename = "workstreams")]
    pub workstream_count: usize,
    /// The diff that writing would apply, if `state` is `Outdated`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// The expected content of the registries.
pub struct RegistryPlan {
    registries: Vec<GeneratedRegistry>,
    /// The errors of the files that could not be read and were omitted.
    pub read_errors: Vec<Error>,
}

struct GeneratedRegistry {
    dir: Dir,
    /// The generated text, which contains [`TIMESTAMP_PREFIX`] without a timestamp.
    text: String,
    workstream_count: usize,
}

impl RegistryPlan {
    /// Generates the registries of the workspace or container that contains `environment`. A project outside any
    /// workspace has its own registry.
    pub fn discover(environment: &Environment) -> Result<Self> {
        let mut plan = Self { registries: Vec::new(), read_errors: Vec::new() };
        for level in ScopeLevel::discover(environment)? {
            match level {
                ScopeLevel::Project(project) => match project.find_workspace() {
                    Some(workspace) => _ = plan.add_workspace(workspace)?,
                    None => _ = plan.add_registry(project.dir.clone(), project.root(), std::slice::from_ref(&project)),
                },
                ScopeLevel::Workspace(workspace) => _ = plan.add_workspace(&workspace)?,
                ScopeLevel::Container(container, workspaces) => {
                    let add_workspace = |dir: &PathBuf| Ok((Dir::from_root(dir).get_name(), plan.add_workspace(dir)?));
                    let counts = workspaces.iter().map(add_workspace).collect::<Result<Vec<_>>>()?;
                    let workstream_count = counts.iter().map(|(_, count)| count).sum();
                    plan.registries.push(GeneratedRegistry {
                        dir: Dir::from_root(container),
                        text: page::render_container_index(&counts),
                        workstream_count,
                    });
                }
            }
        }
        Ok(plan)
    }

    fn add_workspace(&mut self, workspace: &Path) -> Result<usize> {
        Ok(self.add_registry(
            Dir::from_root(workspace).resolve_child("projects")?,
            workspace,
            &list_projects(workspace),
        ))
    }

    /// Generates one registry, with paths relative to `base`, and returns its number of workstreams.
    fn add_registry(&mut self, dir: Dir, base: &Path, projects: &[Project]) -> usize {
        let mut inventory = RegistryContent::from_projects(projects, base);
        self.read_errors.append(&mut inventory.read_errors);
        let workstream_count = inventory.count_workstreams();
        self.registries.push(GeneratedRegistry { dir, text: inventory.render_page(), workstream_count });
        workstream_count
    }

    /// Compares each generated registry with its file, and writes nothing.
    pub fn compare_files(&self) -> Result<Vec<RegistryResult>> {
        let compare_file = |registry: &GeneratedRegistry| {
            let current_text = registry.read_current_text()?;
            let diff =
                (current_text != registry.text).then(|| text::format_unified_diff(&current_text, &registry.text, 2));
            Ok(registry.to_result(if diff.is_some() { RegistryState::Outdated } else { RegistryState::Current }, diff))
        };
        self.registries.iter().map(compare_file).collect()
    }

    /// Writes the registries that differ in more than their timestamp. If any write is refused, no registry is written.
    pub fn write_files(&self, now: Timestamp) -> Result<Vec<RegistryResult>> {
        // Fails for a repository that git rejects because of its ownership.
        self.registries.iter().try_for_each(|registry| RepoPaths::discover(registry.dir.path()).map(drop))?;
        let is_current = |registry: &GeneratedRegistry| Ok(registry.read_current_text()? == registry.text);
        let current_flags = self.registries.iter().map(is_current).collect::<Result<Vec<_>>>()?;
        let timestamp_line = format!("{TIMESTAMP_PREFIX} {}", now.strftime("%Y-%m-%d %H:%M UTC"));
        let write_file = |(registry, is_current): (&GeneratedRegistry, bool)| {
            if is_current {
                return Ok(registry.to_result(RegistryState::Current, None));
            }
            registry.dir.lock()?.write(REGISTRY_FILE, registry.text.replacen(TIMESTAMP_PREFIX, &timestamp_line, 1))?;
            Ok(registry.to_result(RegistryState::Written, None))
        };
        self.registries.iter().zip(current_flags).map(write_file).collect()
    }
}

impl GeneratedRegistry {
    /// Returns the file's current text, with the timestamp removed. Fails if the file is not a generated registry.
    fn read_current_text(&self) -> Result<String> {
        let text = self.dir.read_lossy(REGISTRY_FILE)?;
        if !text.trim().is_empty() && !text.lines().take(5).any(|line| TITLES.contains(&line.trim())) {
            return Err(Error::refused(format!(
                "{} is not a generated registry",
                self.dir.path().join(REGISTRY_FILE).display()
            ))
            .with_hint("rename it, then run the command again"));
        }
        Ok(text
            .lines()
            .flat_map(|line| [if line.starts_with(TIMESTAMP_PREFIX) { TIMESTAMP_PREFIX } else { line }, "\n"])
            .collect())
    }

    fn to_result(&self, state: RegistryState, diff: Option<String>) -> RegistryResult {
        RegistryResult {
            path: self.dir.path().join(REGISTRY_FILE),
            state,
            workstream_count: self.workstream_count,
            diff,
        }
    }
}
