use serde_json::json;

use super::recorder::{Recorder, mask_hex_digits, start_mcp_client};
use crate::sandbox::create_in_tree_repo;

#[test]
fn thread_keys_and_markers_match_snapshot() {
    let (repo, mut recorder) = (create_in_tree_repo(), Recorder::default());
    let thread_dir =
        repo.with_dir(recorder.record_command(&repo, "thread new t --request Fix")["path"].as_str().unwrap());
    let append_command = "thread append t --title Title --body Text";
    recorder.record_command(&repo, &format!("{append_command} --role a --next 'one -> @b' --next 'two -> @b'"));
    recorder.record_command(&repo, &format!("{append_command} --role b --step 1.1 --next 'three -> @c'"));
    thread_dir.write("notes.md", "notes\n");
    recorder.record_command(&repo, "thread consolidate t notes.md --to docs/notes.md --role scribe");
    recorder.record_command(&repo, "thread next t");
    let agent =
        r#"sh -c 'git-internos thread append t --role $INTERNOS_ROLE --title T --body B --next "end -> @user"'"#;
    recorder.record_command(&repo, &format!("thread run t --jobs 1 --agent {}", shlex::try_quote(agent).unwrap()));

    let log = thread_dir.read("thread.md");
    let markers: Vec<_> = log.lines().filter(|line| line.starts_with("<!--")).map(mask_hex_digits).collect();
    recorder.record_text("thread.md markers", &markers.join("\n"));

    // Edit an entry, so that `findings` is not empty.
    thread_dir.write("thread.md", log.replacen("Text", "Edit", 1));
    recorder.record_command(&repo, &format!("{append_command} --role d --next 'four -> @e'"));
    for args in ["thread next t", "thread show t", "thread list"] {
        recorder.record_command(&repo, args);
    }
    let mut client = start_mcp_client(&repo);
    let entry =
        json!({"action": "append", "slug": "t", "role": "e", "title": "T", "body": "B", "next": ["five -> @f"]});
    recorder.record_tool(&mut client, "thread", entry);
    for action in ["new", "list", "show", "next"] {
        recorder.record_tool(&mut client, "thread", json!({"action": action, "slug": "t"}));
    }
    client.disconnect();
    recorder.assert_snapshot("thread");
}
