use super::create_project;

#[test]
fn list_prune_and_ledger_report_same_verdicts() {
    let repo = create_project();
    repo.run_internos("worktree ledger").assert_success();
    assert!(repo.read("code/WORKTREES.md").ends_with("_No active worktrees._\n"));
    repo.run_internos("workstream create auth").assert_success();
    let login_worktree = repo.create_worktree("login --workstream auth --branch 'fix/a|b'");
    login_worktree.commit_file("work", "x\n");
    login_worktree.write("a", "edited");
    repo.create_landed_worktree("done");
    repo.create_worktree("new");
    let normalize_output = |text: String| {
        let heads = repo.run_git("for-each-ref --format=%(objectname:short=9) refs/heads");
        let text = heads.lines().fold(text, |text, head| text.replace(head, "012345678"));
        text.lines()
            .map(|line| {
                line.trim_end_matches(|c: char| line.starts_with("repo ") && (c == 's' || c.is_ascii_digit()))
                    .trim_end()
            })
            .collect::<Vec<_>>()
            .join("\n")
    };
    insta::assert_snapshot!(normalize_output(repo.run_internos("worktree list").to_string()), @r"
    REPO  NAME   BRANCH     HEAD       VERDICT          AHEAD  BEHIND  WORKSTREAM  AGE
    repo  done   feat/done  012345678  landed           0      1       -
    repo  login  fix/a|b    012345678  unmerged, dirty  1      2       auth
    repo  new    feat/new   012345678  fresh            0      0       -
    --- exit 0
    ");
    insta::assert_snapshot!(normalize_output(repo.run_internos("worktree prune").to_string()), @r"
    ACTION  NAME   VERDICT   REASON
    remove  done   landed    merged into main
    keep    login  unmerged  1 commit up to 012345678; main lacks the change to work
    keep    new    fresh     no commit of its own yet
    --- stderr
    Nothing was removed; --yes removes 1 worktree
    --- exit 0
    ");
    repo.run_internos("worktree ledger").assert_success().assert_contains("Wrote").assert_not_contains("warning");
    insta::assert_snapshot!(normalize_output(repo.read("code/WORKTREES.md")), @r"
    # Worktree Ledger — repo

    > Written by `git internos worktree ledger`, which overwrites edits.

    | Repo | Worktree | Branch | HEAD | State | Ahead | Workstream | Verdict |
    |---|---|---|---|---|---|---|---|
    | repo | `done` | `feat/done` | `012345678` | clean | 0 | — | landed |
    | repo | `login` | `fix/a\|b` | `012345678` | dirty | 1 | auth | unmerged |
    | repo | `new` | `feat/new` | `012345678` | clean | 0 | — | fresh |
    ");
    repo.run_internos("worktree ledger").assert_success().assert_contains("Unchanged");
}

#[test]
fn ledger_reports_declarations_that_differ_from_git() {
    let repo = create_project();
    repo.create_worktree("w");
    repo.write(
        "workstreams/one/BRIEF.md",
        "worktrees:\n  - dir: code/.worktrees/w\n    branch: other\n  - dir: code/.worktrees/gone\n",
    );
    repo.write("workstreams/two/BRIEF.md", "worktrees:\n  - dir: code/.worktrees/w\n");
    let report = repo
        .run_internos("worktree ledger --json")
        .assert_success()
        .assert_contains("one/BRIEF.md:4: code/.worktrees/gone is declared, but git has no such worktree")
        .parse_json();
    let codes: Vec<_> =
        report["findings"].as_array().unwrap().iter().map(|mismatch| mismatch["code"].as_str().unwrap()).collect();
    assert_eq!(codes, ["worktree-branch", "worktree-missing", "worktree-declared-twice"]);
    assert!(repo.read("code/WORKTREES.md").contains("| — |"));
}

#[test]
fn names_match_exactly_and_control_chars_are_escaped() {
    let repo = create_project();
    repo.create_landed_worktree("login").write("\u{1b}[2Jname", "x");
    repo.run_internos("worktree path log").assert_exit_code(4).assert_contains("pass one of login");
    repo.run_internos("worktree prune")
        .assert_success()
        .assert_contains("\\u{1b}[2Jname")
        .assert_not_contains("\u{1b}");
}

#[test]
fn cached_merge_status_equals_recomputed_status_when_target_moves() {
    // Each script runs in the primary checkout, with a new number in `$1`.
    const TARGET_CHANGES: [&str; 9] = [
        "echo $1 >other$1; git add other$1; git commit -qm other",
        "git commit -q --allow-empty -m empty",
        "git switch -qc side$1 main~1; echo $1 >side$1; git add side$1; git commit -qm side
         git switch -q main; git merge -q --no-edit side$1",
        "echo $1 >>shared; git add shared; git commit -qm edit",
        "git mv shared renamed; git commit -qm rename",
        "git checkout feat/w -- second; git commit -qm part",
        "git merge -q --squash feat/w; git commit -qm squash",
        "git merge -q --no-edit -s ours feat/w~1",
        "git revert --no-edit HEAD",
    ];
    let mut verdicts = std::collections::BTreeSet::new();
    for seed in 0..4 {
        let (repo, mut random) = (create_project(), fastrand::Rng::with_seed(seed));
        let lines = "1\n2\n3\n4\n5\n";
        repo.commit_file("shared", lines);
        let worktree = repo.create_worktree("w");
        worktree.commit_file("shared", &format!("0\n{lines}"));
        worktree.commit_file("second", "second\n");
        let list_statuses = || repo.run_internos("worktree list --json").assert_success().parse_json();
        for step in 0..8 {
            let script = TARGET_CHANGES[if step % 2 == 0 { random.usize(..3) } else { random.usize(3..9) }];
            // A change that does not apply in this state is skipped.
            if repo.run("sh", ["-ec", script, "sh", &step.to_string()]).exit_code != 0 {
                repo.run_git("reset -q --hard");
            }
            let cached_statuses = list_statuses();
            std::fs::remove_dir_all(repo.join(".git/internos/cache")).unwrap();
            assert_eq!(cached_statuses, list_statuses(), "seed {seed}, step {step}: {script}");
            assert_eq!(cached_statuses[0]["behind"].to_string(), repo.run_git("rev-list --count feat/w..main"));
            verdicts.insert(cached_statuses[0]["verdict"].as_str().unwrap().to_owned());
        }
    }
    assert_eq!(Vec::from_iter(verdicts), ["landed", "unmerged"]);
}
