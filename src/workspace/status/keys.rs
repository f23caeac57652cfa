//! The five keys of STATUS.md, and the labels and headings that denote them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusKey {
    Phase,
    Next,
    Owner,
    Blockers,
    Updated,
}

/// How closely a label matches its key, closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LabelMatch {
    Canonical,
    Alias,
    /// A related label, such as `Status` for the phase. Its value is read as a fallback and is never edited.
    Related,
}

/// A longer text is not a label.
pub(super) const MAX_LABEL_BYTES: usize = 80;

/// Words that qualify a label without changing its key, as in "Open blockers".
const QUALIFIERS: [&str; 14] = [
    "current",
    "currently",
    "open",
    "active",
    "known",
    "immediate",
    "remaining",
    "outstanding",
    "recommended",
    "suggested",
    "project",
    "overall",
    "critical",
    "the",
];

impl StatusKey {
    pub const ALL: [Self; 5] = [Self::Phase, Self::Next, Self::Owner, Self::Blockers, Self::Updated];

    pub fn label(self) -> &'static str {
        ["Phase", "Next", "Owner", "Blockers", "Updated"][self as usize]
    }

    /// Whether the value can consist of several paragraphs, lists and subsections.
    pub fn is_list(self) -> bool {
        matches!(self, Self::Next | Self::Blockers)
    }

    /// The key that `label` denotes, ignoring letter case, markup, emoji, numbering and a note in parentheses.
    pub fn from_label(label: &str) -> Option<(Self, LabelMatch)> {
        use LabelMatch::{Alias, Canonical, Related};
        let label = label.split('(').next().filter(|label| label.len() <= MAX_LABEL_BYTES)?.to_lowercase();
        let all_words: Vec<&str> = split_words(&label).skip_while(|word| word.parse::<u8>().is_ok()).collect();
        let words = &all_words[all_words.iter().take_while(|word| QUALIFIERS.contains(word)).count()..];
        let exact_match = if words.len() == all_words.len() { Canonical } else { Alias };
        Some(match words {
            ["next", "js", ..] => return None,
            [] if all_words == ["current"] => (Self::Phase, Related),
            ["phase"] => (Self::Phase, exact_match),
            ["next"] => (Self::Next, exact_match),
            ["owner"] => (Self::Owner, exact_match),
            ["blockers"] => (Self::Blockers, exact_match),
            ["updated"] => (Self::Updated, exact_match),
            ["next", "up" | "step" | "steps" | "action" | "actions" | "task" | "tasks" | "priorities"]
            | ["next", "step" | "steps" | "action" | "actions", "s" | "for" | "to" | "in" | "and", ..]
            | ["up" | "coming" | "do" | "what" | "whats", "next"]
            | ["what", "s" | "is" | "comes", "next"]
            | ["what", "to", "do", "next"] => (Self::Next, Alias),
            ["owners" | "assignee"] | ["assigned", "to"] => (Self::Owner, Alias),
            ["blocker" | "blocked" | "blocking" | "impediments"]
            | ["blocker", "s"]
            | ["what", "s" | "is", "blocked" | "blocking", ..]
            | ["blocked", "by" | "on" | "items" | "tasks" | "work"]
            | ["blocking", "issues" | "items"] => (Self::Blockers, Alias),
            // The other half of "Blockers and risks" is usually a synonym.
            ["blockers" | "blocked", "and" | "or" | "open" | "known" | "risks" | "issues" | "waiting", ..]
            | ["blockers", "questions" | "concerns" | "decisions" | "dependencies", ..]
            | ["risks" | "issues" | "questions", "blockers"]
            | ["risks" | "issues" | "questions", "and", "blockers"] => (Self::Blockers, Alias),
            ["last", "updated" | "update" | "modified"] | ["updated", "at" | "on"] => {
                (Self::Updated, if words == ["last", "update"] { Related } else { Alias })
            }
            ["status" | "state" | "stage" | "milestone" | "focus" | "level" | "sprint"]
            | ["in", "progress"]
            | ["working", "on"]
            | ["where", "we" | "things", "are" | "stand"] => (Self::Phase, Related),
            ["todo" | "todos" | "upcoming"] | ["to", "do"] | ["next", _, ..] if words.len() <= 4 => {
                (Self::Next, Related)
            }
            ["waiting", "on" | "for", ..] if words.len() <= 4 => (Self::Blockers, Related),
            ["issues" | "problems"] if exact_match == Alias => (Self::Blockers, Related),
            _ => return None,
        })
    }
}

pub fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Whether `text` contains one of the space-separated `words`, in any letter case.
pub fn contains_any_word(text: &str, words: &str) -> bool {
    split_words(text).any(|word| words.split(' ').any(|candidate| word.eq_ignore_ascii_case(candidate)))
}

/// Whether `text` marks its subject as being worked on.
pub fn is_in_progress(text: &str) -> bool {
    text.contains(['🔄', '🚧']) || contains_any_word(text, "current wip ongoing underway") || {
        let text = text.to_lowercase();
        ["in progress", "in-progress", "in_progress"].iter().any(|phrase| text.contains(phrase))
    }
}

/// Whether `heading` introduces a log or finished work.
pub fn is_history_heading(heading: &str) -> bool {
    const HISTORY_WORDS: &str = "done completed complete finished shipped resolved fixed closed merged delivered \
        implemented accomplished accomplishments achievements history historical log changelog journal timeline \
        previous previously earlier past old older archive archived superseded";
    let is_negated = || contains_any_word(heading, "not yet to until when definition partially remaining next");
    let is_recent = || contains_any_word(heading, "recent last") && contains_any_word(heading, "changes work session");
    (heading.contains('✅') || contains_any_word(heading, HISTORY_WORDS) || is_recent())
        && !is_negated()
        && !is_in_progress(heading)
}

/// Whether `heading` introduces a state that no longer applies, such as "Previous status" or "Archive".
pub(super) fn is_superseded_heading(heading: &str) -> bool {
    const SUPERSEDED_WORDS: &str = "previous previously prior former earlier past old older archive archived superseded outdated obsolete resolved";
    const STATE_WORDS: &str = "status statuses state states phase phases update updates blockers issues entries notes";
    contains_any_word(heading, SUPERSEDED_WORDS)
        && split_words(heading).all(|word| {
            !word.starts_with(char::is_alphabetic)
                || contains_any_word(word, SUPERSEDED_WORDS)
                || contains_any_word(word, STATE_WORDS)
                || contains_any_word(word, "project week sprint as of from on")
        })
}
