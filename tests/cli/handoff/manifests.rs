use git_internos::handoff::Manifest;
use proptest::prelude::*;

use super::{CREATE_COMMAND, create_workstream};
use crate::sandbox::{CommandOutput, TestEnvironment, create_seeded_config};

const MANIFEST: &str = "\
internos_handoff: v1
handoff_id: job
workstream_path: HERE
thread_id: discord:42
load:
  required:
    - BRIEF.md
    - STATUS.md
task:
  success_condition: Faults are listed
  stop_condition:
    - An hour has passed
write_back:
  artifact_path: handoffs/job.md
  artifact_schema:
    - status
  also_append:
    - target: MEMORY.md
      max_lines: 3
";

fn run_verify(workstream_dir: &TestEnvironment, manifest: &str) -> CommandOutput {
    workstream_dir.with_root_dir().write("job.yml", manifest.replace("HERE", workstream_dir.as_str()));
    workstream_dir.with_root_dir().run_internos("handoff verify job.yml")
}

#[test]
fn create_writes_manifest_that_passes_verify() {
    let workstream_dir = create_workstream();
    let path = workstream_dir
        .run_internos(&format!("{CREATE_COMMAND} --role reviewer --require docs"))
        .assert_success()
        .trim_stdout()
        .to_owned();
    assert!(
        path.starts_with(workstream_dir.with_dir("handoffs").as_str()) && path.ends_with("-review-the-token-code.yml"),
        "{path}"
    );
    let yaml: serde_json::Value = serde_yaml::from_str(&workstream_dir.read(&path)).unwrap();
    assert_eq!(yaml["task"]["objective"], "Review: the \"token\" code");
    assert_eq!(yaml["load"]["required"], serde_json::json!(["BRIEF.md", "STATUS.md", "docs"]));
    assert_eq!(
        (yaml["thread_id"].as_str(), yaml["workstream_path"].as_str()),
        (Some("discord:42"), Some(workstream_dir.as_str()))
    );
    insta::assert_snapshot!(workstream_dir.with_root_dir().run_internos(&format!("handoff verify {path}")), @"
    OK: workstream_path_exists
    OK: brief_md_exists
    OK: thread_id_matches
    OK: load_required_paths_exist
    --- exit 0
    ");
    assert_ne!(workstream_dir.run_internos(CREATE_COMMAND).assert_success().trim_stdout(), path);
}

#[test]
fn create_fails_when_binding_is_invalid_or_id_exists() {
    let workstream_dir = create_workstream();
    workstream_dir
        .run_internos(&format!("{CREATE_COMMAND} --require gone.md"))
        .assert_exit_code(1)
        .assert_contains("lacks gone.md");
    workstream_dir.run_internos(&format!("{CREATE_COMMAND} --id ../BRIEF")).assert_exit_code(2);
    assert!(!workstream_dir.exists("handoffs"));
    workstream_dir.write("handoffs/job.md", "An earlier reply\n");
    workstream_dir
        .run_internos(&format!("{CREATE_COMMAND} --id job"))
        .assert_exit_code(1)
        .assert_contains("already has");
    workstream_dir.write("BRIEF.md", "# BRIEF\n");
    workstream_dir.run_internos(CREATE_COMMAND).assert_exit_code(1).assert_contains("no thread_id");
}

#[test]
fn verify_reports_name_of_failed_binding_check() {
    let workstream_dir = create_workstream();
    for (from, to, check) in [
        ("HERE", "HERE/gone", "workstream_path_exists"),
        ("HERE", "HERE/docs", "brief_md_exists"),
        ("discord:42", "discord:4", "thread_id_matches"),
        ("- STATUS.md", "- STATUS.md\n    - gone.md", "load_required_paths_exist"),
    ] {
        assert!(
            run_verify(&workstream_dir, &MANIFEST.replace(from, to))
                .assert_exit_code(3)
                .stderr
                .starts_with(&format!("FAIL: {check} — "))
        );
    }
}

#[test]
fn verify_accepts_equivalent_yaml_syntax() {
    let workstream_dir = create_workstream();
    let json_manifest = serde_yaml::from_str::<serde_json::Value>(MANIFEST).unwrap().to_string();
    let merge_key_manifest =
        MANIFEST.replace("task:\n", "usual: &usual\n").replace("write_back:", "task: {<<: *usual}\nwrite_back:");
    for manifest in [
        json_manifest,
        merge_key_manifest,
        format!("\u{feff}---\n{MANIFEST}---\n").replace('\n', "\r\n"),
        MANIFEST.replace("    - ", "  - ").replace("      max", "    max"),
        MANIFEST.replace("\n    - BRIEF.md\n    - STATUS.md", " [./BRIEF.md, 'HERE/STATUS.md']"),
        MANIFEST.replace("thread_id: discord:42", "Thread-ID: \"discord:42\" # the channel"),
        MANIFEST.replace("Faults are", ">\n    Faults\n    are").replace("job\n", "2027\nextra: !own [1.5, ~]\n"),
    ] {
        run_verify(&workstream_dir, &manifest).assert_success();
    }
}

#[test]
fn verify_exits_2_with_cause_when_manifest_is_malformed() {
    let workstream_dir = create_workstream();
    let alias_bomb: String = (1..40).map(|index| format!("a{index}: &a{index} [*a{0}, *a{0}]\n", index - 1)).collect();
    for (from, to, cause) in [
        ("v1", "v2", "expected `v1`"),
        ("task:", "job:", "task is missing"),
        ("discord:42", "", "thread_id is missing"),
        ("    - An hour has passed\n", "", "stop_condition is missing"),
        ("    - STATUS.md\n", "", "lacks STATUS.md"),
        ("target: MEMORY.md", "target: STATUS.md", "expected MEMORY.md"),
        ("max_lines: 3", "max_lines: few", "`few`"),
        ("handoffs/job.md", "handoffs/../BRIEF.md", "inside handoffs/"),
        ("handoffs/job.md", "handoffs-old/job.md", "inside handoffs/"),
        ("handoffs/job.md", "HERE/BRIEF.md", "inside handoffs/"),
        ("handoffs/job.md", "handoffs/.", "inside handoffs/"),
        ("handoff_id: job", "handoff_id: ..", "handoff_id"),
        ("load:", "load: [", "line"),
        ("  required", "\trequired", "line 6 is indented with a tab"),
        ("thread_id: ", "thread_id:\u{a0}", "line 4 has a no-break space"),
        ("internos_", "```yaml\ninternos_", "line 1 is a Markdown fence"),
        ("load:", &format!("a0: &a0 x\n{alias_bomb}load:"), "limit"),
        ("load:", &format!("deep: {}\nload:", "[".repeat(100_000)), "limit"),
        ("load:", &format!("# {}\nload:", "x".repeat(300_000)), "256 KiB"),
    ] {
        run_verify(&workstream_dir, &MANIFEST.replace(from, to)).assert_exit_code(2).assert_contains(cause);
    }
    workstream_dir.run_internos("handoff verify gone.yml").assert_exit_code(2).assert_contains("gone.yml");
}

#[test]
fn handoff_rejects_symlinks_that_resolve_outside_handoffs() {
    let workstream_dir = create_workstream();
    for links in [
        "ln -s . handoffs",
        "mkdir handoffs; ln -s ../BRIEF.md handoffs/job.md",
        "mkdir handoffs; ln -s .. handoffs/job",
    ] {
        workstream_dir.run_shell(&format!("rm -rf handoffs; {links}")).assert_success();
        run_verify(&workstream_dir, MANIFEST).assert_exit_code(2).assert_contains("outside handoffs/");
        assert_ne!(workstream_dir.run_internos(&format!("{CREATE_COMMAND} --id job")).exit_code, 0);
        assert!(!workstream_dir.exists("job.yml") && !workstream_dir.exists("handoffs/job.yml"));
    }
}

proptest! {
    #![proptest_config(create_seeded_config(500))]

    #[test]
    fn parse_succeeds_or_returns_usage_error_when_manifest_is_mutated(offset in 0..MANIFEST.len(), length in 0..20usize, replacement in "[-\\[\\]{}&*!:\"'\n\t #<|>a1é]{0,8}") {
        let mut text = MANIFEST.to_owned();
        text.replace_range(offset..(offset + length).min(MANIFEST.len()), &replacement);
        if let Err(error) = Manifest::parse(&text, "job.yml".as_ref()) {
            prop_assert!(error.kind.get_exit_code() == 2 && !error.hints.is_empty());
        }
    }
}

#[test]
fn verify_accepts_handoff_id() {
    let workstream_dir = create_workstream();
    let path = workstream_dir.with_dir(workstream_dir.run_internos(CREATE_COMMAND).assert_success().trim_stdout()).path;
    let id = path.file_stem().unwrap().to_str().unwrap();
    workstream_dir
        .run_internos(&format!("handoff verify {id}"))
        .assert_success()
        .assert_contains("OK: thread_id_matches");
    workstream_dir.run_internos("handoff verify another").assert_exit_code(2).assert_contains("cannot read another");
}

#[test]
fn verify_rejects_paths_outside_workspace() {
    let root = crate::sandbox::create_in_tree_sandbox();
    let [own_workstream, sibling_workstream, unrelated_workstream] =
        ["home/projects/own", "home/projects/sibling", "home/private"].map(|dir| {
            let repo = root.init_repo(dir);
            repo.run_internos("workstream create auth").assert_success();
            repo.write("workstreams/auth/BRIEF.md", "thread_id: discord:42\n");
            repo.with_dir("workstreams/auth")
        });
    own_workstream
        .run_shell("ln -s ../../../../private away; ln -s ../../../../gone dangling; ln -s home/projects ~/../alias")
        .assert_success();
    let verify_manifest = |from: &TestEnvironment, path: &str, required_path: &str| {
        let manifest =
            MANIFEST.replace("HERE", path).replace("- STATUS.md", &format!("- STATUS.md\n    - {required_path}"));
        own_workstream.write("handoffs/job.yml", manifest);
        from.run_internos(&format!("handoff verify {}/handoffs/job.yml", own_workstream.as_str()))
    };
    for from in [&own_workstream, &root] {
        for allowed_path in [sibling_workstream.as_str(), root.with_dir("alias/own/workstreams/auth").as_str()] {
            verify_manifest(from, allowed_path, sibling_workstream.with_dir("../../README.md").as_str())
                .assert_success();
        }
        for rejected_path in [
            unrelated_workstream.as_str(),
            own_workstream.with_dir("away/workstreams/auth").as_str(),
            "/of/another/machine",
        ] {
            verify_manifest(from, rejected_path, "docs")
                .assert_exit_code(3)
                .assert_contains("FAIL: workstream_path_exists")
                .assert_contains("does not resolve to");
        }
        for rejected_path in
            [unrelated_workstream.as_str(), "../../../../gone", "away/README.md", "dangling", "gone/../away/README.md"]
        {
            verify_manifest(from, own_workstream.as_str(), rejected_path)
                .assert_exit_code(3)
                .assert_contains("FAIL: load_required")
                .assert_contains("does not resolve to");
        }
    }
    verify_manifest(
        &own_workstream.with_env("INTERNOS_WORKSPACE", root.join("home/private")),
        unrelated_workstream.as_str(),
        "docs",
    )
    .assert_success();
    own_workstream
        .run_internos(&format!("{CREATE_COMMAND} --require {}", unrelated_workstream.as_str()))
        .assert_exit_code(1)
        .assert_contains("does not resolve to");
}
