use jiff::Timestamp;
use proptest::prelude::*;

use super::{NO_FINDINGS, create_project, list_findings};
use crate::sandbox::{TestEnvironment, create_in_tree_sandbox, create_seeded_config};

const STALE_STATUS_PATH: &str = "workstreams/a/STATUS.md";

fn compute_past_timestamp(days: i64) -> i64 {
    Timestamp::now().as_second() - days * 86_400 - 600
}

fn with_commit_age(environment: &TestEnvironment, days: i64) -> TestEnvironment {
    environment.with_env("GIT_COMMITTER_DATE", format!("{} +0000", compute_past_timestamp(days)))
}

/// Creates a project in which the STATUS.md of workstream `a` is ten days old, and that of `b` is one day old.
fn create_project_with_history() -> TestEnvironment {
    let project = create_project(&create_in_tree_sandbox(), "p", &["a", "b"]);
    project.write(
        STALE_STATUS_PATH,
        format!(
            "Phase: old\nUpdated: {}\n",
            Timestamp::from_second(compute_past_timestamp(10)).unwrap().strftime("%F")
        ),
    );
    project.run_git("init -q");
    with_commit_age(&project, 10).commit_all();
    project.write("workstreams/a/MEMORY.md", "newer\n");
    project.write("workstreams/b/STATUS.md", "Phase: new\n");
    with_commit_age(&project, 1).commit_all();
    project
}

#[test]
fn staleness_is_identical_in_fresh_clone() {
    let project = create_project_with_history();
    for (name, flags) in [("full", ""), ("crlf", "-c core.autocrlf=true"), ("shallow", "--depth 1")] {
        project.with_root_dir().run_git(&format!("clone -q {flags} file://{} {name}", project.as_str()));
        let clone = project.with_root_dir().with_dir(name);
        assert_eq!(list_findings(&clone, "--stale-days 7"), [format!("{STALE_STATUS_PATH}:1 status-stale")], "{name}");
        assert_eq!(list_findings(&clone, "--stale-days 11"), NO_FINDINGS, "{name}");
    }
    project
        .with_root_dir()
        .with_dir("full")
        .run_internos("check")
        .assert_success()
        .assert_contains("notice: the status has not changed in 10 days");
}

#[test]
fn staleness_resets_on_uncommitted_edit_but_not_on_touch() {
    let project = create_project_with_history();
    project.run_git("config internos.staleDays 9");
    project.write(STALE_STATUS_PATH, project.read(STALE_STATUS_PATH));
    assert_eq!(list_findings(&project, "--workstream a"), [format!("{STALE_STATUS_PATH}:1 status-stale")]);
    project.write(STALE_STATUS_PATH, "Phase: edited\n");
    assert_eq!(list_findings(&project, ""), NO_FINDINGS);
    project.run_git("add -A");
    assert_eq!(list_findings(&project, "--stale-days 18446744073709551615"), NO_FINDINGS);
}

#[test]
fn staleness_uses_mtime_outside_git_repository() {
    let project = create_project(&create_in_tree_sandbox(), "p", &["a", "b"]);
    let mtime = std::time::UNIX_EPOCH + std::time::Duration::from_secs(compute_past_timestamp(4) as u64);
    std::fs::File::open(project.join(STALE_STATUS_PATH)).unwrap().set_modified(mtime).unwrap();
    assert_eq!(list_findings(&project, ""), [format!("{STALE_STATUS_PATH}:1 (status-stale)")]);
    assert_eq!(list_findings(&project, "--stale-days 4"), [format!("{STALE_STATUS_PATH}:1 status-stale")]);
    assert_eq!(list_findings(&project, "--stale-days 5"), NO_FINDINGS);
}

proptest! {
    #![proptest_config(create_seeded_config(12))]

    #[test]
    fn last_change_times_match_git_log_across_merges(steps in proptest::collection::vec((0..2usize, 0..4usize, 0..2u8), 4..14)) {
        let project = create_project(&create_in_tree_sandbox(), "p", &["a", "b", "c"]);
        project.run_git("init -q");
        with_commit_age(&project, 40).commit_all();
        project.run_git("branch side");
        let names = ["a", "b", "c"];
        for (day, (branch, file, content)) in (1..30).rev().zip(steps) {
            let (environment, branches) = (with_commit_age(&project, day), ["main", "side"]);
            environment.run_git(&format!("switch -q {}", branches[branch]));
            match names.get(file) {
                Some(name) => {
                    environment.write(format!("workstreams/{name}/STATUS.md"), format!("Phase: {content}\n"));
                    environment.run_git("commit -qam change --allow-empty")
                }
                None => environment.run_git(&format!("merge -q -X theirs -m merge {}", branches[1 - branch])),
            };
        }
        let repo = git_internos::git::Repo::discover(&project.path).unwrap().unwrap();
        let workstreams_dir = project.join("workstreams");
        let changes = git_internos::git::last_change::find_last_changes(&repo, &workstreams_dir, &names, "STATUS.md", 0);
        for (name, change) in names.iter().zip(changes.unwrap()) {
            let expected_time = project.run_git(&format!("log -1 --format=%ct -- workstreams/{name}/STATUS.md"));
            prop_assert_eq!(change.unwrap().time.to_string(), expected_time);
        }
    }
}
