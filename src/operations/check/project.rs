//! All checks of one project.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::declarations::Coverage;
use super::finding::{CheckFinding, FindingFactory};
use super::problem::{CheckErrorKind, CheckProblem};
use super::stale::{STALE_DAYS, StalenessChecker};
use super::workstream::{self, WorkstreamSummary};
use super::{CheckOptions, ProjectCheckResult, declarations, sizes, tags};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::settings::{Settings, TEAM_SETTINGS_FILE};
use crate::workspace::size::{EXTRA_FILES, LimitedFileKind, SizeLimits};
use crate::workspace::{Project, SharedInbox, Workstream, ensure_no_conflict_markers, layout};

pub(super) struct ProjectChecker<'a> {
    project: &'a Project,
    home: Option<Repo>,
    config: CheckConfig,
    now: i64,
    factory: FindingFactory,
    findings: Vec<CheckFinding>,
}

/// The values from the project's settings.
struct CheckConfig {
    settings: Settings,
    limits: SizeLimits,
    stale_days: Option<usize>,
}

impl CheckConfig {
    fn new(settings: Settings, options: CheckOptions) -> Result<Self> {
        let configured_days = settings.get_string(&STALE_DAYS).map(|_| settings.get_number(&STALE_DAYS)).transpose()?;
        Ok(Self {
            limits: SizeLimits::from_settings(&settings)?,
            stale_days: options.stale_days.or(configured_days),
            settings,
        })
    }
}

impl<'a> ProjectChecker<'a> {
    pub fn new(project: &'a Project, caller_root: Option<&Path>, options: CheckOptions) -> Self {
        let factory = FindingFactory::new(project, caller_root);
        let mut findings = Vec::new();
        let home_result =
            project.discover_home().and_then(|home| home.as_ref().map(Repo::read_settings).transpose().map(|_| home));
        let home = home_result.unwrap_or_else(|error| {
            findings.push(factory.for_project_file(".git").convert_read_error(&error));
            None
        });
        let settings = project.load_settings(home.as_ref());
        let config =
            settings.clone().and_then(|settings| CheckConfig::new(settings, options)).unwrap_or_else(|error| {
                let is_user_setting = settings.is_ok_and(|all_settings| {
                    CheckConfig::new(Settings { team_entries: Vec::new(), ..all_settings }, options).is_err()
                });
                let file = if is_user_setting { get_git_config_path(home.as_ref()) } else { TEAM_SETTINGS_FILE.into() };
                findings.push(factory.for_project_file(&file).convert_error(CheckErrorKind::InvalidSetting, &error));
                CheckConfig::new(Settings::default(), options).expect("the defaults are valid")
            });
        Self { project, home, config, now: options.now.as_second(), factory, findings }
    }

    /// Checks `workstream`, and skips the files of its project.
    pub fn check_workstream(mut self, workstream: &Workstream) -> ProjectCheckResult {
        let workstreams = self.check_workstreams(vec![workstream.clone()]);
        self.check_declarations(&workstreams, Coverage::OneWorkstream);
        ProjectCheckResult {
            factory: self.factory,
            findings: self.findings,
            workstreams,
            untagged_workstreams: Vec::new(),
        }
    }

    /// Checks the project and its workstreams. `parent_dirs` contains the ancestors of every project in the scope.
    pub fn check_project(mut self, parent_dirs: &HashSet<&Path>) -> ProjectCheckResult {
        self.check_project_file();
        self.check_layout(parent_dirs);
        let all_workstreams = self.project.list_workstreams().unwrap_or_else(|error| {
            self.record_read_error("workstreams", &error);
            Vec::new()
        });
        let workstreams = self.check_workstreams(all_workstreams);
        self.check_declarations(&workstreams, Coverage::AllWorkstreams);
        let (mut findings, untagged_workstreams) = tags::check_task_tags(self.project, &workstreams, &self.factory);
        // The pre-commit hook also checks a STATUS.md and MEMORY.md next to a PROJECT.md.
        for kind in LimitedFileKind::ALL {
            let (file, location) =
                (self.project.dir.read(kind.get_file_name()), self.factory.for_project_file(kind.get_file_name()));
            findings.extend(sizes::check_file_size(kind, &file, &self.config.limits, &location));
        }
        if let Some(home) = &self.home {
            let extra_findings = sizes::check_extra_file_sizes(
                self.project,
                home,
                &self.config.settings,
                &self.config.limits,
                &self.factory,
            );
            let is_user_setting = self.config.settings.is_set_by_user(&EXTRA_FILES);
            let file = if is_user_setting { get_git_config_path(Some(home)) } else { TEAM_SETTINGS_FILE.into() };
            findings.extend(extra_findings.unwrap_or_else(|error| {
                vec![self.factory.for_project_file(&file).convert_error(CheckErrorKind::InvalidSetting, &error)]
            }));
        }
        self.findings.append(&mut findings);
        ProjectCheckResult { factory: self.factory, findings: self.findings, workstreams, untagged_workstreams }
    }

    fn check_workstreams(&mut self, workstreams: Vec<Workstream>) -> Vec<WorkstreamSummary> {
        let (factory, limits) = (&self.factory, &self.config.limits);
        let results = workstreams
            .into_par_iter()
            .with_min_len(32)
            .map(|workstream| workstream::check_workstream_files(workstream, factory, limits));
        let (summaries, findings): (Vec<WorkstreamSummary>, Vec<Vec<CheckFinding>>) = results.unzip();
        self.findings.extend(findings.into_iter().flatten());
        let (project, home, limit_days) = (self.project, self.home.as_ref(), self.config.stale_days);
        self.findings.extend(
            StalenessChecker { project, home, factory, limit_days, now: self.now }.check_workstreams(&summaries),
        );
        summaries
    }

    fn check_declarations(&mut self, workstreams: &[WorkstreamSummary], coverage: Coverage) {
        match declarations::check_worktree_declarations(
            self.project,
            &self.config.settings,
            workstreams,
            coverage,
            &self.factory,
        ) {
            Ok(mut findings) => self.findings.append(&mut findings),
            Err(error) => self
                .findings
                .push(self.factory.for_project_file("code").convert_error(CheckErrorKind::UnreadableWorktrees, &error)),
        }
    }

    fn check_project_file(&mut self) {
        let location = self.factory.for_project_file(Project::FILE);
        let inbox = match self.project.dir.read(Project::FILE) {
            Ok(Some(text)) => {
                let conflict = ensure_no_conflict_markers(&location.get_path(), &text).err();
                self.findings
                    .extend(conflict.map(|error| location.convert_error(CheckErrorKind::MergeConflict, &error)));
                SharedInbox::parse(&text)
            }
            Ok(None) => return self.findings.push(location.create_finding(CheckProblem::MissingProjectFile)),
            Err(error) => return self.record_read_error(Project::FILE, &error),
        };
        let problem = if inbox.is_effective() {
            CheckProblem::SharedInbox { platforms: inbox.platforms }
        } else if inbox.is_partially_configured() {
            CheckProblem::IncompleteSharedInbox
        } else {
            return;
        };
        self.findings.push(location.create_finding(problem).with_line(inbox.line));
    }

    fn check_layout(&mut self, parent_dirs: &HashSet<&Path>) {
        let root = self.project.root();
        let mut add_finding =
            |file: &str, problem| self.findings.push(self.factory.for_project_file(file).create_finding(problem));
        if !self.project.has_agents_file() {
            add_finding(Project::AGENTS_FILE, CheckProblem::MissingAgentsFile);
        }
        if !root.join("workstreams").is_dir() && !parent_dirs.contains(self.project.layout_root.as_path()) {
            add_finding("workstreams", CheckProblem::MissingWorkstreamsDir);
        }
        let archive = format!("workstreams/{}", layout::ARCHIVE_DIR);
        if root.join(&archive).is_dir() {
            add_finding(&archive, CheckProblem::ArchiveSkipped);
        }
    }

    fn record_read_error(&mut self, file: &str, error: &Error) {
        self.findings.push(self.factory.for_project_file(file).convert_read_error(error));
    }
}

/// Returns the file that `git config` edits in `home`.
fn get_git_config_path(home: Option<&Repo>) -> PathBuf {
    home.map_or_default(|home| home.common_dir.join("config"))
}
