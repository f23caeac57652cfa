//! Runs the `console` blocks of the README and the tour, which must match the commands' output.
//!
//! A page's commands, the lines that start with `$ `, run in order in one shell on a terminal. They start in
//! `/home/you/shop`, a repository with one commit and no remote. Ids, dates, ages, sizes, column spacing and the
//! directories of an absolute path may differ, and a line of `...` matches any lines. `UPDATE_DOCS=1` replaces
//! mismatched output with the actual output.

use std::fs;
use std::ops::Range;
use std::path::Path;

use crate::sandbox::create_default_sandbox;

const EXIT_MARKER: &str = "@@ exit ";

#[test]
fn readme_transcripts_match_actual_output() {
    assert_transcripts_match("README.md");
}

#[test]
fn tour_transcripts_match_actual_output() {
    assert_transcripts_match("docs/tour.md");
}

#[test]
fn transcript_comparison_ignores_only_volatile_values() {
    let is_equivalent = |expected: &str, actual: &str| is_match(&normalize_output(expected), &normalize_output(actual));
    assert!(is_equivalent("at 3f2a91c07 in ~/shop/a.md, 2s ago", "at 123456789  in /tmp/x/shop/a.md, 14m ago"));
    assert!(is_equivalent("2027-01-04 13:33 · api@shop-4bd8c6", "2031-12-30 09:05 · api@shop-abcdef"));
    assert!(is_equivalent("holds 980 B; see", "holds 1.02 KiB; see"));
    assert!(is_equivalent("one\n...\nfour", "one\ntwo\nthree\nfour"));
    assert!(!is_equivalent("one\n...\nfour", "one\ntwo\nthree"));
    assert!(!is_equivalent("has 25 lines", "has 26 lines"));
    assert!(!is_equivalent("in /shop/a.md", "in /shop/b.md"));
    assert!(!is_equivalent("TASK-001", "TASK-002"));
    assert!(!is_equivalent("one", "one\ntwo"));
}

struct TranscriptStep {
    command: String,
    /// The range of lines in the page that contains the expected output.
    expected_lines: Range<usize>,
}

fn assert_transcripts_match(page: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{page}: {error}"));
    let mut lines: Vec<&str> = text.lines().collect();
    let steps = parse_steps(&lines);
    assert!(!steps.is_empty(), "{page} has no command in a console block");
    let outputs = run_steps(&steps);
    let mut mismatches = Vec::new();
    for (TranscriptStep { command, expected_lines: expected }, (actual, code)) in steps.iter().zip(&outputs).rev() {
        let location = format!("{page}:{}: {command}", expected.start);
        assert!(*code == 0 || !actual.is_empty(), "{location}\nexits {code} and says nothing");
        if !is_match(&normalize_output(&lines[expected.clone()].join("\n")), &normalize_output(actual)) {
            mismatches.insert(0, format!("{location}\nexits {code} and prints\n{actual}"));
            lines.splice(expected.clone(), actual.lines());
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, lines.join("\n") + "\n").unwrap();
    } else {
        assert!(mismatches.is_empty(), "{}\nUPDATE_DOCS=1 writes that into the page", mismatches.join("\n"));
    }
}

fn parse_steps(lines: &[&str]) -> Vec<TranscriptStep> {
    let (mut steps, mut in_block) = (Vec::<TranscriptStep>::new(), false);
    for (index, line) in lines.iter().enumerate() {
        if line.starts_with("```") {
            in_block = *line == "```console";
        } else if in_block && let Some(command) = line.strip_prefix("$ ") {
            steps.push(TranscriptStep { command: command.to_owned(), expected_lines: index + 1..index + 1 });
        } else if in_block {
            let step = steps
                .last_mut()
                .filter(|step| step.expected_lines.end == index)
                .expect("a console block starts with `$ `");
            step.expected_lines.end += 1;
            if step.command.ends_with('\\') {
                step.command.extend(["\n", line]);
                step.expected_lines.start += 1;
            }
        }
    }
    steps
}

/// Returns the terminal output and exit code of each step.
fn run_steps(steps: &[TranscriptStep]) -> Vec<(String, i32)> {
    let home = create_default_sandbox().with_dir("home");
    home.run_git("config --global user.name You");
    let commands: String = steps.iter().map(|step| format!("{}\necho \"{EXIT_MARKER}$?\"\n", step.command)).collect();
    home.with_root_dir().write("steps.sh", format!("stty cols 110 rows 60\nexec </dev/null\n{commands}"));
    let repo = home.init_repo("shop").with_env("NO_COLOR", "1").with_env("GIT_PAGER", "cat").with_env("TERM", "dumb");
    // Use a terminal, since several commands print JSON when stdout is a pipe.
    let script_args = match cfg!(target_os = "linux") {
        true => ["-qec", "bash ../../steps.sh", "/dev/null"].as_slice(),
        false => &["-q", "/dev/null", "bash", "../../steps.sh"],
    };
    let terminal_output = repo.run("script", script_args).assert_success().stdout.replace(home.as_str(), "/home/you");
    let (mut outputs, mut actual) = (Vec::new(), String::new());
    for line in terminal_output.lines() {
        // Keep only the text after the last carriage return, which overwrites a progress line.
        let line = line.rsplit('\r').next().unwrap().replace("\x1b[K", "").replace("\x1b[2K", "");
        match line.split_once(EXIT_MARKER) {
            Some((rest, code)) => outputs.push((std::mem::take(&mut actual) + rest, code.parse().unwrap())),
            None => actual.extend([line.trim_end(), "\n"]),
        }
    }
    assert_eq!(outputs.len(), steps.len(), "the shell stopped early:\n{terminal_output}");
    outputs
}

fn is_match(expected: &[String], actual: &[String]) -> bool {
    match expected.split_first() {
        None => actual.is_empty(),
        Some((line, rest)) if line == "..." => {
            (0..=actual.len()).any(|skip_count| is_match(rest, &actual[skip_count..]))
        }
        Some((line, rest)) => actual.first() == Some(line) && is_match(rest, &actual[1..]),
    }
}

fn normalize_output(text: &str) -> Vec<String> {
    let normalize_line = |line: &str| {
        let mut words: Vec<String> = line.split_whitespace().map(normalize_word).collect();
        for index in 1..words.len() {
            if ["B", "KiB", "MiB"].contains(&words[index].trim_end_matches([';', ','])) {
                words[index - 1..=index].fill("SIZE".to_owned());
            }
        }
        words.join(" ")
    };
    text.lines().map(normalize_line).filter(|line| !line.is_empty()).collect()
}

fn normalize_word(word: &str) -> String {
    let is_absolute = word.trim_start_matches(['`', '(', '\'', '"']).starts_with(['/', '~']);
    let word = if is_absolute { word.rsplit('/').next().unwrap() } else { word };
    let digit_pattern = word.replace(|c: char| c.is_ascii_digit(), "0");
    if ["0000-00-00", "00:00", "00000000-000000"]
        .iter()
        .any(|timestamp_pattern| digit_pattern.contains(timestamp_pattern))
    {
        return "MOMENT".to_owned();
    }
    let is_separator = |c: char| !c.is_ascii_alphanumeric();
    let normalize_part = |part: &str| {
        let token = part.trim_end_matches(is_separator);
        let is_hash = token.len() >= 6 && token.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_ulid = token.len() == 26 && token.starts_with('0');
        let is_age = token.strip_suffix(['s', 'm', 'h', 'd']).is_some_and(|count| count.parse::<u32>().is_ok());
        if is_hash || is_ulid || is_age { part.replacen(token, "*", 1) } else { part.to_owned() }
    };
    word.split_inclusive(is_separator).map(normalize_part).collect()
}
