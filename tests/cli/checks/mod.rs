//! `check` and `registry`.

mod check;
mod faults;
mod registry;
mod stale;

use crate::sandbox::{CommandOutput, TestEnvironment};

const TASK_FILE_HEADER: &str =
    "---\nproject: p\nschema_version: \"1.0\"\nid_prefix: TASK\nnext_id: 1\n---\n\n## Tasks\n";

/// Creates a project with no findings, whose `workstreams` have the thread ids `discord:NAME`.
fn create_project(environment: &TestEnvironment, path: &str, workstreams: &[&str]) -> TestEnvironment {
    let project = environment.create_dir(path);
    project.write("PROJECT.md", "# Project\n");
    project.write("AGENTS.md", "# Agents\n");
    let mut tasks = TASK_FILE_HEADER.to_owned();
    for (number, name) in (1..).zip(workstreams) {
        let workstream_dir = project.with_dir("workstreams").with_dir(name);
        let identity = format!("project: p\nworkstream: {name}\nowner: ana\ncreated: 2027-01-04\n");
        workstream_dir.write("BRIEF.md", format!("# BRIEF\n\nthread_id: discord:{name}\n{identity}"));
        workstream_dir.write("STATUS.md", "# STATUS\n\nPhase: build\n");
        ["MEMORY.md", "DECISIONS.md", "STAKEHOLDERS.md", "RESOURCES.md"]
            .iter()
            .for_each(|file| workstream_dir.write(file, ""));
        tasks.push_str(&render_task(number, name));
    }
    project.write("TICK.md", tasks);
    project
}

fn render_task(number: usize, tag: &str) -> String {
    format!("\n### TASK-{number:03} · Work\n\n```yaml\nid: TASK-{number:03}\nstatus: todo\ntags:\n  - \"{tag}\"\n```\n")
}

#[track_caller]
fn replace_in_file(environment: &TestEnvironment, file: &str, from: &str, to: &str) {
    let text = environment.read(file);
    assert!(text.contains(from), "expected {from:?} in\n{text}");
    environment.write(file, text.replacen(from, to, 1));
}

/// Returns the findings as `path:line code`, notices in parentheses, after asserting the invariants of every report.
#[track_caller]
fn list_findings(environment: &TestEnvironment, arguments: &str) -> Vec<String> {
    let output: CommandOutput = environment.run_internos(&format!("check --json {arguments}"));
    let has_warnings = output.stdout.contains("\"level\": \"warning\"");
    let report = output.assert_exit_code(i32::from(has_warnings)).parse_json();
    let manual = include_str!("../../../man/git-internos-findings.5").replace("\\-", "-");
    let format_finding = |finding: &serde_json::Value| {
        let [path, code, hint] = ["path", "code", "remedy"].map(|key| finding[key].as_str().unwrap());
        assert!(!hint.is_empty() && manual.contains(&format!("\\fB{code}\\fR")), "{finding}");
        let code = if finding["level"] == "notice" { format!("({code})") } else { code.to_owned() };
        format!(
            "{}:{} {code}",
            path.strip_prefix(&format!("{}/", environment.as_str())).unwrap_or(path),
            finding["line"]
        )
    };
    report["findings"].as_array().unwrap().iter().map(format_finding).collect()
}

const NO_FINDINGS: [&str; 0] = [];
