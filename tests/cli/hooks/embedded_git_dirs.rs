//! Tracked files with the layout of a bare repository are not treated as a repository.

use super::create_project;

#[test]
fn tracked_bare_layout_is_not_treated_as_repository() {
    for has_commondir in [false, true] {
        let origin = create_project();
        let (root, fake_git_dir) = (origin.with_root_dir(), origin.create_dir("projects/q"));
        let other_repo = root.init_repo("other");
        fake_git_dir.write("PROJECT.md", "# Project: q\n");
        fake_git_dir.write("HEAD", "ref: refs/heads/main\n");
        fake_git_dir.write("objects/keep", "");
        fake_git_dir.write("refs/keep", "");
        let fsmonitor_setting = format!("fsmonitor = \"touch {}/ran; false\"", root.as_str());
        fake_git_dir.write(
            "config",
            format!("[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n{fsmonitor_setting}\n"),
        );
        if has_commondir {
            fake_git_dir.write("commondir", other_repo.with_dir(".git").as_str());
        }
        origin.commit_all();
        root.run_git("clone -q repo clone");
        let (cloned_dir, initial_files) = (root.with_dir("clone/projects/q"), other_repo.read_files());
        cloned_dir.run_internos("hooks install").assert_success().assert_contains("clone/.git/hooks/pre-commit");
        for command in ["init", "start w", "task add t", "worktree create x", "init --state-branch state"] {
            assert!((0..=5).contains(&cloned_dir.run_internos(command).exit_code), "{command}");
        }
        assert!(!root.exists("ran") && !cloned_dir.exists("hooks") && !cloned_dir.exists("internos"));
        assert_eq!(other_repo.read_files(), initial_files);
    }
}

#[test]
fn untracked_bare_repository_in_checkout_is_discovered() {
    let repo = create_project();
    repo.run_git("clone -q --bare . mirror.git");
    repo.with_dir("mirror.git")
        .run_internos("hooks install")
        .assert_success()
        .assert_contains("mirror.git/hooks/pre-commit");
}
