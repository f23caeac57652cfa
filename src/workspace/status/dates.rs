//! Dates in headings and list items, which identify and order the entries of a log.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::ops::Range;

use super::keys::{contains_any_word, split_words};
use crate::process::clock;
use crate::text::truncate_to_bytes;

/// A date that starts within this many bytes of an item makes it a dated entry.
const LEADING_DATE_BYTES: usize = 12;
const MAX_DATE_BYTES: usize = 32;
/// The number of words in "4th of January 2027".
const MAX_DATE_WORDS: usize = 4;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartialDate {
    year: Option<i16>,
    month: i8,
    day: i8,
}

/// A date parsed day-first and month-first. The two differ only for dates such as 1/4/2027.
pub type DateInterpretations = [Option<PartialDate>; 2];

/// A year, a month and a day.
pub type Day = (i16, i8, i8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryAge {
    /// The number of newer entries.
    pub rank: usize,
    /// `None` if the dates of the log are ambiguous.
    pub day: Option<Day>,
}

/// The age of each entry of a log, given its `dates` in the order of the file. If dates such as 1/4/2027 make the
/// order ambiguous, the first entry counts as the newest.
pub fn compute_ages(dates: &[DateInterpretations]) -> Vec<EntryAge> {
    let mut interpretations = list_interpretations(dates);
    // A log grows at one end, so prefer the interpretations whose dates are sorted.
    let is_monotonic = |days: &Vec<Day>| days.is_sorted() || days.iter().rev().is_sorted();
    if interpretations.iter().any(is_monotonic) {
        interpretations.retain(is_monotonic);
    }
    interpretations.dedup();
    let mut orders: Vec<Vec<usize>> = interpretations.iter().map(|days| sort_newest_first(days)).collect();
    orders.dedup();
    let mut ages: Vec<_> = (0..dates.len()).map(|rank| EntryAge { rank, day: None }).collect();
    if let [order] = &orders[..] {
        for (rank, &index) in order.iter().enumerate() {
            ages[index] = EntryAge { rank, day: (interpretations.len() == 1).then(|| interpretations[0][index]) };
        }
    }
    ages
}

fn sort_newest_first(days: &[Day]) -> Vec<usize> {
    let mut indexes: Vec<usize> = (0..days.len()).collect();
    // Within one day, the newest entry is the one nearest to the end at which the log grows.
    if days.first() <= days.last() {
        indexes.reverse();
    }
    indexes.sort_by_key(|index| Reverse(days[*index]));
    indexes
}

/// All `dates`, for each of the day-first and month-first orders that is valid for all of them. A date without a year
/// is its latest occurrence up to tomorrow.
fn list_interpretations(dates: &[DateInterpretations]) -> Vec<Vec<Day>> {
    let latest_date = LazyCell::new(get_latest_date);
    let complete_year = |PartialDate { year, month, day }| {
        let infer_year = || latest_date.year() - i16::from((month, day) > (latest_date.month(), latest_date.day()));
        (year.unwrap_or_else(infer_year), month, day)
    };
    let collect_days = |order: usize| dates.iter().map(|date| date[order].map(complete_year)).collect();
    [0, 1].into_iter().filter_map(collect_days).collect()
}

/// The first date in `text`, unless it is ambiguous.
pub(super) fn parse_day(text: &str) -> Option<Day> {
    compute_ages(&[find_date(text)?])[0].day
}

/// Whether `text` is a date without other words.
pub(super) fn is_only_date(text: &str) -> bool {
    let is_month = |word: &str| MONTHS.iter().any(|month| month.starts_with(&word.to_lowercase()));
    find_date(text).is_some() && text.split(|c: char| !c.is_alphabetic()).all(is_month)
}

/// The date in `2027-01-04: text`, `**Jan 4** text` or `Session 3 (2027-01-04)`, but not in `Last updated: 2027-01-04`.
pub fn find_leading_date(text: &str) -> Option<DateInterpretations> {
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let prefix = &text[..text.find(|c: char| c.is_ascii_digit()).filter(|offset| *offset <= LEADING_DATE_BYTES)?];
    let is_field = prefix.contains(':') && !contains_any_word(prefix, "date");
    find_date(truncate_to_bytes(text, MAX_DATE_BYTES)).filter(|_| !is_field)
}

/// The date in `text (2027-01-04)`, `text [added Jan 4]`, `text — 2027-01-04` or `**Topic (2027-01-04):** text`.
pub fn find_trailing_date(text: &str) -> Option<DateInterpretations> {
    let label = text.split_once(':').map_or(text, |(label, _)| label);
    [text, label].into_iter().find_map(|text| {
        let (_, note) = text.rsplit_once(['(', '[', '—'])?;
        find_date(Some(note).filter(|note| note.len() <= MAX_DATE_BYTES)?)
    })
}

/// Parses the first date in `text`: 2027-01-04, 4.1.2027, 1/4/27, 20270104, "Jan 4" or "4th of January".
pub fn find_date(text: &str) -> Option<DateInterpretations> {
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let mut digit_runs = text.split(|c: char| !c.is_ascii_digit() && !"-/.".contains(c));
    digit_runs.find_map(parse_numeric_date).or_else(|| parse_textual_date(text).map(|day| [Some(day); 2]))
}

/// The byte range of the first date in `text`, with the time of day after it.
pub(super) fn find_date_span(text: &str) -> Option<Range<usize>> {
    let date = find_date(text)?;
    let words: Vec<Range<usize>> = split_words(text)
        .map(|word| {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            start..start + word.len()
        })
        .collect();
    let windows = (1..=MAX_DATE_WORDS).flat_map(|word_count| words.windows(word_count));
    let mut spans = windows.map(|window| window[0].start..window[window.len() - 1].end);
    let span = spans.find(|span| find_date(&text[span.clone()]) == Some(date))?;
    Some(span.start..text.len() - strip_time(&text[span.end..]).len())
}

/// `text` without a leading time of day, such as ` 10:30 UTC` or the `:30:00Z` that remains of a timestamp.
fn strip_time(text: &str) -> &str {
    let time = text.trim_start_matches([' ', ',']).trim_prefix("at ");
    let rest = time.trim_start_matches(|c: char| c.is_ascii_digit() || ":+-.Z".contains(c));
    let clock_text = time[..time.len() - rest.len()].trim_end_matches([':', '-', '.']);
    if !clock_text.contains(':') {
        return text;
    }
    let rest = &time[clock_text.len()..];
    let suffixes = ["am", "pm", " am", " pm", " AM", " PM", " UTC", " GMT"];
    suffixes.into_iter().fold(rest, |rest, suffix| {
        rest.strip_prefix(suffix).filter(|rest| !rest.starts_with(char::is_alphanumeric)).unwrap_or(rest)
    })
}

/// The latest date that an entry can have: tomorrow, since its author may be in another time zone.
fn get_latest_date() -> jiff::civil::Date {
    let today = clock::get_local_time().date();
    today.tomorrow().unwrap_or(today)
}

pub(super) fn is_future_day(day: Day) -> bool {
    let latest_date = get_latest_date();
    day > (latest_date.year(), latest_date.month(), latest_date.day())
}

/// Whether every valid interpretation of `date` is in the future.
pub(super) fn is_future_date(date: DateInterpretations) -> bool {
    date.iter().flatten().all(|date| date.year.is_some_and(|year| is_future_day((year, date.month, date.day))))
}

/// The number in `Session 12`, `**Day 3:** text` or `Iteration #4 — text`.
pub fn find_entry_number(text: &str) -> Option<u32> {
    let mut words = split_words(text);
    let is_entry = contains_any_word(words.next()?, "session iteration entry day week sprint run round cycle");
    words.next().filter(|_| is_entry)?.parse().ok()
}

fn parse_year(text: &str) -> Option<i16> {
    text.parse().ok().filter(|year| (1990..=2199).contains(year))
}

fn parse_bounded_number(text: &str, max: i8) -> Option<i8> {
    text.parse().ok().filter(|number| (1..=max).contains(number))
}

fn parse_numeric_date(run: &str) -> Option<DateInterpretations> {
    let build_date = |year, month, day| {
        Some(PartialDate {
            year: Some(year?),
            month: parse_bounded_number(month, 12)?,
            day: parse_bounded_number(day, 31)?,
        })
    };
    let interpretations = match run.trim_matches(['-', '/', '.']).split(['-', '/', '.']).collect::<Vec<_>>()[..] {
        [first, month, day, ..] if parse_year(first).is_some() => [build_date(parse_year(first), month, day); 2],
        [first, second, last] => {
            // Accept a two-digit year only with slashes: a value such as `1.4.27` is a version number.
            let year =
                if last.len() == 2 && run.contains('/') { parse_year(&format!("20{last}")) } else { parse_year(last) };
            let (day_first, month_first) = (build_date(year, second, first), build_date(year, first, second));
            // Dot-separated dates are conventionally day-first.
            if run.contains('.') { [day_first.or(month_first); 2] } else { [day_first, month_first] }
        }
        [digits, ..] if digits.len() == 8 => [build_date(parse_year(&digits[..4]), &digits[4..6], &digits[6..]); 2],
        _ => return None,
    };
    interpretations.iter().any(Option::is_some).then_some(interpretations)
}

fn parse_textual_date(text: &str) -> Option<PartialDate> {
    let lowercase_text = text.to_lowercase();
    let tokens: Vec<&str> =
        lowercase_text.split(|c: char| !c.is_alphanumeric()).filter(|token| !matches!(*token, "" | "of")).collect();
    let get_token = |index: usize| tokens.get(index).copied().unwrap_or_default();
    let parse_ordinal = |index: usize| {
        parse_bounded_number(
            ["st", "nd", "rd", "th"]
                .iter()
                .find_map(|suffix| get_token(index).strip_suffix(suffix))
                .unwrap_or(get_token(index)),
            31,
        )
    };
    tokens.iter().enumerate().find_map(|(index, word)| {
        let matches_month =
            |name: &str| *word == name || *word == &name[..3] || (*word == "sept" && name == "september");
        let (month, _) = (1..).zip(MONTHS).find(|(_, name)| matches_month(name))?;
        let previous_index = index.checked_sub(1);
        // "Step 2 may fail" is not a date, so a day before "may" requires a year or the end of the text after it.
        let allows_leading_day =
            *word != "may" || index + 1 == tokens.len() || parse_year(get_token(index + 1)).is_some();
        let parse_leading_year = || previous_index.and_then(|previous_index| parse_year(get_token(previous_index)));
        match (previous_index.and_then(parse_ordinal).filter(|_| allows_leading_day), parse_ordinal(index + 1)) {
            // In "4 Jan 10:30" the second number is the hour, but in "Session 4, Jan 10 2027" it is the day.
            (Some(day), _) if parse_year(get_token(index + 2)).is_none() => {
                Some(PartialDate { year: parse_year(get_token(index + 1)), month, day })
            }
            (leading_day, day) => Some(PartialDate {
                year: parse_year(get_token(index + 2)).or_else(parse_leading_year),
                month,
                day: day.or(leading_day)?,
            }),
        }
    })
}
