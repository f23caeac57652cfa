//! `task list` and `task claim`, compared with git's startup time.

use std::fmt::Write;

use crate::measure::{Bench, Candidate, PerformanceTarget, write_file};

pub fn run_suite(bench: &Bench) {
    for (count, round_count, target) in [
        (100, 60, PerformanceTarget::MaxRatio(4.0)),
        (1_000, 20, PerformanceTarget::None),
        (10_000, 8, PerformanceTarget::None),
    ] {
        let repo = bench.create_repo(&format!("tasks-{count}"));
        write_file(&repo.join("TICK.md"), render_task_file(count, 10));
        write_file(&repo.join(".tick/lock"), "");
        for (command, target) in [("list", target), ("list --ready", target), ("list --json", PerformanceTarget::None)]
        {
            let command_line = format!("git-internos task {command}");
            let label = format!("`task {command}`, {count} tasks");
            bench.compare_candidates(
                &label,
                round_count,
                bench.build_candidate(&repo, &command_line),
                vec![(bench.build_baseline(&repo), target)],
            );
        }
        let claim = Candidate::new("claim", |round| {
            if round > 0 {
                bench.run_setup(&repo, &format!("git-internos task release TASK-{round} @bot"));
            }
            bench.build_command(&repo, &format!("git-internos task claim TASK-{} @bot", round + 1))
        });
        bench.compare_candidates(
            &format!("`task claim`, {count} tasks"),
            round_count,
            claim,
            vec![(bench.build_baseline(&repo), target)],
        );
    }
}

/// Returns a TICK.md in tick's format. In the last third, each task depends on the previous one.
pub fn render_task_file(count: usize, workstream_count: usize) -> String {
    const TIME: &str = "2027-01-04T11:00:00.000Z";
    let mut text = format!(
        "---\nproject: bench\nschema_version: \"1.0\"\ncreated: {TIME}\nupdated: {TIME}\nid_prefix: TASK\nnext_id: {}\n---\n\n\
         ## Agents\n\n| Agent | Type | Role | Status | Working On | Last Active | Trust Level |\n|---|---|---|---|---|---|---|\n\
         | @bot | bot | engineer | idle | - | {TIME} | trusted |\n\n---\n\n## Tasks\n",
        count + 1
    );
    for number in 1..=count {
        let dependency_yaml =
            if number > count * 2 / 3 { format!("depends_on:\n  - TASK-{:03}\n", number - 1) } else { String::new() };
        write!(
            text,
            "\n### TASK-{number:03} · Carry out step {number} of the plan\n\n```yaml\nid: TASK-{number:03}\nstatus: todo\n\
             priority: medium\nassigned_to: null\nclaimed_by: null\ncreated_by: \"@lead\"\ncreated_at: {TIME}\n\
             updated_at: {TIME}\ntags:\n  - w{}\n  - backend\n{dependency_yaml}history:\n  - ts: {TIME}\n    who: \"@lead\"\n    \
             action: created\n  - ts: {TIME}\n    who: \"@bot\"\n    action: commented\n    \
             note: The first half is in, and the error path of the second half still needs\n      a test.\n```\n\n\
             > What the step is for, and how to tell that it is finished.\n",
            number % workstream_count + 1
        )
        .unwrap();
    }
    text
}
