use git_internos::bus::{Address, BoundedDuration, ClaimKey, ClaimRequest, LEASE_DURATION};
use git_internos::error::ErrorKind;
use proptest::prelude::*;

use super::library_api::{build_identity, with_bus};
use super::*;
use crate::sandbox::{create_in_tree_repo, create_seeded_config};

fn try_claim(repo: &TestEnvironment, id: &str, key: &ClaimKey) -> Result<(), ErrorKind> {
    let request = ClaimRequest { keys: vec![key.clone()], holder: None, ttl: LEASE_DURATION, timeout: Duration::ZERO };
    with_bus(repo, build_identity(id), |bus| Ok(bus.acquire_claims(&request).map(drop).map_err(|error| error.kind)))
}

#[test]
fn keys_of_different_owners_never_cover_same_file() {
    let repo = create_in_tree_repo();
    let files: Vec<String> = ["", "a/", "b/", "a/a/", "a/b/", "b/a/"]
        .iter()
        .flat_map(|dir| ["x.rs", "y.md"].map(|name| format!("{dir}{name}")))
        .collect();
    files.iter().for_each(|file| repo.write(file, ""));
    let key = r"((a|b|\*|\*\*|\[ab\]|\{a,b/a\})/){0,2}(a|b|\*|\*\*|x\.rs|\*\.rs|\*\.md|x\*|\?\.\{rs,md\})";
    let build_strategy = || proptest::string::string_regex(key).unwrap();
    proptest!(create_seeded_config(150), |(first_key in build_strategy(), second_key in build_strategy())| {
        prop_assert_eq!(try_claim(&repo, "one", &first_key.parse().unwrap()), Ok(()));
        if try_claim(&repo, "other", &second_key.parse().unwrap()).is_ok() {
            let list_blocked_paths = |id| with_bus(&repo, build_identity(id), |bus| bus.find_blocked_paths(&files)).map(|blocked| blocked.paths).unwrap_or_default();
            let (second_paths, first_paths) = (list_blocked_paths("one"), list_blocked_paths("other"));
            prop_assert!(first_paths.iter().all(|file| !second_paths.contains(file)));
        }
        execute_sql(&repo, "DELETE FROM claims");
    });
}

#[test]
fn arbitrary_key_is_rejected_or_conflicts_with_itself() {
    let repo = create_in_tree_repo();
    proptest!(create_seeded_config(150), |(text in r"[a-c*?\[\]{},!\\:é '%][a-c*?\[\]{},!\\/:é '%]{0,10}(/\.)?")| {
        if let Some(key) = text.parse().ok().filter(|key| try_claim(&repo, "one", key).is_ok()) {
            prop_assert_eq!(try_claim(&repo, "other", &key), Err(ErrorKind::Refused));
            execute_sql(&repo, "DELETE FROM claims");
        }
    });
}

proptest! {
    #![proptest_config(create_seeded_config(500))]

    #[test]
    fn parsed_addresses_and_durations_are_valid(text in r"[a@* \x00\u{9b}\u{202e}é0-9.hms-]{0,12}") {
        if let Ok(Address { recipient: git_internos::bus::Recipient::Agent(name), .. }) = text.parse() {
            prop_assert!(!name.as_str().is_empty() && !name.as_str().contains(['@', ' ', '\0', '\u{9b}', '\u{202e}']), "{}", name);
        }
        if let Ok(BoundedDuration(duration)) = text.parse() {
            prop_assert!(!duration.is_zero() && duration <= Duration::from_hours(24));
        }
    }
}
