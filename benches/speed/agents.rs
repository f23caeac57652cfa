//! The two hooks that run on every tool call, compared with git's startup time.

use std::fs::File;
use std::path::Path;

use serde_json::json;

use crate::measure::{Bench, Candidate, PerformanceTarget, write_file};

const ROUND_COUNT: usize = 300;

pub fn run_suite(bench: &Bench) {
    for (size_label, is_large) in [("small", false), ("5,000 claims, 300 sessions, 100 KB payload", true)] {
        let repo = bench.create_repo(if is_large { "large" } else { "small" });
        let worktree = bench.run_setup(&repo, "git-internos start login --goal Speed");
        let worktree = Path::new(&worktree);
        let count = if is_large { 5000 } else { 1 };
        let claims: String = (0..count).map(|number| format!(" src/{number}/theirs.rs")).collect();
        bench.run_setup(&repo, &format!("git-internos claim --as other{claims}"));
        for number in 0..if is_large { 300 } else { 0 } {
            let session_dir = if number == 0 { worktree } else { &bench.root };
            let text =
                format!("---\ncard: 001\nworktree: {}\n---\n## Current focus\n- [ ] One\n", session_dir.display());
            write_file(&bench.root.join(format!("home/.work/sessions/{number:03}-api.md")), text);
        }
        let content = "a line of the file\n".repeat(if is_large { 2700 } else { 10 });
        let build_hook_command = |event: &str, file: &str| {
            let input = json!({ "file_path": worktree.join(file), "content": content });
            let payload = json!({ "session_id": "bench", "cwd": worktree, "tool_name": "Write", "tool_input": input, "tool_response": input });
            let path = bench.root.join("payload.json");
            write_file(&path, payload.to_string());
            let mut command = bench.build_agent_command(worktree, &format!("git-internos agent-hook claude {event}"));
            command.stdin(File::open(path).unwrap());
            command
        };
        assert!(build_hook_command("start", "").output().unwrap().stderr.is_empty());
        assert!(
            bench.build_agent_command(worktree, "git-internos claim src/own.rs").output().unwrap().status.success()
        );
        for (label, event, file, expects_reply) in [
            ("before an edit, unclaimed file", "before-edit", "src/free.rs", false),
            ("before an edit, refused", "before-edit", "src/0/theirs.rs", true),
            ("after a tool, own claim", "after-tool", "src/own.rs", false),
        ] {
            let output = build_hook_command(event, file).output().unwrap();
            assert!(output.stderr.is_empty() && output.stdout.is_empty() != expects_reply, "{output:?}");
            let (candidate, baseline) = (
                Candidate::new(event, |_| build_hook_command(event, file)).with_stdin(bench.root.join("payload.json")),
                bench.build_baseline(worktree),
            );
            bench.compare_candidates(
                &format!("Hook {label}, {size_label}"),
                ROUND_COUNT,
                candidate,
                vec![(baseline, PerformanceTarget::MaxRatio(2.0))],
            );
        }
    }
}
