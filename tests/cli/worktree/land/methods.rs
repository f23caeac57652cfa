//! Merge, squash and rebase, and the commits that they make.

use super::assert_refused;
use crate::sandbox::TestEnvironment;
use crate::worktree::{create_project, replace_lines};

fn commit_as(worktree: &TestEnvironment, author: &str, file: &str, message: &str) {
    worktree.write(file, message);
    worktree.run_git("add -A");
    let author = format!("{author} <{}@example.com>", author.to_lowercase());
    worktree
        .run("git", ["commit", "-q", "--date", "2020-01-02T03:04:05+0530", "--author", &author, "-m", message])
        .assert_success();
}

#[test]
fn land_honors_merge_ff_and_land_method_settings() {
    let cases = [
        ("merge.ff only", "", "fast-forward"),
        ("merge.ff true", "", "fast-forward"),
        ("merge.ff false", "", "merge"),
        ("merge.ff only", "--merge", "merge"),
        ("internos.landMethod Squash", "", "squash"),
        ("internos.landMethod rebase", "", "fast-forward"),
        ("internos.landMethod rebase", "--squash", "squash"),
    ];
    for (setting, option, expected_method) in cases {
        let repo = create_project();
        let tip = repo.create_worktree("w").commit_file("work", "x\n");
        repo.run_git(&format!("config {setting}"));
        let land_json = repo.run_internos(&format!("worktree land w {option} --json")).assert_success().parse_json();
        assert!(
            land_json["landed_by"] == expected_method && land_json["removed"].is_object(),
            "{setting}: {land_json}"
        );
        assert_eq!(repo.run_git("rev-list --merges --count main") == "1", expected_method == "merge");
        assert!(expected_method != "fast-forward" || repo.run_git("rev-parse main") == tip);
    }
}

#[test]
fn land_reports_invalid_method_options() {
    let repo = create_project();
    repo.create_worktree("w").commit_file("work", "x\n");
    repo.commit_file("b", "moved\n");
    repo.run_git("config merge.ff only");
    assert_refused(&repo, "w", "merge.ff is `only`");
    repo.run_internos("worktree land w --squash --rebase").assert_exit_code(2);
    repo.run_internos("worktree land w --rebase -m text").assert_exit_code(2);
    repo.run_internos("worktree land w -m ' '").assert_exit_code(2).assert_contains("message is empty");
    repo.run_git("config internos.landMethod octopus");
    repo.run_internos("worktree land w").assert_exit_code(1).assert_contains("internos.landMethod is `octopus`");
}

#[test]
fn rebase_preserves_author_date_and_message() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    commit_as(&worktree, "First", "one", "One\n\nReason\n\nRefs: 1");
    repo.commit_file("b", "moved\n");
    worktree.run_git("merge -q --no-edit main");
    commit_as(&worktree, "Second", "two", "Two");
    let format = "log --no-merges --format='%an %ae %aI %B'";
    let expected = worktree.run_git(&format!("{format} main.."));
    repo.run_internos("worktree land w --rebase").assert_success().assert_contains("Removed w");
    assert_eq!(repo.run_git(&format!("{format} -2")), expected);
    assert_eq!(repo.run_git("rev-list --merges main"), "");
}

#[test]
fn rebase_refuses_when_merge_commit_has_own_changes() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree.commit_file("a", &replace_lines(&[("2", "two")]));
    repo.commit_file("b", "moved\n");
    worktree
        .run_shell("git merge -q --no-commit main; echo x >added; git add added; git commit -qm merge")
        .assert_success();
    assert_refused(&repo, "w --rebase", "different content in added");
}

#[test]
fn squash_preserves_authors_bodies_and_trailers() {
    let trailers = "Signed-off-by: First <first@example.com>\nRefs: 7\nCo-authored-by: Second <second@example.com>";
    let items = "* One\n\nReason one\n\n* Two\n\nReason two";
    let cases = [
        ("", format!("Squash branch 'feat/w'\n\n{items}\n\n{trailers}")),
        ("-m Subject", format!("Subject\n\n{items}\n\n{trailers}")),
        ("-m 'Subject\n\nSummary'", format!("Subject\n\nSummary\n\n{trailers}")),
    ];
    for (option, message) in cases {
        let repo = create_project();
        let worktree = repo.create_worktree("w");
        commit_as(&worktree, "First", "one", "One\n\nReason one\n\nSigned-off-by: First <first@example.com>");
        commit_as(&worktree, "Second", "two", "Two\n\nReason two\n\nRefs: 7\nSigned-off-by: First <first@example.com>");
        repo.run_internos(&format!("worktree land w --squash {option}")).assert_success();
        assert_eq!(repo.run_git("log -1 --format=%ae%n%B"), format!("first@example.com\n{message}"));
    }
}
