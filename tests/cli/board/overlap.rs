use std::collections::BTreeSet;

use insta::assert_snapshot;

use super::{create_fixture_repo, create_worktree, generate_lines};
use crate::sandbox::TestEnvironment;

/// Returns "worktree other outcome files" for each overlapping pair.
fn list_overlap_pairs(repo: &TestEnvironment) -> Vec<String> {
    let result = repo.run_internos("worktree overlap --json").assert_success().parse_json();
    let format_pair = |pair: &serde_json::Value| {
        let words = [&pair["worktree"]["name"], &pair["other"]["name"], &pair["outcome"]];
        let words = words.into_iter().chain(pair["files"].as_array().unwrap());
        words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    result["overlaps"].as_array().unwrap().iter().map(format_pair).collect()
}

#[test]
fn overlap_distinguishes_conflicts_from_clean_merges() {
    let repo = create_fixture_repo();
    repo.run_internos("worktree overlap").assert_success().assert_contains("No overlaps");
    let [api_worktree, login_worktree, docs_worktree, _idle_worktree] =
        ["api", "login", "docs", "idle"].map(|name| create_worktree(&repo, name));
    api_worktree.commit_file("a", &generate_lines("a", 1, "api"));
    login_worktree.write("a", generate_lines("a", 1, "login"));
    docs_worktree.commit_file("a", &generate_lines("a", 15, "docs"));
    docs_worktree.commit_file("b", &generate_lines("b", 3, "docs"));
    repo.commit_file("b", &generate_lines("b", 3, "main"));
    repo.write("lib/one", generate_lines("lib/one", 1, "here"));
    api_worktree.write("lib/one", generate_lines("lib/one", 9, "api"));
    assert_snapshot!(repo.run_internos("worktree overlap"), @r"
    FILE     MERGE     CHANGED IN (* uncommitted)
    a        conflict  api, docs, login*
    b        conflict  docs, main
    lib/one  clean     (primary)*, api*

    WORKTREE  CONFLICTS WITH  IN
    api       login           a
    docs      main (target)   b
    --- exit 0
    ");
    assert_eq!(list_overlap_pairs(&login_worktree), list_overlap_pairs(&repo));
    repo.run_internos("worktree overlap login --check").assert_exit_code(1).assert_not_contains("(target)");
    repo.run_internos("worktree overlap idle --check").assert_success();
    repo.run_internos("worktree overlap nobody").assert_exit_code(4);
}

#[test]
fn overlap_writes_no_files_and_runs_no_merge_driver() {
    let repo = create_fixture_repo();
    repo.commit_file(".gitattributes", "a merge=mine\nb merge=union\n");
    repo.run("git", ["config", "merge.mine.driver", &format!("touch {}/ran", repo.with_root_dir().as_str())])
        .assert_success();
    for name in ["one", "two"] {
        let worktree_env = create_worktree(&repo, name);
        worktree_env.commit_file("b", &generate_lines("b", 1, name));
        worktree_env.write("a", generate_lines("a", 1, name));
    }
    let checksum_files = || {
        repo.run_shell("find .. -type f ! -path '*/internos/cache/*' -exec cksum {} + | sort")
            .assert_success()
            .stdout
            .clone()
    };
    let initial_checksums = checksum_files();
    let result = repo.run_internos("worktree overlap --json").assert_success().parse_json();
    assert_eq!(result["overlaps"][0]["files"], serde_json::json!(["a", "b"]));
    assert_eq!(result["overlaps"][0]["conflicts"], serde_json::json!(["a"]));
    assert_eq!(checksum_files(), initial_checksums);
}

#[test]
fn overlap_ignores_stacked_landed_and_inherited_commits() {
    let repo = create_fixture_repo();
    let [lower_worktree, old_worktree, squashed_worktree] =
        ["lower", "old", "squashed"].map(|name| create_worktree(&repo, name));
    lower_worktree.commit_file("a", &generate_lines("a", 1, "lower"));
    let upper_worktree = create_worktree(&repo, "upper --base feat/lower");
    upper_worktree.commit_file("a", &generate_lines("a", 1, "upper"));
    squashed_worktree.commit_file("lib/one", "squashed\n");
    repo.run_shell("git merge -q --squash feat/squashed; git commit -qm Squash").assert_success();
    repo.commit_file("b", &generate_lines("b", 1, "main"));
    old_worktree.commit_file("b", &generate_lines("b", 1, "old"));
    old_worktree.commit_file("lib/two", &generate_lines("lib/two", 1, "old"));
    let new_worktree = create_worktree(&repo, "new");
    new_worktree.commit_file("lib/one", "new\n");
    new_worktree.commit_file("lib/two", &generate_lines("lib/two", 18, "new"));
    assert_eq!(list_overlap_pairs(&repo), ["old main conflict b", "new old clean lib/two"]);
    lower_worktree.write("a", generate_lines("a", 1, "lower again"));
    assert_eq!(list_overlap_pairs(&repo)[0], "lower upper conflict a");
}

#[test]
fn overlap_includes_untracked_and_excludes_ignored_files() {
    let repo = create_fixture_repo();
    repo.commit_file(".gitignore", "*.log\n");
    repo.commit_file(".gitattributes", "a text\n");
    let [first_worktree, second_worktree] = ["one", "two"].map(|name| create_worktree(&repo, name));
    for (worktree_env, text) in [(&first_worktree, "one"), (&second_worktree, "two")] {
        worktree_env.write("new/deep/日本 語", text);
        worktree_env.write("new/run.log", text);
        worktree_env.init_repo("new/vendored").write("file", text);
    }
    first_worktree.write("a", generate_lines("a", 1, "one").replace('\n', "\r\n"));
    second_worktree.write("a", generate_lines("a", 18, "two"));
    let result = repo.run_internos("worktree overlap --json").assert_success().parse_json();
    assert_eq!(result["overlaps"][0]["files"], serde_json::json!(["a", "new/deep/日本 語"]));
    assert_eq!(result["overlaps"][0]["conflicts"], serde_json::json!(["new/deep/日本 語"]));
}

#[test]
fn overlap_warns_when_comparison_fails() {
    let repo = create_fixture_repo();
    let [first_worktree, second_worktree, corrupt_worktree] =
        ["one", "two", "broken"].map(|name| create_worktree(&repo, name));
    first_worktree.write("a", "one\n");
    second_worktree.write("a", "two\n");
    corrupt_worktree.write(corrupt_worktree.run_git("rev-parse --git-path index"), "garbage");
    repo.run_internos("worktree overlap")
        .assert_exit_code(1)
        .assert_contains("warning: broken")
        .assert_contains("conflict");
    repo.run_git("config internos.target nowhere");
    repo.run_internos("worktree overlap")
        .assert_exit_code(1)
        .assert_contains("commits were not compared")
        .assert_contains("conflict");
}

#[test]
fn overlap_supports_bare_sha256_repository() {
    let root = crate::sandbox::create_in_tree_sandbox();
    root.run_shell(
        "git init -q --object-format=sha256 origin; cd origin; echo a >a; git add a; git commit -qm a; cd ..
        git clone -q --bare origin bare.git; cd bare.git; git worktree add -q ../main main
        for name in one two; do git worktree add -q -b $name ../$name; echo $name >../$name/a; done",
    )
    .assert_success();
    assert_eq!(list_overlap_pairs(&root.with_dir("one")), ["one two conflict a"]);
}

#[test]
fn recall_shows_cached_overlaps() {
    let repo = create_fixture_repo();
    repo.run_internos("workstream create auth").assert_success();
    let [first_worktree, second_worktree] = ["one --workstream auth", "two"].map(|name| create_worktree(&repo, name));
    first_worktree.write("a", "one\n");
    second_worktree.write("a", "two\n");
    repo.run_internos("").assert_success();
    first_worktree
        .run_internos("recall")
        .assert_success()
        .assert_contains("== Overlaps ==\nAs of ")
        .assert_contains("- conflicts with two in a\n");
    second_worktree.run_git("checkout a");
    repo.run_internos("worktree overlap").assert_success();
    first_worktree.run_internos("recall").assert_success().assert_not_contains("Overlaps");
    repo.write(".git/internos/cache/overlaps.json", "{\"");
    first_worktree.run_internos("recall").assert_success().assert_not_contains("Overlaps");
}

fn apply_random_change(worktree_env: &TestEnvironment, random: &mut fastrand::Rng, author: &str) {
    let file = ["a", "b", "lib/one", "lib/two"][random.usize(..4)];
    let edited_content = generate_lines(file, random.usize(..3) * 8, author);
    let script = match random.u8(..12) {
        0 => format!("rm {file}"),
        1 => format!("mv {file} moved{}", random.u8(..2)),
        2 => format!("mv lib lib{}", random.u8(..2)),
        3 => format!("echo {author} >lib/new{}", random.u8(..2)),
        4 => format!("echo {author} >spot"),
        5 => format!("mkdir spot && echo {author} >spot/inner"),
        6 => format!("chmod +x {file}"),
        7 => format!("rm {file} && ln -s {author} {file}"),
        8 => format!("rm {file} && mkdir {file} && echo {author} >{file}/inner"),
        _ => format!("test -f {file} && printf '{edited_content}' >{file}"),
    };
    // Ignore a failure: an earlier change may have made this one inapplicable.
    worktree_env.run_shell(&format!("{script} || true")).assert_success();
}

#[test]
fn conflicts_match_git_merge_tree() {
    for seed in 0..std::env::var("OVERLAP_SEEDS").map_or(4, |count| count.parse().unwrap()) {
        let (repo, mut random) = (create_fixture_repo(), fastrand::Rng::with_seed(seed));
        let names: Vec<String> = (0..7).map(|index| format!("w{index}")).collect();
        let worktrees: Vec<TestEnvironment> = names.iter().map(|name| create_worktree(&repo, name)).collect();
        let commit = |worktree_env: &TestEnvironment| {
            worktree_env.run_shell("git add -A; git commit -q --allow-empty -m Work").assert_success()
        };
        for (name, worktree_env) in names.iter().zip(&worktrees) {
            for _ in 0..2 {
                apply_random_change(worktree_env, &mut random, name);
                worktree_env
                    .run_shell(
                        ["true", "git add -A", "git add -A; git commit -q --allow-empty -m Work"][random.usize(..3)],
                    )
                    .assert_success();
            }
        }
        apply_random_change(&repo, &mut random, "main");
        commit(&repo);
        let actual_conflicts: BTreeSet<String> = list_overlap_pairs(&repo)
            .iter()
            .filter_map(|pair| Some(pair.split_once(" conflict")?.0.to_owned()))
            .collect();
        worktrees.iter().for_each(|worktree_env| drop(commit(worktree_env)));
        let mut expected_conflicts = BTreeSet::new();
        for (index, name) in names.iter().enumerate() {
            for other_name in names[index + 1..].iter().map(String::as_str).chain(["main"]) {
                let branch = if other_name == "main" { other_name.to_owned() } else { format!("feat/{other_name}") };
                let merge_output = repo.try_run_git(&format!("merge-tree --write-tree feat/{name} {branch}"));
                expected_conflicts.extend((merge_output.exit_code == 1).then(|| format!("{name} {other_name}")));
            }
        }
        let history = repo.run_git("log --all --format=%d --name-status");
        assert_eq!(
            actual_conflicts.symmetric_difference(&expected_conflicts).collect::<Vec<_>>(),
            [""; 0],
            "seed {seed}: {actual_conflicts:?}\n{history}"
        );
    }
}

#[test]
fn overlap_applies_clean_filters() {
    let repo = create_fixture_repo();
    repo.run_git("config filter.tidy.clean 'sed s/noise.*//'");
    repo.commit_file(".gitattributes", "a filter=tidy\n");
    for (name, index) in [("one", 5), ("two", 15)] {
        create_worktree(&repo, name)
            .write("a", generate_lines("a", index, name).replacen('\n', &format!("noise {name}\n"), 1));
    }
    let objects = repo.run_git("count-objects");
    assert_eq!(list_overlap_pairs(&repo), ["one two clean a"]);
    assert_eq!(repo.run_git("count-objects"), objects);
}

#[test]
fn deletion_does_not_conflict_with_sibling_file_changes() {
    let repo = create_fixture_repo();
    create_worktree(&repo, "old").commit_file("lib/one", "old\n");
    repo.commit_file("lib/one", "main\n");
    create_worktree(&repo, "new").run_shell("rm lib/two").assert_success();
    assert_eq!(list_overlap_pairs(&repo), ["old main conflict lib/one"]);
}

#[test]
fn overlap_compares_submodules_by_commit() {
    let repo = create_fixture_repo();
    let library_repo = repo.with_root_dir().init_repo("library");
    repo.run_git(&format!("submodule add -q {} sub", library_repo.as_str()));
    repo.commit_all();
    let [first_worktree, second_worktree] = ["one", "two"].map(|name| create_worktree(&repo, name));
    for (worktree_env, name) in [(&first_worktree, "one"), (&second_worktree, "two")] {
        worktree_env.run_git("submodule update -q --init");
        worktree_env.write("sub/README.md", name);
    }
    assert_eq!(list_overlap_pairs(&repo), [""; 0]);
    [first_worktree, second_worktree].iter().for_each(|worktree_env| worktree_env.with_dir("sub").commit_all());
    assert_eq!(list_overlap_pairs(&repo), ["one two conflict sub"]);
}
