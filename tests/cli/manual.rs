//! The committed man pages match the command definitions and have no lint warnings.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use git_internos::cli::render_man_pages;

use crate::sandbox::create_in_tree_sandbox;

fn get_man_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("man")
}

#[test]
fn committed_man_pages_match_command_definitions() {
    let pages = render_man_pages();
    let list_committed_pages = || {
        fs::read_dir(get_man_dir())
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect::<BTreeSet<_>>()
    };
    if std::env::var_os("UPDATE_MAN").is_some() {
        list_committed_pages()
            .iter()
            .filter(|name| name.ends_with(".1"))
            .for_each(|name| fs::remove_file(get_man_dir().join(name)).unwrap());
        pages
            .iter()
            .filter(|(name, _)| name.ends_with(".1"))
            .for_each(|(name, roff)| fs::write(get_man_dir().join(name), roff).unwrap());
    }
    let hint = "run `UPDATE_MAN=1 cargo test manual`";
    assert_eq!(list_committed_pages(), pages.iter().map(|(name, _)| name.clone()).collect(), "{hint}");
    for (name, roff) in &pages {
        assert!(fs::read_to_string(get_man_dir().join(name)).unwrap() == *roff, "man/{name} has drifted: {hint}");
    }
}

#[test]
fn man_pages_pass_mandoc_lint() {
    let sandbox = create_in_tree_sandbox();
    let pages = render_man_pages();
    pages.iter().for_each(|(name, roff)| sandbox.write(name, roff));
    let lint_output = sandbox.run("mandoc", ["-Tlint"].into_iter().chain(pages.iter().map(|(name, _)| name.as_str())));
    assert_eq!(lint_output.to_string(), "--- exit 0");
}

#[test]
fn every_command_has_examples_and_exit_codes() {
    for (name, roff) in
        render_man_pages().iter().filter(|(name, roff)| name.ends_with(".1") && !roff.contains(".SH COMMANDS"))
    {
        assert!(
            roff.contains(".SH \"EXAMPLES\"") && roff.contains(".SH \"EXIT STATUS\""),
            "{name} needs Notes with an example"
        );
    }
}
