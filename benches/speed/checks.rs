//! `check` and `registry`, compared with reading the same files.

use std::path::{Path, PathBuf};

use crate::measure::{Bench, Candidate, PerformanceTarget, write_file};

/// Selects the workstream files that `check` reads. `check` only tests that the other three of the six exist.
const CHECK_FILE_FILTER: &str =
    "-name BRIEF.md -o -name STATUS.md -o -name MEMORY.md -o -name PROJECT.md -o -name TICK.md";
const REGISTRY_FILE_FILTER: &str = "-name BRIEF.md -o -name STATUS.md";

pub fn run_suite(bench: &Bench) {
    for (project_count, workstream_count, round_count) in [(10, 20, 40), (20, 500, 5)] {
        let workspace = create_workspace(bench, project_count, workstream_count);
        let size_label = format!("{} workstreams in {project_count} repositories", project_count * workstream_count);
        let build_read_baseline = |names: &'static str| {
            let command_line = format!("find projects -name .git -prune -o ( {names} ) -exec cat {{}} +");
            let workspace = &workspace;
            vec![(
                Candidate::new("find … -exec cat", move |_| bench.build_command(workspace, &command_line)),
                PerformanceTarget::MaxRatio(3.0),
            )]
        };
        bench.compare_candidates(
            &format!("`check`, {size_label}"),
            round_count,
            bench.build_candidate(&workspace, "git-internos check"),
            build_read_baseline(CHECK_FILE_FILTER),
        );
        let registry = Candidate::new("registry", |_| {
            // Delete the registry, so that every round writes it.
            let _ = std::fs::remove_file(workspace.join("projects/REGISTRY.md"));
            bench.build_command(&workspace, "git-internos registry")
        });
        bench.compare_candidates(
            &format!("`registry`, {size_label}"),
            round_count,
            registry,
            build_read_baseline(REGISTRY_FILE_FILTER),
        );
    }
}

/// Each project is a repository whose only commit is years old, so every status is dated from git history and is stale.
pub fn create_workspace(bench: &Bench, project_count: usize, workstream_count: usize) -> PathBuf {
    let workspace = bench.root.join(format!("container-{project_count}-{workstream_count}/workspace"));
    for project in 0..project_count {
        let root = workspace.join(format!("projects/p{project}"));
        let mut tasks = format!(
            "---\nproject: p{project}\nschema_version: \"1.0\"\nnext_id: {}\n---\n\n## Tasks\n",
            workstream_count + 1
        );
        for number in 1..=workstream_count {
            write_workstream(&root.join(format!("workstreams/w{number}")), project, number);
            tasks.push_str(&format!(
                "\n### TASK-{number:03} · Do it\n\n```yaml\nid: TASK-{number:03}\nstatus: todo\npriority: medium\ntags:\n  - w{number}\n```\n"
            ));
        }
        write_file(&root.join("TICK.md"), tasks);
        write_file(&root.join("PROJECT.md"), format!("# Project: p{project}\n\nname: p{project}\nstatus: active\n"));
        write_file(&root.join("AGENTS.md"), "# Agents\n");
        let commit = "env GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -qm start";
        for step in ["git init -q", "git -c core.bigFileThreshold=1 add .", commit] {
            bench.run_setup(&root, step);
        }
    }
    workspace
}

pub fn write_workstream(dir: &Path, project: usize, number: usize) {
    let sentence = "A sentence that says something about the work.\n";
    let sections = ["Objective", "Problem", "Scope", "Success criteria"]
        .map(|title| format!("\n## {title}\n\n{}", sentence.repeat(3)));
    write_file(
        &dir.join("BRIEF.md"),
        format!(
            "# BRIEF — w{number}\n\nthread_id: discord:{project}0{number:05}\nproject: p{project}\nworkstream: w{number}\nowner: ana\n\
             created: 2020-01-01\nlast_updated: 2020-01-01\n{}",
            sections.concat()
        ),
    );
    write_file(
        &dir.join("STATUS.md"),
        format!("# STATUS — w{number}\n\nPhase: build\nNext: test\nOwner: ana\nBlockers: none\nUpdated: 2020-01-01\n"),
    );
    write_file(&dir.join("MEMORY.md"), sentence.repeat(30));
    ["DECISIONS.md", "STAKEHOLDERS.md", "RESOURCES.md"].iter().for_each(|file| write_file(&dir.join(file), sentence));
}
