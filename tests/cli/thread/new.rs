use super::{append_entry, create_thread_repo, read_status};
use crate::sandbox::create_in_tree_repo;

#[test]
fn new_derives_slug_and_request_from_description() {
    let repo = create_in_tree_repo();
    let request = "Why is  *login* slow?\r\n$HOME `x`";
    let dir = repo.with_dir(repo.run("git", ["internos", "thread", "new", request]).assert_success().trim_stdout());
    assert!(dir.as_str().ends_with("-why-is-login-slow-home-x") && dir.path.parent() == Some(&repo.join(".work")));
    assert!(dir.read("brief.md").contains(&format!("## Request\n\n{request}\n")));
    assert!(dir.read("PROTOCOL.md").contains("thread append"));
    assert_eq!(repo.run_git("status --porcelain"), "");
}

#[test]
fn new_resumes_exact_slug_from_any_worktree() {
    let (repo, dir) = create_thread_repo();
    assert_eq!(read_status(&repo)["state"], "empty");
    repo.run_git("worktree add -q ../linked");
    let linked_worktree = repo.with_root_dir().create_dir("linked/deep");
    let brief = dir.read("brief.md");
    for _ in 0..2 {
        assert_eq!(
            linked_worktree
                .run_shell("echo 'a second request' | git internos thread new t --request -")
                .assert_success()
                .trim_stdout(),
            dir.as_str()
        );
        assert_eq!(dir.read("brief.md"), format!("{brief}\n## Request (added)\n\na second request\n"));
    }
    append_entry(&linked_worktree, "a", "", &["go -> @b"]).assert_success();
    assert_eq!(repo.run_internos("thread list --json").assert_success().parse_json()[0]["open"][0], "b");
    repo.with_root_dir()
        .run_internos(&format!("thread show {}", dir.as_str()))
        .assert_success()
        .assert_contains("the request")
        .assert_contains("- go → @b");

    repo.run_internos("thread new fix-auth").assert_success();
    repo.run_internos("thread next auth").assert_exit_code(4).assert_contains("thread list");
    assert_eq!(repo.run_internos("thread new auth --json").assert_success().parse_json()["created"], true);
    repo.create_dir(".work/20200101-000000-auth");
    repo.run_internos("thread next auth").assert_exit_code(5);
    repo.run_internos("thread next 20200101-000000-auth").assert_success();
}

#[test]
fn new_refuses_when_descriptions_share_slug() {
    let repo = create_in_tree_repo();
    let prefix = "one two three four five six seven eight";
    repo.run_internos(&format!("thread new '{prefix} nine'")).assert_success();
    repo.run_internos(&format!("thread new '{prefix} nine'")).assert_success().assert_contains("Resumed");
    repo.run_internos(&format!("thread new '{prefix} ten'")).assert_exit_code(5).assert_contains("--slug");
}

#[test]
fn concurrent_new_creates_one_thread() {
    let repo = create_in_tree_repo();
    repo.run_shell("for n in 1 2 3 4 5 6; do TZ=UTC-$n git internos thread new t & done; wait").assert_success();
    assert_eq!(std::fs::read_dir(repo.join(".work")).unwrap().count(), 1);
}

#[test]
fn new_rejects_path_traversal_and_symlink() {
    let repo = create_in_tree_repo();
    repo.run_internos("thread new ../up").assert_exit_code(2);
    repo.run_internos("thread new '?!'").assert_exit_code(2);
    assert!(!repo.exists(".work"));
    std::os::unix::fs::symlink(repo.with_root_dir().create_dir("outside").path, repo.join(".work")).unwrap();
    repo.run_internos("thread new t").assert_exit_code(5).assert_contains("resolves outside");
}
