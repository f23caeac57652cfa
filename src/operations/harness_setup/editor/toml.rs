//! Edits TOML settings files with `toml_edit`.

use serde_json::{Value, json};
use toml_edit::{Array, Decor, DocumentMut, Item, RawString, Table};

use super::entries::{SettingsDocument, build_syntax_error};
use crate::error::Result;

pub(super) struct TomlDocument {
    document: DocumentMut,
    /// Whether the original text ends with a newline. `toml_edit` always terminates the last line.
    has_final_newline: bool,
}

impl TomlDocument {
    pub fn parse(text: &str) -> Result<Self> {
        let has_final_newline = text.is_empty() || text.ends_with('\n');
        Ok(Self { document: parse_document(text)?, has_final_newline })
    }

    fn find_item(&self, keys: &[String]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |parent, key| parent.get(key))
    }

    fn find_item_mut(&mut self, keys: &[String]) -> Option<&mut Item> {
        keys.iter().try_fold(self.document.as_item_mut(), |parent, key| parent.as_table_like_mut()?.get_mut(key))
    }

    /// Inserts `comments` above the first table header after `position`, or at the end of the file.
    fn insert_comments(&mut self, position: Option<isize>, comments: &str) {
        let mut positions = Vec::new();
        visit_headers(&mut self.document, &mut |table| positions.extend(table.position()));
        match positions.into_iter().filter(|candidate| Some(*candidate) > position).min() {
            Some(next_position) => visit_headers(&mut self.document, &mut |table| {
                if table.position() == Some(next_position) {
                    prepend_to_prefix(table.decor_mut(), comments);
                }
            }),
            None => {
                let trailing_text = format!("{comments}{}", get_text(Some(self.document.trailing())));
                self.document.set_trailing(trailing_text);
            }
        }
    }
}

impl SettingsDocument for TomlDocument {
    fn get(&self, keys: &[String]) -> Option<Value> {
        self.find_item(keys).map(convert_to_json)
    }

    fn contains_comment(&self, keys: &[String]) -> bool {
        self.find_item(keys).is_some_and(|item| item.to_string().contains('#'))
    }

    fn insert(&mut self, parent_keys: &[String], key: &str, value: &Value) -> Result<()> {
        let mut item = convert_to_toml(value);
        if item.is_table() && self.find_item(parent_keys).is_some_and(Item::is_table) {
            // Insert a new table below the file's trailing comments, so that those comments stay with the preceding
            // table.
            let separator = if self.document.to_string().is_empty() { "" } else { "\n" };
            let mut prefix = Some(format!("{}{separator}", get_text(Some(self.document.trailing()))));
            self.document.set_trailing("");
            let mut wrapper = Table::from_iter([(key, item)]);
            visit_headers(&mut wrapper, &mut |table| {
                table.set_position(Some(isize::MAX));
                prefix.take().into_iter().for_each(|prefix| table.decor_mut().set_prefix(prefix));
            });
            item = wrapper.remove(key).unwrap_or_default();
        } else {
            item.make_value();
        }
        if let Some(parent) = self.find_item_mut(parent_keys).and_then(Item::as_table_like_mut) {
            match (parent.get_mut(key).and_then(Item::as_value_mut), item) {
                (Some(old_value), Item::Value(mut new_value)) => {
                    *new_value.decor_mut() = old_value.decor().clone();
                    *old_value = new_value;
                }
                (_, item) => drop(parent.insert(key, item)),
            }
        }
        // Parsing assigns a distinct position to each new table.
        self.document = parse_document(&self.document.to_string())?;
        Ok(())
    }

    /// Prepends `elements`, since `toml_edit` attaches a comment after the last element to the closing bracket.
    fn extend(&mut self, keys: &[String], elements: &[Value]) {
        if let Some(array) = self.find_item_mut(keys).and_then(Item::as_array_mut) {
            for (index, element) in elements.iter().filter_map(convert_element).enumerate() {
                array.insert(index, element);
            }
        }
    }

    fn remove(&mut self, parent_keys: &[String], key: &str) -> Result<()> {
        let mut ancestors = (1..=parent_keys.len()).rev().filter_map(|depth| self.find_item(&parent_keys[..depth]));
        let parent_position = ancestors.find_map(|item| item.as_table().filter(|table| has_header(table))?.position());
        let Some(parent) = self.find_item_mut(parent_keys) else { return Ok(()) };
        if let Some(array) = parent.as_array_mut() {
            key.parse().into_iter().for_each(|index| remove_element(array, index));
            return Ok(());
        }
        let Some(table) = parent.as_table_like_mut() else { return Ok(()) };
        // `toml_edit` stores comments in the adjacent key, value or header, so move the comments out of the removed
        // node.
        let key_decor = table.key(key).map(|key| key.leaf_decor().clone());
        let item = table.remove(key).unwrap_or_default();
        let decors = key_decor.iter().chain(item.as_value().map(toml_edit::Value::decor));
        let mut comments = vec![(parent_position, decors.map(collect_comments).collect::<String>())];
        visit_headers(&mut Table::from_iter([(key, item)]), &mut |table| {
            comments.push((table.position(), collect_comments(table.decor())));
        });
        match parent.as_inline_table_mut().filter(|table| !table.is_dotted()) {
            Some(table) => table.set_trailing(format!("{}{}", comments[0].1, get_text(Some(table.trailing())))),
            None => comments.iter().rev().for_each(|(position, text)| self.insert_comments(*position, text)),
        }
        Ok(())
    }

    fn render(&self) -> String {
        let text = self.document.to_string();
        if self.has_final_newline { text } else { text.trim_suffix('\n').to_owned() }
    }

    fn get_object_term(&self) -> &'static str {
        "a table"
    }

    fn has_implicit_parents(&self) -> bool {
        true
    }
}

fn parse_document(text: &str) -> Result<DocumentMut> {
    text.parse().map_err(|cause: toml_edit::TomlError| {
        let span = cause.span().unwrap_or_default();
        let token = text.get(span.clone()).filter(|token| !token.trim().is_empty() && !token.contains('\n'));
        let location = token.map_or_default(|token| format!(" at `{token}`"));
        build_syntax_error(text, span.start, format_args!("invalid TOML{location}: {}", cause.message()))
    })
}

/// Removes the element at `index`, and moves its comments to the next element or to the closing bracket.
fn remove_element(array: &mut Array, index: usize) {
    let Some(decor) = array.get(index).map(|element| element.decor().clone()) else { return };
    array.remove(index);
    let comments = collect_comments(&decor);
    match array.get_mut(index) {
        Some(next_element) => prepend_to_prefix(next_element.decor_mut(), &comments),
        None => array.set_trailing(format!("{comments}{}", get_text(Some(array.trailing())))),
    }
}

/// Returns the comments in `decor`, each terminated by a newline.
fn collect_comments(decor: &Decor) -> String {
    let texts = [decor.prefix(), decor.suffix()].map(get_text).into_iter().filter(|text| text.contains('#'));
    texts.map(|text| format!("{}\n", text.trim_end())).collect()
}

fn has_header(table: &Table) -> bool {
    !table.is_implicit() && !table.is_dotted()
}

/// Calls `visit` for each descendant of `parent` that has a `[header]`.
fn visit_headers(parent: &mut Table, visit: &mut dyn FnMut(&mut Table)) {
    for (_, item) in parent.iter_mut() {
        let tables = match item {
            Item::Table(table) => vec![table],
            Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
            _ => Vec::new(),
        };
        for table in tables {
            if has_header(table) {
                visit(table);
            }
            visit_headers(table, visit);
        }
    }
}

fn prepend_to_prefix(decor: &mut Decor, text: &str) {
    // An unset prefix selects the default whitespace.
    if !text.is_empty() {
        decor.set_prefix(format!("{text}{}", get_text(decor.prefix())));
    }
}

fn get_text(raw_string: Option<&RawString>) -> &str {
    raw_string.and_then(RawString::as_str).unwrap_or_default()
}

/// Converts `item` to JSON. A date or time becomes a string, since JSON has no such type.
fn convert_to_json(item: &Item) -> Value {
    match item {
        Item::Value(toml_edit::Value::String(text)) => json!(text.value()),
        Item::Value(toml_edit::Value::Integer(number)) => json!(number.value()),
        Item::Value(toml_edit::Value::Float(number)) => json!(number.value()),
        Item::Value(toml_edit::Value::Boolean(flag)) => json!(flag.value()),
        Item::Value(toml_edit::Value::Datetime(time)) => json!(time.value().to_string()),
        _ => match item.as_table_like() {
            Some(table) => table.iter().map(|(key, item)| (key, convert_to_json(item))).collect(),
            None => (0_usize..).map_while(|index| item.get(index)).map(convert_to_json).collect(),
        },
    }
}

fn convert_to_toml(value: &Value) -> Item {
    match value {
        Value::Null => Item::None,
        Value::Bool(flag) => toml_edit::value(*flag),
        Value::Number(number) => number.to_string().parse().unwrap_or_default(),
        Value::String(text) => toml_edit::value(text),
        Value::Array(elements) => toml_edit::value(Array::from_iter(elements.iter().filter_map(convert_element))),
        Value::Object(fields) => {
            let mut table = Table::from_iter(fields.iter().map(|(key, value)| (key, convert_to_toml(value))));
            table.set_implicit(!fields.is_empty() && fields.values().all(Value::is_object));
            Item::Table(table)
        }
    }
}

fn convert_element(value: &Value) -> Option<toml_edit::Value> {
    convert_to_toml(value).into_value().ok()
}
