//! Limits on untrusted YAML, checked before it is parsed. The parser's time is quadratic in the nesting depth, and its
//! memory is exponential in the number of aliases.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde_yaml::Error;

const UNLIMITED: usize = usize::MAX;

/// The limits for one kind of input. The parser itself rejects more than 128 levels of nodes.
pub struct YamlLimits {
    max_bytes: usize,
    /// This field and `max_bracket_depth` count each `[` and `{`, even in a string.
    max_bracket_count: usize,
    max_bracket_depth: usize,
    max_node_depth: usize,
    aliases: AliasPolicy,
}

enum AliasPolicy {
    Reject,
    /// Accepts aliases if the expanded document is at most `max_bytes`. Its size is `bytes_per_node` for each node,
    /// plus the length of its strings.
    Expand {
        max_bytes: usize,
        bytes_per_node: usize,
    },
}

impl YamlLimits {
    pub const FRONT_MATTER: Self = Self {
        max_bytes: 64 << 10,
        max_bracket_count: UNLIMITED,
        max_bracket_depth: 32,
        max_node_depth: 32,
        aliases: AliasPolicy::Expand { max_bytes: 256 << 10, bytes_per_node: 4 },
    };

    /// The limits for one value of a task in TICK.md, such as the task's history.
    pub const TASK_VALUE: Self = Self {
        max_bytes: 4 << 20,
        max_bracket_count: 8192,
        max_bracket_depth: 64,
        max_node_depth: UNLIMITED,
        aliases: AliasPolicy::Reject,
    };

    pub const HANDOFF_MANIFEST: Self = Self {
        max_bytes: 256 << 10,
        max_bracket_count: 4096,
        max_bracket_depth: UNLIMITED,
        max_node_depth: UNLIMITED,
        aliases: AliasPolicy::Expand { max_bytes: 4 << 20, bytes_per_node: 16 },
    };

    pub fn check_size(&self, byte_count: usize) -> Result<(), Error> {
        if byte_count > self.max_bytes {
            return Err(create_error(format_args!(
                "{byte_count} bytes exceed the limit of {} KiB",
                self.max_bytes >> 10
            )));
        }
        Ok(())
    }

    /// Checks the nesting and the aliases of `yaml`. May also fail if `yaml` has a syntax error.
    pub fn check_structure(&self, yaml: &str) -> Result<(), Error> {
        self.check_brackets(yaml)?;
        let AliasPolicy::Expand { max_bytes, bytes_per_node } = self.aliases else {
            return if has_alias(yaml) { Err(create_error("aliases are not allowed")) } else { Ok(()) };
        };
        // Each level of nodes needs an indicator character, so most input needs no traversal.
        let indicator_count = yaml.bytes().filter(|byte| b"[{:-?".contains(byte)).count();
        if !(yaml.contains('&') && yaml.contains('*')) && indicator_count <= self.max_node_depth {
            return Ok(());
        }
        let total_bytes = &Cell::new(0);
        let visitor = SizeVisitor { max_depth: self.max_node_depth, max_bytes, bytes_per_node, total_bytes, depth: 0 };
        serde_yaml::Deserializer::from_str(yaml).try_for_each(|document| visitor.deserialize(document))
    }

    fn check_brackets(&self, yaml: &str) -> Result<(), Error> {
        let (mut count, mut depth) = (0, 0usize);
        for byte in yaml.bytes() {
            match byte {
                b'[' | b'{' => (count, depth) = (count + 1, depth + 1),
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => continue,
            }
            if count > self.max_bracket_count {
                return Err(create_error(format_args!("opening brackets exceed the limit of {}", count - 1)));
            }
            if depth > self.max_bracket_depth {
                return Err(create_error(format_args!("brackets are nested beyond the limit of {} levels", depth - 1)));
            }
        }
        Ok(())
    }
}

fn create_error<E: de::Error>(message: impl fmt::Display) -> E {
    E::custom(message)
}

/// Whether `yaml` contains both `&name` and `*name` for some name.
fn has_alias(yaml: &str) -> bool {
    let list_names = |indicator: char| {
        let is_name_end = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_');
        yaml.split(indicator)
            .skip(1)
            .filter_map(move |rest| rest.split(is_name_end).next())
            .filter(|name| !name.is_empty())
    };
    let anchors: HashSet<&str> = list_names('&').collect();
    !anchors.is_empty() && list_names('*').any(|alias| anchors.contains(alias))
}

/// Traverses a document with its aliases expanded, and stores only the total size.
#[derive(Clone, Copy)]
struct SizeVisitor<'a> {
    max_depth: usize,
    max_bytes: usize,
    bytes_per_node: usize,
    total_bytes: &'a Cell<usize>,
    depth: usize,
}

impl SizeVisitor<'_> {
    fn add_bytes<E: de::Error>(self, byte_count: usize) -> Result<(), E> {
        self.total_bytes.update(|total| total + byte_count);
        if self.total_bytes.get() > self.max_bytes {
            return Err(create_error(format_args!("aliases expand beyond the limit of {} KiB", self.max_bytes >> 10)));
        }
        Ok(())
    }

    fn to_child(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for SizeVisitor<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, node: D) -> Result<(), D::Error> {
        if self.depth > self.max_depth {
            return Err(create_error(format_args!("values are nested beyond the limit of {} levels", self.max_depth)));
        }
        self.add_bytes(self.bytes_per_node)?;
        node.deserialize_any(self)
    }
}

macro_rules! ignore_scalars {
    ($($visit:ident($($kind:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $kind)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for SizeVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    ignore_scalars!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    ignore_scalars!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add_bytes(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self.to_child())?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self.to_child(), self.to_child())?.is_some() {}
        Ok(())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged_value: A) -> Result<(), A::Error> {
        tagged_value.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL_LIMITS: [YamlLimits; 3] =
        [YamlLimits::FRONT_MATTER, YamlLimits::TASK_VALUE, YamlLimits::HANDOFF_MANIFEST];

    /// Whether each of [`ALL_LIMITS`] accepts `yaml`.
    fn check_all_limits(yaml: &str) -> [bool; 3] {
        ALL_LIMITS.map(|limits| limits.check_structure(yaml).is_ok())
    }

    #[test]
    fn nesting_is_accepted_up_to_each_limit() {
        let build_nested_list = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(check_all_limits(&build_nested_list(32)), [true, true, true]);
        assert_eq!(check_all_limits(&build_nested_list(33)), [false, true, true]);
        assert_eq!(check_all_limits(&build_nested_list(65)), [false, false, true]);
        assert_eq!(check_all_limits(&("- ".repeat(32) + "a")), [true, true, true]);
        assert_eq!(check_all_limits(&("- ".repeat(33) + "a")), [false, true, true]);
    }

    #[test]
    fn brackets_are_accepted_up_to_each_limit() {
        assert_eq!(check_all_limits(&"- []\n".repeat(4096)), [true, true, true]);
        assert_eq!(check_all_limits(&"- []\n".repeat(4097)), [true, true, false]);
        assert_eq!(check_all_limits(&"- []\n".repeat(8193)), [true, false, false]);
    }

    #[test]
    fn aliases_are_rejected_or_limited_by_expanded_size() {
        let repeat_alias = |count: usize| format!("- &a {}\n{}", "x".repeat(1000), "- *a\n".repeat(count));
        assert_eq!(check_all_limits(&repeat_alias(1)), [true, false, true]);
        assert_eq!(check_all_limits(&repeat_alias(300)), [false, false, true]);
        assert_eq!(check_all_limits(&repeat_alias(4200)), [false, false, false]);
        assert_eq!(check_all_limits("&a [*a]"), [false, false, false]);
        assert_eq!(check_all_limits("R&D costs 2*3"), [true, true, true]);
    }
}
