//! The process context: working directory, environment, clock and standard streams.

use std::path::{Path, PathBuf};

use jiff::ZonedDateTime;
use jiff::civil::Date;

use super::ui::Ui;
use crate::bus::{Bus, CallerIdentity};
use crate::error::{Error, Result};
use crate::git::CommitHook;
use crate::operations::bus_hints::format_shell_hint;
use crate::operations::checkpoint;
use crate::process::clock;
use crate::text::SingleLine;
use crate::workspace::{Environment, EnvironmentOptions, HomeEvent};

pub struct Context {
    pub ui: Ui,
}

impl Context {
    pub fn from_process() -> Self {
        Self { ui: Ui }
    }

    /// Returns the environment variable `name`. An empty value counts as unset.
    pub fn get_var(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().filter(|value| !value.is_empty())
    }

    pub fn get_path_var(&self, name: &str) -> Option<PathBuf> {
        std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub fn get_cwd(&self) -> Result<PathBuf> {
        std::env::current_dir().map_err(|cause| {
            Error::failed(format!("cannot find the current directory: {cause}"))
                .with_hint("change into a directory that exists")
        })
    }

    pub fn get_home_dir(&self) -> Result<PathBuf> {
        self.get_path_var("HOME")
            .ok_or_else(|| Error::failed("HOME is not set").with_hint("set it to your home directory"))
    }

    /// Returns the first program called `name` on `PATH`.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        std::env::split_paths(&self.get_path_var("PATH")?)
            .filter(|dir| dir.is_absolute())
            .map(|dir| dir.join(name))
            .find(|path| path.is_file())
    }

    /// Returns this binary's path. Prefers the entry on `PATH`, which stays valid when an upgrade changes a symlink's
    /// target.
    pub fn find_binary(&self) -> Result<PathBuf> {
        let current_exe = std::env::current_exe().and_then(|path| path.canonicalize());
        let current_exe = current_exe.map_err(|cause| {
            Error::from_cause(&cause).with_context("cannot find the path of the current executable")
        })?;
        Ok(self
            .find_program("git-internos")
            .filter(|path_entry| path_entry.canonicalize().is_ok_and(|real_path| real_path == current_exe))
            .unwrap_or(current_exe))
    }

    /// Returns the `share` directory that is a sibling of this binary's directory.
    pub fn find_share_dir(&self) -> Result<PathBuf> {
        Ok(self.find_binary()?.ancestors().nth(2).unwrap_or(Path::new("/")).join("share"))
    }

    pub fn get_data_home(&self) -> Result<PathBuf> {
        self.get_xdg_dir("XDG_DATA_HOME", ".local/share")
    }

    /// Returns the base directory in `variable`. If `variable` is unset or relative, returns `default_dir` under the
    /// user's home directory.
    pub fn get_xdg_dir(&self, variable: &str, default_dir: &str) -> Result<PathBuf> {
        self.get_path_var(variable)
            .filter(|dir| dir.is_absolute())
            .map_or_else(|| Ok(self.get_home_dir()?.join(default_dir)), Ok)
    }

    pub fn read_environment_options(&self) -> Result<EnvironmentOptions> {
        let roots = self.get_path_var("INTERNOS_WORKSPACE").unwrap_or_default();
        Ok(EnvironmentOptions {
            cwd: self.get_cwd()?,
            git_dir: self.get_path_var("GIT_DIR"),
            work_tree: self.get_path_var("GIT_WORK_TREE"),
            workspace_roots: std::env::split_paths(&roots).filter(|root| !root.as_os_str().is_empty()).collect(),
        })
    }

    pub fn discover_environment(&self) -> Result<Environment> {
        Environment::discover(&self.read_environment_options()?)
    }

    /// Discovers the environment with `dir` as the working directory. `INTERNOS_WORKSPACE` never replaces an explicit path.
    pub fn discover_environment_at(&self, dir: &Path) -> Result<Environment> {
        let dir = &self.find_input_path(dir);
        if !dir.is_dir() {
            return Err(Error::usage(format!("{} is not a directory", dir.display()))
                .with_hint("give the path of a project, a workspace or a container"));
        }
        Environment::from_dir(&self.get_cwd()?.join(dir))
    }

    /// As [`Environment::find_input_path`]. The environment is discovered only if `path` does not exist.
    pub fn find_input_path(&self, path: &Path) -> PathBuf {
        let environment = (!path.exists()).then(|| self.discover_environment().ok()).flatten();
        environment.map_or_else(|| path.to_owned(), |environment| environment.find_input_path(path))
    }

    /// Returns a listener that prints each [`HomeEvent`].
    pub fn get_home_listener(&self) -> impl Fn(&HomeEvent) {
        |event| match event {
            HomeEvent::RemoteUnreachable(error) => self.ui.print_error_as_warning(error),
            _ => self.ui.print_note(event),
        }
    }

    pub fn report_skipped_hooks(&self, hooks: &[CommitHook]) {
        if !hooks.is_empty() {
            self.ui.print_note(format_args!(
                "Committed without {}: home has no code, and the same failure occurs with nothing to commit.",
                hooks.iter().map(|hook| format!("the {} hook", hook.as_str())).collect::<Vec<_>>().join(" and ")
            ));
        }
    }

    /// Reads the caller's bus identity from the environment.
    pub fn read_caller_identity(&self) -> Result<CallerIdentity> {
        CallerIdentity::from_env(|name| self.get_var(name), format_shell_hint)
    }

    pub fn open_bus<'a>(&self, environment: &'a Environment) -> Result<Bus<'a>> {
        Bus::new(environment, self.read_caller_identity()?)
    }

    /// The name of the caller's session; see [`checkpoint::get_session_name`].
    pub fn find_session_name(&self, environment: &Environment) -> Option<SingleLine> {
        checkpoint::get_session_name(&self.open_bus(environment).ok()?)
    }

    pub fn get_local_time(&self) -> ZonedDateTime {
        clock::get_local_time()
    }

    pub fn get_local_date(&self) -> Date {
        self.get_local_time().date()
    }
}
