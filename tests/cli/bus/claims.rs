use super::*;
use crate::sandbox::create_in_tree_repo;

#[test]
fn claim_conflicts_for_every_path_spelling() {
    for exists in [true, false] {
        let repo = create_in_tree_repo();
        repo.create_dir("src");
        if exists {
            repo.write("src/x", "");
        }
        std::os::unix::fs::symlink("src", repo.join("link")).unwrap();
        let (first_agent, second_agent) = (register_agent(&repo, "a"), register_agent(&repo, "b"));
        first_agent.run_internos("claim src/x").assert_success();
        let absolute_path = format!("{}/src/x", repo.as_str());
        let spellings = [
            "./src/x",
            "src//x",
            "src/x/",
            &absolute_path,
            "no/../src/x",
            "link/x",
            "no/../link/x",
            "src",
            "src/",
            ".",
        ];
        for key in spellings.into_iter().chain(["'src/*'", "'**/x'", "'s?c'", "'src/{x,y}'", "'*'"]) {
            second_agent.run_internos(&format!("claim {key}")).assert_exit_code(5).assert_contains("by a");
        }
        second_agent.with_dir("src").run_internos("claim x").assert_exit_code(5);
        second_agent.with_root_dir().run_internos("claim repo/src/x").assert_exit_code(5);
        create_session(&add_worktree(&repo, "other"), "b").run_internos("claim src/x").assert_exit_code(5);
        second_agent.run_internos("claim src/xy src/y 'src/*.rs' src2 x").assert_success();
    }
}

#[test]
fn directory_and_glob_keys_conflict_only_when_overlapping() {
    let repo = create_in_tree_repo();
    ["src/ui", "docs"].into_iter().for_each(|dir| drop(repo.create_dir(dir)));
    repo.write("app/[id].tsx", "");
    let (first_agent, second_agent) = (register_agent(&repo, "a"), register_agent(&repo, "b"));
    let cases = [
        ("src/**/*.rs", "src/ui", true),
        ("src/*.rs", "src/ui", false),
        ("src/*", "src/ui/new.rs", true),
        ("**/*.rs", "README.md", false),
        ("**/*.rs", "**/*.md", false),
        ("**/*.rs", "src/a*", true),
        ("src/a*", "src/b*", false),
        ("src/a*", "src/*b", true),
        ("{src/ui,docs}/*", "docs", true),
        ("app/[id].tsx", "app/i.tsx", false),
        ("new/[id].tsx", "new", true),
        ("port:3000", ".", false),
        ("port:3000", "port:3000", true),
        ("https://example.com/a", "https://example.com/a/b", false),
        ("deploy", "**", false),
    ];
    for (first_key, second_key, is_conflict) in cases {
        for (claimed_key, requested_key) in [(first_key, second_key), (second_key, first_key)] {
            first_agent.run_internos(&format!("claim '{claimed_key}'")).assert_success();
            assert_eq!(
                second_agent.run_internos(&format!("claim '{requested_key}'")).exit_code,
                if is_conflict { 5 } else { 0 },
                "{claimed_key} and {requested_key}"
            );
            execute_sql(&repo, "DELETE FROM claims");
        }
    }
    first_agent.with_dir("src").run_internos("claim deploy port:1").assert_success();
    second_agent.with_dir("docs").run_internos("claim deploy").assert_exit_code(5);
    second_agent.with_dir("docs").run_internos("claim port:1").assert_exit_code(5);
    first_agent.run_internos("release deploy port:1").assert_success();
}

#[test]
fn conflict_error_names_owner_worktree_and_expiry() {
    let repo = create_in_tree_repo();
    let (first_agent, second_agent) = (register_agent(&add_worktree(&repo, "login"), "a"), register_agent(&repo, "b"));
    let lease = run_json(&first_agent, "claim src/ --holder 'new login flow'");
    let output = second_agent
        .run_internos("claim src/x.rs")
        .assert_exit_code(5)
        .assert_contains("(as src) by a (new login flow)")
        .assert_contains(first_agent.as_str());
    output
        .assert_contains(lease["expires_at"].as_str().unwrap())
        .assert_contains("git internos send a --kind question");
}

#[test]
fn owner_releases_without_lease_id_and_is_notified_of_takeover() {
    let repo = create_in_tree_repo();
    let (first_agent, second_agent) = (register_agent(&repo, "a"), register_agent(&repo, "b"));
    first_agent.run_internos("claim one.rs two.rs").assert_success();
    second_agent.run_internos("release one.rs").assert_exit_code(5).assert_contains("--force");
    first_agent.run_internos("release ./one.rs").assert_success();
    first_agent.run_internos("release one.rs").assert_exit_code(1).assert_contains("no claim");
    assert_eq!(
        run_json(&second_agent, "release two.rs --force")["notified"][0],
        run_json(&first_agent, "register")["address"]
    );
    first_agent.run_internos("claim three.rs --ttl 1ms").assert_success();
    wait_until(|| run_json(&first_agent, "claims")["claims"][0]["status"] == "expired");
    assert_eq!(join_keys(&run_json(&second_agent, "claim three.rs")), "lease_id expires_at claims");
    assert_eq!(
        read_bodies(&first_agent, "inbox"),
        ["b released your claim on two.rs by force.", "Your claim on three.rs expired, and b has claimed three.rs."]
    );
}

#[test]
fn unnamed_owner_receives_mail_and_keeps_claim_after_registering() {
    let repo = create_in_tree_repo();
    let (first_agent, second_agent) = (create_session(&repo, "a"), register_agent(&repo, "b"));
    let generated_name = run_json(&first_agent, "claim x.rs y.rs")["claims"][0]["owner"].as_str().unwrap().to_owned();
    second_agent.run_internos("claim x.rs").assert_exit_code(5).assert_contains(&format!("send {generated_name}"));
    first_agent.run_internos("register fe").assert_success();
    assert_eq!(run_json(&first_agent, "claim x.rs")["renewed"], true);
    second_agent.run_internos("release --force y.rs").assert_success();
    assert_eq!(read_bodies(&first_agent, "inbox").len(), 1);
}

#[test]
fn release_accepts_only_current_lease_id() {
    let repo = create_in_tree_repo();
    let (first_agent, second_agent) = (register_agent(&repo, "a"), register_agent(&repo, "b"));
    let [old_id, new_id] = [(); 2].map(|()| run_json(&first_agent, "claim k")["lease_id"].as_str().unwrap().to_owned());
    first_agent.run_internos(&format!("release k --if-claim-id {old_id}")).assert_exit_code(5);
    second_agent.run_internos(&format!("release k --if-claim-id {new_id}")).assert_success();
    assert_eq!(count_rows(&repo, "claims"), 0);
}

#[test]
fn claim_conflicts_when_same_owner_uses_other_worktree() {
    let repo = create_in_tree_repo();
    let (primary_session, linked_session) =
        (register_agent(&repo, "a"), create_session(&add_worktree(&repo, "there"), "a"));
    linked_session.run_internos("claim x.rs").assert_success();
    primary_session.run_internos("claim x.rs").assert_exit_code(5).assert_contains("other worktree");
    primary_session.run_internos("release x.rs").assert_exit_code(5);
    primary_session.run_internos("release --all").assert_success();
    assert_eq!(run_json(&primary_session, "claim ../there/x.rs")["renewed"], true);
    repo.run_git("worktree remove ../there");
    assert_eq!(run_json(&primary_session, "claim x.rs")["reclaimed"], true);
    primary_session.run_internos("release --all").assert_success();
    assert_eq!(count_rows(&repo, "claims"), 0);
}

#[test]
fn claim_is_reclaimable_when_owner_exits() {
    let repo = create_in_tree_repo();
    let ((first_agent, mut harness), second_agent) = (spawn_session(&repo, "a"), register_agent(&repo, "b"));
    first_agent.run_internos("claim src/").assert_success();
    // The process is not reaped: a zombie must also count as dead.
    harness.0.kill().unwrap();
    wait_until(|| run_json(&second_agent, "claims")["claims"][0]["status"] == "gone");
    assert_eq!(run_json(&second_agent, "claim src/x.rs")["reclaimed"], true);
}

#[test]
fn claim_and_release_are_atomic_across_repositories() {
    let repo = create_in_tree_repo();
    let other_repo = repo.with_root_dir().init_repo("other");
    let (first_agent, second_agent) = (register_agent(&repo, "a"), register_agent(&other_repo, "b"));
    second_agent.run_internos("claim taken.rs").assert_success();
    first_agent
        .run_internos("claim own.rs ../other/free.rs ../other/taken.rs")
        .assert_exit_code(5)
        .assert_contains("send b@other-");
    assert_eq!((count_rows(&repo, "claims"), count_rows(&other_repo, "claims")), (0, 1));
    first_agent.run_internos("claim own.rs ./own.rs ../other/free.rs").assert_success();
    second_agent.run_internos("claim free.rs").assert_exit_code(5).assert_contains("by a");
    first_agent.run_internos("release own.rs ../other/taken.rs").assert_exit_code(5);
    assert_eq!((count_rows(&repo, "claims"), count_rows(&other_repo, "claims")), (1, 2));
    first_agent.run_internos("release own.rs ./own.rs ../other/free.rs").assert_success();
}

#[test]
fn misleading_label_and_out_of_range_ttl_are_reported() {
    let repo = create_in_tree_repo();
    repo.write("deploy", "");
    let (first_agent, mut harness) = spawn_session(&repo, "a");
    first_agent
        .run_internos("claim deploy:staging")
        .assert_success()
        .assert_contains("deploy:staging is a label and does not cover the file deploy");
    first_agent.run_internos("claim port:3000 src/new.rs").assert_success().assert_not_contains("warning");
    first_agent.run_internos("claim x --ttl 2d").assert_exit_code(2).assert_contains("at most 24h");
    harness.kill();
    repo.run_internos("claims --format text").assert_success().assert_contains("gone").assert_not_contains("in 14m");
}

#[test]
fn claims_apply_to_hooks_of_state_commits() {
    let repo = create_in_tree_repo();
    repo.run_internos("hooks install").assert_success();
    let side_worktree = add_worktree(&repo, "side");
    register_agent(&repo, "al").run_internos("claim deploy code.rs").assert_success();
    let hook = "#!/bin/sh
        rm \"$0\"; unset GIT_INDEX_FILE; export CLAUDE_CODE_SESSION_ID=bo
        git internos claim deploy; echo $? >../codes
        git internos release deploy; echo $? >>../codes
        cd ../side; echo >code.rs; git add code.rs; git commit -qm code; echo $? >>../codes";
    repo.write_script(".git/hooks/post-commit", hook);
    repo.run_internos("task add T --commit").assert_success();
    assert_eq!(side_worktree.read("../codes"), "5\n5\n1\n");
    assert_eq!(collect_field(&run_json(&repo, "claims")["claims"], "owner"), ["al", "al"]);
}

#[test]
fn claims_follow_ignore_case_and_precompose_unicode() {
    let key_pairs = [
        ("core.ignoreCase", "Src/Main.rs", "src/main.RS"),
        ("core.ignoreCase", "Lib/", "lib/new.rs"),
        ("core.ignoreCase", "docs/a.md", "DOCS/"),
        ("core.ignoreCase", "'App/*.TSX'", "app/page.tsx"),
        ("core.ignoreCase", "Makefile", "makefile"),
        ("core.precomposeUnicode", "cafe\u{301}.md", "caf\u{e9}.md"),
        ("core.precomposeUnicode", "na\u{ef}ve/x", "'nai\u{308}v*'"),
    ];
    let repo = create_in_tree_repo();
    let (first_agent, second_agent) = (register_agent(&repo, "a"), register_agent(&repo, "b"));
    for (setting, key, other_spelling) in key_pairs {
        for (value, exit_code) in [("true", 5), ("false", 0)] {
            repo.run_git(&format!("config {setting} {value}"));
            first_agent.run_internos(&format!("claim {key}")).assert_success();
            second_agent.run_internos(&format!("claim {other_spelling}")).assert_exit_code(exit_code);
            first_agent.run_internos(&format!("release {key}")).assert_success();
        }
        second_agent.run_internos(&format!("release {other_spelling}")).assert_success();
    }
}

#[test]
fn claim_covers_other_case_in_commit_and_release_when_case_is_ignored() {
    let repo = create_in_tree_repo();
    repo.run_internos("hooks install").assert_success();
    let (first_agent, second_agent) = (register_agent(&repo, "a"), register_agent(&repo, "b"));
    first_agent.run_internos("claim NOTES.md lock:Build").assert_success();
    repo.run_git("config core.ignoreCase true");
    second_agent.run_internos("claim lock:build").assert_success();
    repo.write("Notes.md", "text\n");
    repo.run_git("add Notes.md");
    second_agent.try_run_git("commit -qm change").assert_exit_code(1).assert_contains("(as NOTES.md) by a");
    first_agent.run_internos("release notes.md").assert_success();
    second_agent.run_git("commit -qm change");
}
