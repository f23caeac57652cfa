//! A temporary directory with its own `HOME`, and helpers that run programs in it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

pub const BINARY: &str = env!("CARGO_BIN_EXE_git-internos");

/// The default home, relative to the primary checkout.
pub const STATE_HOME: &str = "code/.worktrees/internos-state";

/// A directory inside a sandbox. Programs run there with only the sandbox's environment.
#[derive(Clone)]
pub struct TestEnvironment {
    pub path: PathBuf,
    root: PathBuf,
    env: Vec<(String, String)>,
    _guard: Arc<tempfile::TempDir>,
}

/// As [`create_default_sandbox`], with `internos.inTree` set globally: state files are stored in the primary checkout.
pub fn create_in_tree_sandbox() -> TestEnvironment {
    let root = create_default_sandbox();
    root.write("home/.gitconfig", root.read("home/.gitconfig") + "[internos]\ninTree = true\n");
    root
}

/// As [`create_in_tree_repo`], with default settings: state files are stored on a state branch, checked out at [`STATE_HOME`].
pub fn create_default_repo() -> TestEnvironment {
    create_default_sandbox().init_repo("repo")
}

/// Returns the root of a new sandbox. It contains `home/` and `bin/`, which links to the binary and is on `PATH`.
pub fn create_default_sandbox() -> TestEnvironment {
    let guard = tempfile::Builder::new().prefix("internos").tempdir().unwrap();
    let root = guard.path().canonicalize().unwrap();
    let environment = TestEnvironment { path: root.clone(), root, env: Vec::new(), _guard: Arc::new(guard) };
    environment.write("home/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n[protocol \"file\"]\nallow = always\n[advice]\ndetachedHead = false\n");
    environment.create_dir("bin");
    std::os::unix::fs::symlink(BINARY, environment.join("bin/git-internos")).unwrap();
    environment
}

/// Creates a repository with one commit on `main`, in a new sandbox.
pub fn create_in_tree_repo() -> TestEnvironment {
    create_in_tree_sandbox().init_repo("repo")
}

/// Returns a `proptest!` configuration with a fixed seed and `cases` cases.
pub fn create_seeded_config(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x1e7e_2705);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

impl TestEnvironment {
    pub fn with_root_dir(&self) -> Self {
        self.with_dir(&self.root)
    }

    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.join(path)
    }

    /// Returns a copy of this environment whose directory is `path`, which may be relative or absolute and need not
    /// exist.
    pub fn with_dir(&self, path: impl AsRef<Path>) -> Self {
        Self { path: self.join(path), ..self.clone() }
    }

    /// As [`Self::with_dir`], creating the directory.
    pub fn create_dir(&self, path: impl AsRef<Path>) -> Self {
        fs::create_dir_all(self.join(&path)).unwrap();
        self.with_dir(path)
    }

    pub fn with_env(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut environment = self.clone();
        environment.env.push((name.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
        environment
    }

    pub fn as_str(&self) -> &str {
        self.path.to_str().unwrap()
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn write_script(&self, path: &str, content: &str) {
        // Write from a child process: a descriptor of this process could leak into another test's fork and cause
        // `ETXTBSY`.
        self.create_dir(Path::new(path).parent().unwrap());
        self.run_with_input("sh", ["-c", "cat >\"$0\"", path], content).assert_success();
        fs::set_permissions(self.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.join(path).symlink_metadata().is_ok()
    }

    /// Builds a command that runs in this directory. `INTERNOS_TEST_GIT` names the directory of another git to test
    /// with.
    pub fn build_command(&self, program: impl AsRef<OsStr>) -> Command {
        let git_dir = std::env::var_os("INTERNOS_TEST_GIT").map(PathBuf::from);
        let inherited_path = std::env::var_os("PATH").unwrap();
        let path = [self.root.join("bin")].into_iter().chain(git_dir).chain(std::env::split_paths(&inherited_path));
        let mut command = Command::new(program);
        command.current_dir(&self.path).env_clear().env("PATH", std::env::join_paths(path).unwrap());
        command
            .env("HOME", self.root.join("home"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TZ", "UTC")
            .env("LC_ALL", "C.UTF-8");
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, program: &str, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> CommandOutput {
        self.run_with_input(program, args, "")
    }

    pub fn run_with_input(
        &self,
        program: &str,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: impl Into<Vec<u8>>,
    ) -> CommandOutput {
        let mut command = assert_cmd::Command::from_std(self.build_command(program));
        let output =
            command.args(args).write_stdin(input).timeout(std::time::Duration::from_secs(300)).output().unwrap();
        CommandOutput {
            exit_code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            root: self.root.to_str().unwrap().to_owned(),
        }
    }

    /// Runs `git internos` with `args`, which are split into words as a shell would.
    pub fn run_internos(&self, args: &str) -> CommandOutput {
        self.try_run_git(&format!("internos {args}"))
    }

    pub fn try_run_git(&self, args: &str) -> CommandOutput {
        self.run("git", shlex::split(args).unwrap())
    }

    /// Runs git, which must succeed, and returns its stdout without the trailing newline.
    #[track_caller]
    pub fn run_git(&self, args: &str) -> String {
        self.try_run_git(args).assert_success().trim_stdout().to_owned()
    }

    pub fn run_shell(&self, script: &str) -> CommandOutput {
        self.run("sh", ["-ec", script])
    }

    /// Creates a repository with one commit at `path`.
    pub fn init_repo(&self, path: &str) -> Self {
        let repo = self.create_dir(path);
        repo.run_git("init -q");
        repo.commit_file("README.md", "readme\n");
        repo
    }

    /// Writes and commits one file, and returns the commit's id.
    #[track_caller]
    pub fn commit_file(&self, path: &str, content: &str) -> String {
        self.write(path, content);
        self.run("git", ["add", "--", path]).assert_success();
        self.run("git", ["commit", "-qm", &format!("Change {path}")]).assert_success();
        self.run_git("rev-parse HEAD")
    }

    #[track_caller]
    pub fn commit_all(&self) {
        self.run_git("add -A");
        self.run_git("commit -qm 'Change everything'");
    }
}

/// A command's exit code and output. `Display` prints them for snapshots, with the sandbox's path replaced by `$ROOT`.
#[must_use]
pub struct CommandOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    root: String,
}

/// A [`CommandOutput`] whose exit code has been checked.
pub struct CheckedOutput(CommandOutput);

impl CommandOutput {
    #[track_caller]
    pub fn assert_success(self) -> CheckedOutput {
        self.assert_exit_code(0)
    }

    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> CheckedOutput {
        assert_eq!(self.exit_code, code, "\n{self}");
        CheckedOutput(self)
    }
}

impl CheckedOutput {
    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn assert_contains(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?} in\n{}", self.0);
        self
    }

    #[track_caller]
    pub fn assert_not_contains(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "did not expect {text:?} in\n{}", self.0);
        self
    }

    pub fn trim_stdout(&self) -> &str {
        self.stdout.trim_end_matches('\n')
    }

    #[track_caller]
    pub fn parse_json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in\n{}", self.0))
    }
}

impl std::ops::Deref for CheckedOutput {
    type Target = CommandOutput;

    fn deref(&self) -> &CommandOutput {
        &self.0
    }
}

impl std::fmt::Display for CommandOutput {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let stderr = if self.stderr.is_empty() { String::new() } else { format!("--- stderr\n{}", self.stderr) };
        write!(f, "{}", format!("{}{stderr}--- exit {}", self.stdout, self.exit_code).replace(&self.root, "$ROOT"))
    }
}
