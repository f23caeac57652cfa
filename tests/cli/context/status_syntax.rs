//! The forms in which agents write the fields of STATUS.md.

use git_internos::workspace::status::{StatusFields, StatusUpdate};

use super::tidy::{create_workstream, render_items};

/// Documents with the phase `build`, the next step `write the tests` and the blockers `no key`.
pub(super) const DOCUMENTS: &[&str] = &[
    "**Phase:** build | **Next:** write the tests | **Version:** 2 | **Blockers:** no key\n",
    "> phase: build|next: write the tests · blockers: no key\n",
    "# STATUS | Phase: build\n\n## Next: write the tests\n\n## 🚧 Blocked — no key\n",
    "## 📍 Current Phase\n\nbuild\n\nDetails.\n\n## ⏭️ Next up\n\n1. write the tests\n\n## Open blockers\n\n- no key\n",
    "| Field | Value |\n|---|---|\n| **Phase** | build |\n| Next step | write the tests |\n| Blockers | no key |\n",
    "| Phase | Next | Blockers |\n|:--|:--|:--|\n| build | write the tests | no key |\n",
    "Phase | build\n--- | ---\nNext | write the tests\nBlockers | no key\n",
    "Phase: build\nNext: write the\ntests\nBlockers: no\n  key\n",
    "Phase: build Next: write the\ntests Owner: Ana Blockers:\nno key Updated: 2027-01-04\n",
    "**Phase:** build **Next:** write the tests **Blockers:** no key\n",
    "- 🎯 **Phase**: build\n- **⏭ Next (today):** write the tests\n- ⛔ Blocked by: no key\n",
    "Phase: build\n\n**Next steps:**\n\n- [x] plan\n- [ ] write the tests\n\n**Blockers**\n- no key\n",
    "Status\n===\n\nPhase\n---\nbuild\n\nWhat's next\n---\nwrite the tests\n\nBlockers / Risks\n---\nno key\n",
    "## 2026-01-05\nPhase: design\nNext: plan\n\n## 2026-03-09\nPhase: build\nNext: write the tests\nBlockers: no key\n",
    "# 9 March 2026\nPhase: build\n## Next\nwrite the tests\n## What's blocked (by Bo)\nno key\n# 5 January 2026\nPhase: design\n",
    "## Done\n\nNext: plan\n\n## Now\n\nPhase: build\nNext: write the tests\nBlockers: no key\n",
];

#[test]
fn status_reads_fields_when_written_in_any_form() {
    for document in DOCUMENTS {
        let StatusFields { phase, next, blockers, .. } = StatusFields::parse(document);
        let expected = ["build", "write the tests", "no key"].map(|text| Some(text.to_owned()));
        assert_eq!([phase, next, blockers], expected, "{document}");
    }
}

#[test]
fn status_reads_exact_value_when_other_text_resembles_field() {
    for (document, expected) in [
        ("Next: run a | grep -c b: c\n", Some("run a | grep -c b: c")),
        ("Next: parse `a | Owner: b` lines\n", Some("parse `a | Owner: b` lines")),
        ("Next: ship\nnote\n", Some("ship")),
        ("Next: write the tests\nThe API is slow.\n", Some("write the tests")),
        ("Next: write the tests\nbranch: main\n", Some("write the tests")),
        ("Next: migrate the data and then\nPostgres can stop\n", Some("migrate the data and then Postgres can stop")),
        (
            "## Next steps\n- login\n  - Owner: Bo\n\n### Later\n- logout\n\n## Notes\nx\n",
            Some("login; Owner: Bo; Later; logout"),
        ),
        ("Next: plan\nUpdated: 2026-01-01\n\n## 2026-02-01\nNext: ship\n", Some("ship")),
        ("Next: plan\nUpdated: 2026-01-01\n\n## Log\n### 2026-02-01\nNext: ship\n", Some("plan")),
        ("## Next: ship\n\n- tag it\n\nA note.\n", Some("ship; tag it")),
        ("## Next.js setup\n\ndone\n", None),
        ("| Phase | Next |\n|---|---|\n| 1 | a |\n| 2 | b |\n", None),
    ] {
        assert_eq!(StatusFields::parse(document).next.as_deref(), expected, "{document}");
    }
}

#[test]
fn status_journals_replaced_value_only_when_it_has_several_lines() {
    let workstream_dir = create_workstream();
    let blockers = "## Blockers\n\n- no key\n<!-- a hint -->\n- no account\n  since Monday\n";
    workstream_dir
        .write("STATUS.md", format!("Status: draft\n\nOwner: Ana | Next: plan\n\n{blockers}\n## Notes\n\nnote\n"));
    workstream_dir.run_internos("status --phase build --owner 'Bo | Phase: x'").assert_success();
    assert!(!workstream_dir.exists("JOURNAL.md"));
    let status = workstream_dir.run_internos("status --blockers none --json").assert_success().parse_json();
    assert!(status["owner"] == "Bo | Phase: x" && status["moved_to"] == workstream_dir.with_dir("JOURNAL.md").as_str());
    assert_eq!(
        workstream_dir.read("STATUS.md"),
        "Phase: build\nStatus: draft\n\nOwner: Bo \\| Phase: x | Next: plan\n\n\
         ## Blockers\n\n- none\n<!-- a hint -->\n\n## Notes\n\nnote\n"
    );
    assert!(workstream_dir.read("JOURNAL.md").ends_with(blockers));
    workstream_dir.write("STATUS.md", "Next: finish the script and\r\nrun it\r\nOwner: Ana\r\n");
    workstream_dir
        .run_internos("checkpoint --next test --commit")
        .assert_success()
        .assert_contains("The replaced lines are in");
    assert!(workstream_dir.read("STATUS.md").starts_with("Next: test\r\nOwner: Ana\r\n"));
    assert!(workstream_dir.run_git("show HEAD:./JOURNAL.md").ends_with("Next: finish the script and\nrun it"));
}

#[test]
fn status_changes_nothing_when_journal_cannot_be_written() {
    let workstream_dir = create_workstream();
    workstream_dir.write("STATUS.md", "Next:\n- a\n- b\n");
    workstream_dir.create_dir("JOURNAL.md");
    workstream_dir.run_internos("status --next c").assert_exit_code(1).assert_contains("JOURNAL.md");
    assert_eq!(workstream_dir.read("STATUS.md"), "Next:\n- a\n- b\n");
}

#[test]
fn recall_and_list_show_current_state_when_status_is_bloated() {
    let workstream_dir = create_workstream();
    workstream_dir.write("../../AGENTS.md", "Use tabs.\n");
    workstream_dir.write("MEMORY.md", "- The ledger is append-only\n");
    let history = render_items("a long account of what was tried in that session, number", 400);
    workstream_dir.write(
        "STATUS.md",
        format!("# STATUS\n\n## Done\n\n{history}\n## Phase: build\n\n## Next up\n\n- renew the key\n"),
    );
    let recall = workstream_dir.run_internos("recall --mode full --json").assert_success();
    let json = recall.assert_contains("Use tabs.").assert_contains("append-only").parse_json();
    let status = json["sections"].as_array().unwrap().iter().find(|section| section["title"] == "STATUS.md").unwrap();
    let text = status["text"].as_str().unwrap();
    assert!((30..=40).contains(&text.lines().count()) && status["cut_lines"].as_u64() > Some(360), "{status}");
    assert!(text.contains("Phase: build") && text.contains("renew the key"), "{text}");
    workstream_dir
        .run_internos("workstream list --json")
        .assert_success()
        .assert_contains("build")
        .assert_contains("renew the key");
}

/// A quadratic algorithm would take many minutes at these sizes.
#[test]
fn status_and_tidy_finish_when_file_repeats_one_construct() {
    let workstream_dir = create_workstream();
    for unit in
        ["Next: a | ", "## 2026-01-05\nNext:\n", "Status: a b\n  c | Status: d\n", "| Next | a |\n", "- a\n<!-- -->\n"]
    {
        workstream_dir.write("STATUS.md", format!("## Next\n{}", unit.repeat(20_000)));
        workstream_dir.run_internos("tidy STATUS.md").assert_success();
        workstream_dir.run_shell("rm JOURNAL.md").assert_success();
    }
}

#[test]
fn status_retains_other_text_when_it_resembles_or_adjoins_field() {
    let workstream_dir = create_workstream();
    let assert_edit = |document: &str, arguments: &str, expected: &str| {
        workstream_dir.write("STATUS.md", document);
        workstream_dir.run_internos(&format!("status {arguments}")).assert_success();
        assert_eq!(workstream_dir.read("STATUS.md"), expected);
        assert!(!workstream_dir.exists("JOURNAL.md"), "{document}");
    };
    for task in ["- [ ] DB\n  - Owner: Bob", "1. DB\n\n   Owner: Bob", "- DB | Owner: Bob", "- DB, Owner: Bob"] {
        let document = format!("## Tasks\n{task}\n\nOwner: Al\n");
        assert_edit(&document, "--owner Z", &document.replace("Al", "Z"));
    }
    assert_edit("- Status:\n  - Owner: Al\n", "--owner Z", "- Status:\n  - Owner: Z\n");
    let document = "## Next steps\n- a\n\n## Blockers\n- Next: vendor reply\n";
    assert_edit(document, "--next N", &document.replace("- a", "- N"));
    for separator in [" — ", " – ", " - ", " / ", "<br>", "<br />", ", ", "; "] {
        let document = ["Phase: build", "Next: ship", "Blockers: no key\n"].join(separator);
        assert_edit(&document, "--phase P --next N", &document.replace("build", "P").replace("ship", "N"));
    }
    assert_edit("Next: ask Bo, owner: billing\nOwner: Al\n", "--owner Z", "Next: ask Bo, owner: billing\nOwner: Z\n");
}

#[test]
fn status_replaces_only_date_when_updated_has_note() {
    let update = StatusUpdate { phase: "b".parse().ok(), ..StatusUpdate::default() };
    for date in ["2026-01-01", "2026-01-01T10:30:00Z", "2026-01-01 10:30 UTC", "4th of January 2026", "Jan 4, 2026"] {
        for document in ["Phase: b\nUpdated: @ by Bob, at 3; do not deploy\n", "---\nphase: b\nupdated: Bob (@)\n---\n"]
        {
            let edit = update.apply(&document.replace('@', date), jiff::civil::date(2027, 1, 8)).unwrap();
            assert_eq!([edit.text, edit.removed_text], [document.replace('@', "2027-01-08"), String::new()]);
        }
    }
}

#[test]
fn status_journals_single_line_when_it_may_be_more_than_old_value() {
    let workstream_dir = create_workstream();
    for (document, removed_text) in [
        ("Next: ship. Blockers: no key\n", "Blockers: no key"),
        ("## Next\n- [x] renew the key\n", "renew the key"),
        ("Next: a\nUpdated: after the outage\n", "after the outage"),
        ("## API\nNext: add paging\n\n## UI\nNext: a\n", "add paging"),
    ] {
        workstream_dir.write("STATUS.md", document);
        workstream_dir.run_internos("status --next N").assert_success().assert_contains("The replaced lines are in");
        assert!(workstream_dir.read("JOURNAL.md").contains(removed_text), "{document}");
    }
}

#[test]
fn status_and_tidy_ignore_section_when_it_is_plan_or_superseded() {
    let workstream_dir = create_workstream();
    let read_fields = || {
        let status = workstream_dir.run_internos("status --json").assert_success().parse_json();
        ["next", "blockers"].map(|key| status[key].as_str().map(str::to_owned))
    };
    for section in [
        "## Launch on 2127-03-01\nNext: announce\nBlockers: legal",
        "## 2127-03-01: conference\n### Next steps\n- announce",
        "## 2127-03-01\nNext: announce",
        "## Launch on 2026-03-01\nNext: announce",
        "## Previous status\nBlockers: no key",
        "## Previous status (2026-03-01)\nNext: plan\nBlockers: no key",
        "## Archive\n### Blockers\n- no key",
        "## History\nBlockers: no key",
    ] {
        workstream_dir.write("STATUS.md", format!("Phase: build\nNext: real\nUpdated: 2026-01-08\n\n{section}\n"));
        assert_eq!(read_fields(), [Some("real".to_owned()), None], "{section}");
        workstream_dir.run_internos("tidy STATUS.md").assert_success();
        assert_eq!(read_fields(), [Some("real".to_owned()), None], "{section}");
    }
}
