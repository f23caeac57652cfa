//! Parses YAML into a tree in which every scalar keeps its source text: `007` and `1.10` are not numbers.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// The parser returns the source text of a number only if a string is requested. So a first pass finds the numbers and
/// booleans, and a second pass requests them as strings. The caller must check the limits of `yaml` first.
pub fn parse_string_tree(yaml: &str) -> Result<Value, serde_yaml::Error> {
    let run_pass = |shape| StringTreeSeed { shape }.deserialize(serde_yaml::Deserializer::from_str(yaml));
    let shape = run_pass(None)?;
    run_pass(Some(&shape))
}

#[derive(Clone, Copy)]
struct StringTreeSeed<'a> {
    /// The first pass's result for this node, in which each number or boolean is `true`.
    shape: Option<&'a Value>,
}

impl StringTreeSeed<'_> {
    fn to_child(self, index: impl serde_json::value::Index) -> Self {
        Self { shape: self.shape.and_then(|shape| shape.get(index)) }
    }
}

impl<'de> DeserializeSeed<'de> for StringTreeSeed<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, node: D) -> Result<Value, D::Error> {
        if self.shape.is_some_and(Value::is_boolean) { node.deserialize_str(self) } else { node.deserialize_any(self) }
    }
}

macro_rules! mark_scalars {
    ($($visit:ident: $kind:ty),*) => {
        $(fn $visit<E>(self, _: $kind) -> Result<Value, E> { Ok(Value::Bool(true)) })*
    };
}

impl<'de> Visitor<'de> for StringTreeSeed<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, a list or a map")
    }

    mark_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element_seed(self.to_child(items.len()))? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let value = entries.next_value_seed(self.to_child(&key))?;
            if map.insert(key, value).is_some() {
                return Err(de::Error::custom("a nested map has a duplicate key"));
            }
        }
        Ok(Value::Object(map))
    }
}
