//! Random histories against the oracle in `model.rs`: after a successful `land` the target holds every change of the
//! branch and nothing else, `land` refuses only with a cause, and `prune` removes no worktree with a change missing.
//!
//! INTERNOS_HISTORIES=FIRST..END runs other seeds.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{Cell, ModelTree, SLOT_COUNT};
use crate::sandbox::{BINARY, CommandOutput, TestEnvironment, create_in_tree_sandbox};

const BRANCH_NAMES: [&str; 2] = ["lower", "upper"];

struct ModelBranch {
    checkout: TestEnvironment,
    tip: ModelTree,
    /// The tree against which the branch's unlanded changes are computed.
    base: ModelTree,
    /// Every earlier tree of the branch, inherited ones included.
    earlier_trees: Vec<ModelTree>,
    /// The trees of the target since `base` was set.
    target_trees: Vec<ModelTree>,
    /// Whether the branch has commits that have not landed.
    has_commits: bool,
    /// Whether the branch inherits commits that have not landed.
    has_inherited_commits: bool,
    /// Whether `land` may refuse because of a revert, an ambiguous squash or an incorrect merge by git.
    may_refuse: bool,
}

impl ModelBranch {
    /// Whether `target` has undone a landed change of the branch, or deleted a file that the branch had changed.
    fn has_undone_change(&self, target: &ModelTree) -> bool {
        let is_undone = |cell: Cell, old_tree: &ModelTree| {
            old_tree.get(cell) != self.base.get(cell)
                && (old_tree.get(cell) == target.get(cell) || (cell.slot.is_none() && target.get(cell).is_none()))
        };
        self.base
            .list_differences(target)
            .into_iter()
            .any(|cell| self.earlier_trees.iter().any(|old_tree| is_undone(cell, old_tree)))
    }

    /// Whether `target` changed lines at or adjacent to lines that the branch changed and then reverted.
    fn is_adjacent_to_reverted_change(&self, target: &ModelTree) -> bool {
        self.earlier_trees.iter().any(|old_tree| target.is_adjacent(&self.tip, old_tree))
    }
}

struct HistorySimulation {
    rng: fastrand::Rng,
    repo: TestEnvironment,
    target: ModelTree,
    branches: [Option<ModelBranch>; 2],
    has_stacked: bool,
    last_value: usize,
    /// Each cell is deleted once: by content, a deletion on both sides is indistinguishable from a landing.
    deleted_cells: BTreeSet<Cell>,
    log: Vec<String>,
    event_counts: BTreeMap<&'static str, usize>,
}

impl HistorySimulation {
    fn new(seed: u64) -> Self {
        let repo = create_in_tree_sandbox().create_dir("repo");
        let mut history = Self {
            rng: fastrand::Rng::with_seed(seed),
            repo,
            target: ModelTree::default(),
            branches: [None, None],
            has_stacked: false,
            last_value: 0,
            deleted_cells: BTreeSet::new(),
            log: vec![format!("seed {seed}")],
            event_counts: BTreeMap::new(),
        };
        history.repo.run_git("init -q --template=");
        let mut tree = ModelTree::default();
        (0..3).for_each(|_| history.add_file(&mut tree));
        history.commit_on_target(tree, "Start");
        history.create_branch(0, "main", history.target.clone(), Vec::new());
        history
    }

    fn record_event(&mut self, event: &'static str, detail: impl std::fmt::Debug) {
        self.log.push(format!("{event} {detail:?}"));
        *self.event_counts.entry(event).or_default() += 1;
    }

    #[track_caller]
    fn assert_with_log(&self, condition: bool, message: impl std::fmt::Display) {
        assert!(condition, "{message}\n{}", self.log.join("\n"));
    }

    fn generate_value(&mut self) -> usize {
        self.last_value += 1;
        self.last_value
    }

    fn add_file(&mut self, tree: &mut ModelTree) {
        let file = self.generate_value();
        tree.set(Cell { file, slot: None }, Some(file));
        (0..SLOT_COUNT)
            .filter(|slot| slot % 3 != 2)
            .for_each(|slot| tree.set(Cell { file, slot: Some(slot) }, Some(0)));
    }

    /// Applies one random change to `tree`: an edit, insertion, deletion, rename or new file.
    fn mutate_tree(&mut self, tree: &mut ModelTree) {
        let Some(file) = self.rng.choice(tree.list_files()) else { return self.add_file(tree) };
        let (line, name) = (Cell { file, slot: Some(self.rng.usize(..SLOT_COUNT)) }, Cell { file, slot: None });
        match self.rng.usize(..12) {
            0 | 1 => self.add_file(tree),
            2 if self.deleted_cells.insert(name) => tree.set(name, None),
            3 => tree.set(name, Some(self.generate_value())),
            4 | 5 if tree.get(line).is_some() && self.deleted_cells.insert(line) => tree.set(line, None),
            _ => tree.set(line, Some(self.generate_value())),
        }
    }

    /// Restores one cell of `tree`, or one whole file, from one of `earlier_trees`.
    fn revert_random_change(&mut self, tree: &mut ModelTree, earlier_trees: &[ModelTree]) {
        let Some(old_tree) = self.rng.choice(earlier_trees) else { return };
        let Some(cell) = self.rng.choice(tree.list_differences(old_tree)) else { return };
        if [&*tree, old_tree].iter().all(|side| side.get(cell.get_name_cell()).is_some()) {
            return tree.set(cell, old_tree.get(cell));
        }
        tree.set(cell.get_name_cell(), None);
        tree.0.extend(old_tree.0.iter().filter(|(other, _)| other.file == cell.file));
    }

    fn commit_tree(&mut self, checkout: &TestEnvironment, previous_tree: &ModelTree, tree: &ModelTree, subject: &str) {
        tree.write(previous_tree, &checkout.path);
        checkout.run_git("add -A");
        checkout.run_git(&format!("commit -qm '{subject} {}'", self.log.len()));
        let changes: Vec<_> =
            previous_tree.list_differences(tree).into_iter().map(|cell| (cell, tree.get(cell))).collect();
        let is_logged = |cell: &Cell| {
            cell.slot.is_none() || [previous_tree, tree].iter().all(|side| side.get(cell.get_name_cell()).is_some())
        };
        let logged_changes =
            changes.iter().filter(|(cell, _)| is_logged(cell)).map(|(cell, value)| (cell.file, cell.slot, value));
        self.record_event("commit", (checkout.path.file_name().unwrap(), logged_changes.collect::<Vec<_>>()));
    }

    fn commit_on_target(&mut self, tree: ModelTree, subject: &str) {
        if tree != self.target {
            self.commit_tree(&self.repo.clone(), &self.target.clone(), &tree, subject);
            self.set_target(tree);
        }
    }

    fn set_target(&mut self, tree: ModelTree) {
        self.branches.iter_mut().flatten().for_each(|branch| branch.target_trees.push(tree.clone()));
        self.target = tree;
    }

    fn create_branch(&mut self, index: usize, base_name: &str, tree: ModelTree, earlier_trees: Vec<ModelTree>) {
        let create_output =
            self.repo.run(BINARY, ["worktree", "create", BRANCH_NAMES[index], "--base", base_name]).assert_success();
        let parent = self.branches[0].as_ref();
        self.branches[index] = Some(ModelBranch {
            checkout: self.repo.with_dir(create_output.trim_stdout()),
            base: tree.clone(),
            tip: tree,
            earlier_trees,
            target_trees: vec![self.target.clone()],
            has_commits: false,
            has_inherited_commits: parent.is_some_and(|parent| parent.has_commits),
            may_refuse: parent.is_some_and(|parent| parent.may_refuse),
        });
        self.record_event("create", BRANCH_NAMES[index]);
    }

    fn get_branch(&mut self, index: usize) -> &mut ModelBranch {
        self.branches[index].as_mut().unwrap()
    }

    fn commit_on_branch(&mut self, index: usize) {
        let branch = self.get_branch(index);
        let (checkout, previous_tree, earlier_trees) =
            (branch.checkout.clone(), branch.tip.clone(), branch.earlier_trees.clone());
        let mut tree = previous_tree.clone();
        for _ in 0..self.rng.usize(1..=2) {
            if !earlier_trees.is_empty() && self.rng.usize(..5) < 2 {
                self.revert_random_change(&mut tree, &earlier_trees);
            } else {
                self.mutate_tree(&mut tree);
            }
        }
        if tree != previous_tree {
            self.commit_tree(&checkout, &previous_tree, &tree, "Work");
            let branch = self.get_branch(index);
            branch.earlier_trees.push(previous_tree);
            (branch.tip, branch.has_commits) = (tree, true);
        }
    }

    /// Writes a new value next to a cell that differs between `tree_a` and `tree_b`.
    fn edit_adjacent_line(&mut self, tree: &mut ModelTree, tree_a: &ModelTree, tree_b: &ModelTree) {
        let changed_cell = self.rng.choice(tree_a.list_differences(tree_b));
        if let Some(Cell { file, slot: Some(slot) }) =
            changed_cell.filter(|cell| tree.get(cell.get_name_cell()).is_some())
        {
            tree.set(Cell { file, slot: Some((slot + 1) % SLOT_COUNT) }, Some(self.generate_value()));
        }
    }

    fn mark_landed(&mut self, index: usize) {
        let target = self.target.clone();
        let branch = self.get_branch(index);
        (branch.base, branch.has_commits, branch.target_trees) = (branch.tip.clone(), false, vec![target]);
        if index == 0 {
            self.branches[1].iter_mut().for_each(|stacked_branch| stacked_branch.has_inherited_commits = false);
        }
    }

    /// Simulates a correct squash merge by a forge, which leaves no record of the landing.
    fn simulate_forge_squash(&mut self, index: usize) {
        let target = self.target.clone();
        let branch = self.get_branch(index);
        let (base, tip, has_inherited_commits) =
            (branch.base.clone(), branch.tip.clone(), branch.has_inherited_commits);
        let Some(mut tree) = target.apply(&base, &tip).filter(|tree| *tree != target && !has_inherited_commits) else {
            return;
        };
        let is_edited = self.rng.usize(..4) == 0;
        if is_edited {
            self.edit_adjacent_line(&mut tree, &base, &tip);
        }
        // An edit that overwrites a change of the branch leaves no content by which to detect the squash.
        if base.list_differences(&tip).into_iter().all(|cell| tree.get(cell) == tip.get(cell)) {
            self.record_event("forge squash", (BRANCH_NAMES[index], is_edited));
            self.commit_on_target(tree, "Squash");
            self.mark_landed(index);
            // Two squashes that cancel out are indistinguishable from one squash and its revert.
            let may_refuse =
                is_edited || self.get_branch(index).earlier_trees.contains(&tip) || target.is_adjacent(&base, &tip);
            self.branches.iter_mut().flatten().for_each(|branch| branch.may_refuse |= may_refuse);
        }
    }

    fn run_land(&mut self, index: usize, arguments: &str) -> CommandOutput {
        let command = format!("git-internos worktree land {} {arguments}", BRANCH_NAMES[index]);
        // A shell running in the worktree prevents pruning, so the worktree remains for the next landing.
        let directory =
            if self.rng.usize(..4) > 0 { self.get_branch(index).checkout.clone() } else { self.repo.clone() };
        let outcome = directory.run("sh", ["-c", &format!("{command}; exit $?")]);
        self.log.push(format!("{command}: {outcome}"));
        outcome
    }

    fn land_and_verify(&mut self, index: usize) {
        // Cells cannot represent one file under two names, which is the correct result if the branch adds a file that
        // the target renamed.
        let (target, branch) = (&self.target, self.branches[index].as_ref().unwrap());
        let is_copy = |cell: Cell| {
            branch.base.get(cell).is_none() && target.get(cell).is_some_and(|name| Some(name) != branch.tip.get(cell))
        };
        if branch.tip.list_files().into_iter().any(|file| is_copy(Cell { file, slot: None })) {
            return;
        }
        let method = self.rng.choice(["--squash", "--squash", "--squash", "--merge", "--rebase"]).unwrap();
        let into_option =
            if self.get_branch(index).has_inherited_commits && self.rng.bool() { "--into main" } else { "" };
        let outcome = self.run_land(index, &format!("{method} {into_option}"));
        let (tree_before, tree_after) = (self.target.clone(), ModelTree::read(&self.repo.path));
        self.assert_with_log(tree_after.is_some(), "a file or a line occurs twice");
        let tree_after = tree_after.unwrap();
        let branch = self.branches[index].as_ref().unwrap();
        let expected = tree_before.apply(&branch.base, &branch.tip);
        if outcome.exit_code != 0 {
            self.assert_with_log(
                outcome.exit_code == 5 && tree_after == tree_before,
                "a refusal has exit code 5 and changes nothing",
            );
            let is_replay_conflict = method == "--rebase" && outcome.stderr.contains("--squash applies");
            let has_cause = expected.is_none_or(|expected| expected == tree_before)
                || tree_before.is_adjacent(&branch.base, &branch.tip)
                || (branch.has_inherited_commits && (into_option.is_empty() || method == "--merge"))
                || branch.may_refuse
                || (outcome.stderr.contains("was reverted") && branch.has_undone_change(&tree_before))
                || (["made and then removed", "conflicts with"].iter().any(|cause| outcome.stderr.contains(cause))
                    && branch.is_adjacent_to_reverted_change(&tree_before))
                || (branch.has_inherited_commits && outcome.stderr.contains("removes an inherited change"))
                || is_replay_conflict;
            self.assert_with_log(has_cause, "land refused without a cause");
            return self.record_event("refused", "");
        }
        if outcome.stdout.contains("had already landed") {
            self.assert_with_log(tree_after == tree_before, "the target changed without a new commit");
            self.assert_nothing_missing(index);
        } else {
            // The model reports a conflict if both sides made the same change and the branch then changed that cell
            // again.
            let continues_same_change = expected.is_none()
                && branch
                    .earlier_trees
                    .iter()
                    .any(|base| tree_before.apply(base, &branch.tip).as_ref() == Some(&tree_after));
            self.assert_with_log(
                continues_same_change || Some(&tree_after) == expected.as_ref(),
                format!("expected {expected:?}\nfound {tree_after:?}"),
            );
            self.record_event("landed", "");
        }
        let previous_base = self.get_branch(index).base.clone();
        self.set_target(tree_after);
        self.mark_landed(index);
        if !self.get_branch(index).checkout.exists("") {
            self.branches[index] = None;
        } else if method == "--squash" && !self.has_stacked && self.target != tree_before && self.rng.usize(..8) == 0 {
            self.commit_on_target(tree_before.clone(), "Revert");
            self.record_event("revert", "");
            let branch = self.get_branch(index);
            (branch.base, branch.target_trees) = (previous_base, vec![tree_before]);
            (branch.has_commits, branch.may_refuse) = (true, true);
        }
    }

    fn assert_nothing_missing(&self, index: usize) {
        let branch = self.branches[index].as_ref().unwrap();
        for cell in branch.base.list_differences(&branch.tip) {
            let has_change = |target: &ModelTree| target.get(cell) == branch.tip.get(cell);
            // A line that the branch restored does not count as missing if the target deleted the file, or if the
            // inherited change that the line undoes never landed.
            let is_restored = branch.earlier_trees.iter().any(|tree| tree.get(cell) == branch.tip.get(cell));
            let is_deleted =
                branch.base.get(cell.get_name_cell()).is_some() && self.target.get(cell.get_name_cell()).is_none();
            let is_exempt = is_restored
                && (is_deleted || (branch.has_inherited_commits && self.target.get(cell) != branch.base.get(cell)));
            let message = format!("{} counts as landed without its change to {cell:?}", BRANCH_NAMES[index]);
            self.assert_with_log(is_exempt || branch.target_trees.iter().any(has_change), message);
        }
    }

    fn prune_and_verify(&mut self) {
        let outcome = self.repo.run(BINARY, ["worktree", "prune", "--yes"]);
        self.log.push(format!("prune: {outcome}"));
        self.assert_with_log(outcome.exit_code == 0, "prune failed");
        for index in 0..BRANCH_NAMES.len() {
            if self.branches[index].as_ref().is_some_and(|branch| !branch.checkout.exists("")) {
                self.assert_nothing_missing(index);
                self.record_event("pruned", BRANCH_NAMES[index]);
                self.mark_landed(index);
                self.branches[index] = None;
            }
        }
    }

    /// Runs git's own squash or merge, which loses the changes that a branch reverts after a squash.
    fn merge_with_git(&mut self, index: usize) {
        let method = if self.rng.bool() { "--squash" } else { "--no-ff --no-commit" };
        let is_merged =
            self.repo.try_run_git(&format!("merge -q {method} feat/{}", BRANCH_NAMES[index])).exit_code == 0;
        let merged_tree = is_merged.then(|| ModelTree::read(&self.repo.path)).flatten();
        self.repo.run_git(if merged_tree.is_some() { "commit -q --allow-empty -m Combine" } else { "reset -q --hard" });
        self.record_event("git merge", (BRANCH_NAMES[index], method, merged_tree.is_some()));
        if let Some(tree) = merged_tree {
            // The merge of a stacked branch includes versions of its parent branch that occur in no tree of the target.
            if let [Some(parent_branch), Some(stacked_branch)] = &mut self.branches
                && index == 1
            {
                parent_branch.target_trees.extend(stacked_branch.earlier_trees.iter().cloned());
            }
            self.set_target(tree);
        }
    }

    /// Merges or rebases with git in the worktree. The target then becomes the base of the branch's changes.
    fn update_branch(&mut self, index: usize) {
        let (subcommand, target) = (if self.rng.bool() { "merge" } else { "rebase" }, self.target.clone());
        let checkout = self.get_branch(index).checkout.clone();
        let head = checkout.run_git("rev-parse HEAD");
        if checkout.with_env("GIT_EDITOR", "true").try_run_git(&format!("{subcommand} -q main")).exit_code != 0 {
            return drop(checkout.run_git(&format!("{subcommand} --abort")));
        }
        // In a stacked branch, an incorrect merge may keep a change that the parent branch reverted. That change does
        // not belong to the stacked branch.
        let branch = self.branches[index].as_ref().unwrap();
        let is_modeled =
            |tree: &ModelTree| index == 0 || target.apply(&branch.base, &branch.tip).as_ref() == Some(tree);
        let Some(tree) = ModelTree::read(&checkout.path).filter(is_modeled) else {
            return drop(checkout.run_git(&format!("reset -q --hard {head}")));
        };
        self.record_event("update", (BRANCH_NAMES[index], subcommand));
        let branch = self.get_branch(index);
        // Git's merge base may restore content that the branch removed, and a rebase may copy a squashed parent's
        // commits.
        branch.may_refuse |= target.apply(&branch.base, &branch.tip).as_ref() != Some(&tree);
        branch.earlier_trees.push(std::mem::replace(&mut branch.tip, tree));
        (branch.has_commits, branch.target_trees, branch.base) =
            (branch.has_commits || branch.tip != target, vec![target.clone()], target);
    }

    fn choose_branch(&mut self) -> Option<usize> {
        let live_indexes: Vec<usize> =
            (0..BRANCH_NAMES.len()).filter(|index| self.branches[*index].is_some()).collect();
        self.rng.choice(live_indexes)
    }

    fn run(&mut self) {
        self.commit_on_branch(0);
        for _ in 0..self.rng.usize(2..=9) {
            let Some(index) = self.choose_branch() else { return };
            let branch = self.get_branch(index);
            let (base, tip, earlier_trees, has_commits) =
                (branch.base.clone(), branch.tip.clone(), branch.earlier_trees.clone(), branch.has_commits);
            let mut target = self.target.clone();
            match self.rng.usize(..17) {
                0..=3 if has_commits => self.land_and_verify(index),
                4 | 5 if has_commits => self.simulate_forge_squash(index),
                6 | 7 if !self.has_stacked => {
                    self.has_stacked = true;
                    self.create_branch(1, "feat/lower", tip, earlier_trees);
                }
                8 | 9 => {
                    self.mutate_tree(&mut target);
                    self.commit_on_target(target, "Other");
                }
                10 => {
                    self.edit_adjacent_line(&mut target, earlier_trees.last().unwrap_or(&base), &tip);
                    self.commit_on_target(target, "Other");
                }
                11 => self.prune_and_verify(),
                12 if !self.get_branch(index).has_inherited_commits => self.update_branch(index),
                _ => self.commit_on_branch(index),
            }
        }
        let Some(index) = self.choose_branch() else { return };
        match self.rng.usize(..4) {
            0 => self.merge_with_git(index),
            1 => {}
            _ => self.land_and_verify(index),
        }
        self.prune_and_verify();
    }
}

#[test]
fn land_and_prune_match_oracle_on_random_histories() {
    let range = std::env::var("INTERNOS_HISTORIES").unwrap_or_else(|_| "0..60".to_owned());
    let (first_seed, end_seed) = range.split_once("..").expect("INTERNOS_HISTORIES is FIRST..END");
    let (mut event_counts, mut failed_seeds) = (BTreeMap::<_, usize>::new(), Vec::new());
    for seed in first_seed.parse().unwrap()..end_seed.parse().unwrap() {
        let run_history = || {
            let mut history = HistorySimulation::new(seed);
            history.run();
            history.event_counts
        };
        match std::panic::catch_unwind(run_history) {
            Ok(events) => {
                events.into_iter().for_each(|(event, count)| *event_counts.entry(event).or_default() += count)
            }
            Err(_) => failed_seeds.push(seed),
        }
    }
    println!("{range}: {event_counts:?}");
    assert_eq!(failed_seeds, [0u64; 0]);
    assert!(
        ["landed", "refused", "pruned", "forge squash"].iter().all(|event| event_counts.contains_key(event)),
        "{event_counts:?}"
    );
}
