//! The part of a file name that is derived from a title.

/// The maximum slug length. With an id, a timestamp and an extension, the name is within every file system's limit.
pub const MAX_BYTES: usize = 80;

/// The letters and digits of `title` in lower case, with one `-` between words. Empty if `title` has no such character.
pub fn create_slug(title: &str) -> String {
    create_short_slug(title, usize::MAX)
}

/// As [`create_slug`], limited to the first `max_words` words.
pub fn create_short_slug(title: &str, max_words: usize) -> String {
    let words = title.split(|c: char| c.is_whitespace() || matches!(c, '_' | '-'));
    let words = words.map(|word| word.to_lowercase().replace(|c: char| !c.is_alphanumeric(), ""));
    let mut slug = String::new();
    for word in words.filter(|word| !word.is_empty()).take(max_words) {
        if slug.is_empty() {
            slug.push_str(crate::text::truncate_to_bytes(&word, MAX_BYTES));
        } else if slug.len() + 1 + word.len() <= MAX_BYTES {
            slug.extend(["-", &word]);
        } else {
            break;
        }
    }
    slug
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slug_keeps_only_alphanumeric_words() {
        assert_eq!(create_slug("  Fix: the next.js __login__ -- bug! "), "fix-the-nextjs-login-bug");
        assert_eq!(create_slug("Größe 日本語"), "größe-日本語");
        assert_eq!(create_slug("../../?!"), "");
        assert_eq!(create_short_slug("a ! b c", 2), "a-b");
    }

    #[test]
    fn slug_is_truncated_at_word_or_character_boundary() {
        assert_eq!(create_slug(&"word ".repeat(99)), ["word"; 16].join("-"));
        assert_eq!(create_slug(&"語".repeat(99)), "語".repeat(26));
    }
}
