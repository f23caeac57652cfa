//! Tests of the `worktree` commands, and their shared fixtures.

mod branch_reuse;
mod checkout;
#[cfg(target_os = "linux")]
mod crash_recovery;
mod create;
mod directory;
mod included_files;
mod land;
mod landed;
mod list;
mod property;
mod prune_safety;
mod relocation;
mod repo_layouts;
mod restore;
mod submodules;
mod trash;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use crate::sandbox::{TestEnvironment, create_in_tree_repo, create_in_tree_sandbox};

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n";

/// Returns `LINES` with the replacements in `edits` applied.
fn replace_lines(edits: &[(&str, &str)]) -> String {
    LINES
        .lines()
        .map(|line| format!("{}\n", edits.iter().find(|(old, _)| *old == line).map_or(line, |(_, new)| new)))
        .collect()
}

/// Creates a repository with the files `a` and `b`, and ignore rules.
fn create_project() -> TestEnvironment {
    add_fixture_files(create_in_tree_repo())
}

fn add_fixture_files(repo: TestEnvironment) -> TestEnvironment {
    repo.write("a", LINES);
    repo.write("b", "b\n");
    repo.write(".gitignore", ".env\n*.log\nscratch/\nnode_modules\n__pycache__/\ntarget/\n.venv/\n");
    repo.commit_all();
    repo
}

/// Returns a clone of a bare `origin.git`, created with `flags`.
fn create_clone(flags: &str) -> TestEnvironment {
    let root = create_in_tree_sandbox();
    add_fixture_files(root.init_repo("seed"));
    root.run_git("clone -q --bare seed origin.git");
    root.with_dir("origin.git").run_git("config uploadpack.allowFilter true");
    root.run_git(&format!("clone -q {flags} file://{}/origin.git repo", root.as_str()));
    root.with_dir("repo")
}

impl TestEnvironment {
    #[track_caller]
    pub fn create_worktree(&self, args: &str) -> TestEnvironment {
        self.with_dir(self.run_internos(&format!("worktree create {args}")).assert_success().trim_stdout())
    }

    /// Creates the worktree `name` with one commit, and merges that commit into main.
    fn create_landed_worktree(&self, name: &str) -> TestEnvironment {
        let worktree = self.create_worktree(name);
        worktree.commit_file(&format!("{name}.txt"), "work\n");
        self.run_git(&format!("merge -q --no-ff --no-edit feat/{name}"));
        worktree
    }

    fn squash_merge(&self, branch: &str) {
        self.run_git(&format!("merge -q --squash {branch}"));
        self.run_git("commit -qm 'Squashed'");
    }

    /// Returns the `worktree list` row for `name`, and asserts that it matches the plan of `prune`.
    #[track_caller]
    fn get_worktree_status(&self, name: &str) -> Value {
        let find_row = |command| {
            let rows = self.run_internos(command).assert_success().parse_json();
            rows.as_array()
                .unwrap()
                .iter()
                .find(|row| row["name"] == name)
                .unwrap_or_else(|| panic!("no {name} in {rows}"))
                .clone()
        };
        let (list_row, prune_row) = (find_row("worktree list --all --json"), find_row("worktree prune --all --json"));
        assert_eq!(list_row["verdict"], prune_row["verdict"]);
        assert_eq!(prune_row["action"] == "remove", list_row["verdict"] == "landed");
        list_row
    }

    /// Asserts `verdict` and `reason`, and that `prune --yes` leaves `worktree` unchanged.
    #[track_caller]
    fn assert_kept(&self, worktree: &TestEnvironment, verdict: &str, reason: &str) {
        let status = self.get_worktree_status(worktree.path.file_name().unwrap().to_str().unwrap());
        assert!(status["verdict"] == verdict && status["reasons"].to_string().contains(reason), "{status:#}");
        let files_before = worktree.read_files();
        self.run_internos("worktree prune --all --yes").assert_success();
        assert_eq!(worktree.read_files(), files_before);
    }

    /// Asserts that `worktree` has landed by the method `merge_method`, and that `prune --yes` removes it.
    #[track_caller]
    fn assert_pruned(&self, worktree: &TestEnvironment, merge_method: &str) {
        let status = self.get_worktree_status(worktree.path.file_name().unwrap().to_str().unwrap());
        assert!(status["verdict"] == "landed" && status["landed_by"] == merge_method, "{status:#}");
        self.run_internos("worktree prune --all --yes").assert_success().assert_contains("Removed");
        assert!(!worktree.exists(""));
        assert!(!self.run_git("worktree list").contains(&format!("{} ", worktree.as_str())));
    }

    /// Returns every file and symlink under this directory, except `.git`, with its mode and content.
    pub fn read_files(&self) -> BTreeMap<String, String> {
        fn collect_files(root: &Path, dir: &Path, files: &mut BTreeMap<String, String>) {
            for path in std::fs::read_dir(dir)
                .into_iter()
                .flatten()
                .map(|entry| entry.unwrap().path())
                .filter(|path| *path != root.join(".git"))
            {
                let metadata = path.symlink_metadata().unwrap();
                let content = match std::fs::read_link(&path) {
                    Ok(target) => format!("-> {}", target.display()),
                    Err(_) if metadata.is_dir() => {
                        collect_files(root, &path, files);
                        continue;
                    }
                    Err(_) => std::fs::read(&path).unwrap().escape_ascii().to_string(),
                };
                files.insert(
                    format!("{:?}", path.strip_prefix(root).unwrap()),
                    format!("{:o} {content}", metadata.permissions().mode()),
                );
            }
        }
        let mut files = BTreeMap::new();
        collect_files(&self.path, &self.path, &mut files);
        files
    }

    /// Expires every reflog and collects garbage, so that only commits reachable from refs remain.
    fn collect_garbage(&self) {
        self.run_git("reflog expire --expire=now --all");
        self.run_git("gc -q --prune=now");
    }

    /// Runs `script` in a new mount namespace.
    #[cfg(target_os = "linux")]
    fn run_in_mount_namespace(&self, script: &str) -> crate::sandbox::CommandOutput {
        self.run("unshare", ["--map-root-user", "--mount", "sh", "-ec", script])
    }
}
