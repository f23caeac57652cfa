use super::recorder::Recorder;
use crate::sandbox::create_in_tree_repo;

/// A tmux stub that reports an existing session once `new-session` has been called.
const TMUX_STUB: &str = r#"#!/bin/sh
case $* in
*new-session*) touch "$HOME/started" ;;
has-session*) test -e "$HOME/started" ;;
esac
"#;

#[test]
fn card_and_session_keys_match_snapshot() {
    let (repo, mut recorder) = (create_in_tree_repo(), Recorder::default());
    repo.with_root_dir().write_script("bin/tmux", TMUX_STUB);
    repo.run_internos("knowledge add 'Tokens expire'").assert_success();
    for args in [
        "card create Login --tags auth --objective Goal --context Notes --task One --task Two --task Three",
        "card set 1 --repo web --focus Tokens --fact FACT-001 --spike README.md",
        "session create 1 --repo api --branch main --worktree .",
        "session handoff Paused",
        "session list",
        "session advance",
        "session advance",
        "session attach 001-api --dry-run",
        "session restore --all",
        "card set 1 --status active",
        "card list",
        "card show 1",
    ] {
        recorder.record_command(&repo, args);
    }
    repo.with_root_dir().write("home/.work/sessions/000-invalid.md", b"\xff");
    recorder.record_failure(&repo, "session restore --all", 1);
    std::fs::remove_file(repo.with_root_dir().join("home/.work/sessions/000-invalid.md")).unwrap();
    recorder.record_command(&repo, "card archive 1 --force");
    recorder.assert_snapshot("cards");
}

#[test]
fn knowledge_keys_match_snapshot() {
    let (repo, mut recorder) = (create_in_tree_repo(), Recorder::default());
    for args in [
        "knowledge add 'Tokens expire' --tags auth --body Hourly",
        "knowledge add 'Tokens are refreshed' --tags auth --depends-on FACT-001",
        "knowledge add 'Tokens are cached' --tags auth --depends-on FACT-002",
        "knowledge add 'Tokens in cookies' --spike --question Why",
        "knowledge query tokens",
        "knowledge list",
        "knowledge show FACT-002",
        "knowledge invalidate FACT-002 --reason Outdated",
    ] {
        recorder.record_command(&repo, args);
    }
    recorder.assert_snapshot("knowledge");
}
