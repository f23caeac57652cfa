//! Random histories and working trees, compared with git's results.

use proptest::prelude::*;

use super::create_project;
use crate::sandbox::create_seeded_config;

const PATHS: [&str; 8] = ["a", "b", "d/f", "d/e/f", "d.x", "x.log", "scratch/n", "d/y.log"];

/// Shell commands that modify the path `$p`. An inapplicable command is allowed to fail.
const EDITS: [&str; 15] = [
    "mkdir -p $(dirname $p); echo $n >>$p",
    "mkdir -p $(dirname $p); echo $n >$p",
    "rm -rf $p",
    "chmod +x $p",
    "touch -c $p",
    "rm -rf $p; ln -s $n $p",
    "rm -rf $p; mkdir -p $p",
    "git add $p",
    "git add -f $p",
    "git add -N $p",
    "git rm -q --cached $p",
    "git checkout -q -- $p",
    "git mv $p moved$n",
    "git commit -qm $n",
    "git add -A; git commit -qm $n",
];

fn generate_script() -> impl Strategy<Value = String> {
    let edit = (prop::sample::select(&EDITS[..]), prop::sample::select(&PATHS[..]), 0..100);
    prop::collection::vec(edit.prop_map(|(edit, path, n)| format!("p={path} n={n}; {edit}\n")), 0..7)
        .prop_map(|edits| format!("set +e\n{}true", edits.concat()))
}

proptest! {
    #![proptest_config(create_seeded_config(32))]

    #[test]
    fn dirty_flag_matches_git_status_and_restore_preserves_state(
        branch_script in generate_script(),
        main_script in generate_script(),
        later_script in generate_script(),
        use_squash: bool,
    ) {
        let repo = create_project();
        let worktree = repo.create_worktree("w");
        worktree.run_shell(&format!("{branch_script}; echo x >own; git add -A; git commit -qm own")).assert_success();
        repo.run_shell(&format!("{main_script}; git add -A; git commit -qm main; true")).assert_success();
        let is_merged = repo.try_run_git(if use_squash { "merge -q --squash feat/w" } else { "merge -q --no-ff --no-commit feat/w" }).exit_code == 0;
        repo.run_git(if is_merged { "commit -qm landing" } else { "reset -q --hard" });
        let landed_tip = worktree.run_git("rev-parse HEAD");
        worktree.run_shell(&later_script).assert_success();

        // Run `git internos` first, since `git status` would refresh the index.
        let status = repo.get_worktree_status("w");
        let read_state = || (worktree.run_git("status --porcelain --branch -uall"), worktree.read_files(), worktree.run_git("ls-files --stage"), worktree.run_git("rev-parse HEAD"));
        let expected_state = read_state();
        let is_dirty = expected_state.0.lines().count() > 1;
        prop_assert_eq!(&status["dirty"], is_dirty, "{:#}\n{}", status, expected_state.0);
        if expected_state.3 == landed_tip {
            prop_assert_eq!(status["landed_by"].is_string(), is_merged, "{:#}", status);
        }

        repo.run_internos("worktree prune --yes").assert_success();
        prop_assert_eq!(worktree.exists(""), status["verdict"] != "landed");
        if worktree.exists("") {
            repo.run_internos("worktree remove --force w").assert_success();
        }
        repo.collect_garbage();
        repo.run_internos("worktree restore w").assert_success();
        prop_assert_eq!(read_state(), expected_state);
    }
}
