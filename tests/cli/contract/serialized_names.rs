//! Pins the keys and variant names of every type that derives `Serialize` or `Deserialize`, and the codes of
//! every diagnostic reason.
//!
//! Most of these names derive from Rust identifiers, so renaming a field would change JSON output or a stored format.
//! This inventory also covers the variants that no other test reaches. It omits type names, which are free to change.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use heck::{ToKebabCase, ToLowerCamelCase, ToSnakeCase};
use syn::visit::Visit;
use syn::{Attribute, Fields, Ident, ImplItemFn, ItemEnum, ItemStruct, LitStr};

use crate::layers::list_source_files;

#[test]
fn serialized_names_match_snapshot() {
    let mut inventory = Inventory::default();
    for path in list_source_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        inventory.visit_file(&syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap());
    }
    insta::assert_snapshot!(Vec::from_iter(inventory.lines).join("\n"));
}

/// The serialized names found in the source, as one line for each distinct set of names.
#[derive(Default)]
struct Inventory {
    lines: BTreeSet<String>,
}

impl Inventory {
    fn add_line(&mut self, kind: &str, names: BTreeSet<String>) {
        if !names.is_empty() {
            self.lines.insert(format!("{kind}: {}", Vec::from_iter(names).join(" ")));
        }
    }

    fn add_fields(&mut self, fields: &Fields, rename_rule: Option<&str>) {
        let names =
            fields.iter().filter_map(|field| get_serialized_name(field.ident.as_ref()?, &field.attrs, rename_rule));
        self.add_line("keys", names.collect());
    }
}

/// The string literals in a syntax tree.
#[derive(Default)]
struct StringLiterals(BTreeSet<String>);

impl Visit<'_> for StringLiterals {
    fn visit_lit_str(&mut self, literal: &LitStr) {
        self.0.insert(literal.value());
    }
}

impl Visit<'_> for Inventory {
    fn visit_impl_item_fn(&mut self, function: &ImplItemFn) {
        if function.sig.ident == "get_code" {
            let mut codes = StringLiterals::default();
            codes.visit_block(&function.block);
            self.add_line("codes", codes.0);
        }
        syn::visit::visit_impl_item_fn(self, function);
    }

    fn visit_item_struct(&mut self, item: &ItemStruct) {
        if has_serde_derive(&item.attrs) {
            self.add_fields(&item.fields, find_serde_option(&item.attrs, "rename_all").as_deref());
        }
    }

    fn visit_item_enum(&mut self, item: &ItemEnum) {
        if has_serde_derive(&item.attrs) {
            let [variant_rule, field_rule, tag] =
                ["rename_all", "rename_all_fields", "tag"].map(|option| find_serde_option(&item.attrs, option));
            let names = item
                .variants
                .iter()
                .filter_map(|variant| get_serialized_name(&variant.ident, &variant.attrs, variant_rule.as_deref()));
            self.add_line(&tag.map_or("variants".to_owned(), |tag| format!("variants in {tag}")), names.collect());
            item.variants.iter().for_each(|variant| self.add_fields(&variant.fields, field_rule.as_deref()));
        }
    }
}

fn get_serialized_name(ident: &Ident, attributes: &[Attribute], rename_rule: Option<&str>) -> Option<String> {
    if ["skip", "flatten"].iter().any(|option| find_serde_option(attributes, option).is_some()) {
        return None;
    }
    let name = ident.to_string();
    Some(find_serde_option(attributes, "rename").unwrap_or_else(|| match rename_rule {
        None => name,
        Some("lowercase") => name.to_lowercase(),
        Some("snake_case") => name.to_snake_case(),
        Some("kebab-case") => name.to_kebab_case(),
        Some("camelCase") => name.to_lower_camel_case(),
        Some(rule) => panic!("unsupported rename_all rule {rule}"),
    }))
}

fn has_serde_derive(attributes: &[Attribute]) -> bool {
    list_arguments(attributes, "derive").any(|name| name.ends_with("Serialize") || name.ends_with("Deserialize"))
}

/// Returns the value of `#[serde(option = "value")]`, or an empty string for `#[serde(option)]`.
fn find_serde_option(attributes: &[Attribute], option: &str) -> Option<String> {
    list_arguments(attributes, "serde").find_map(|argument| {
        let (name, value) = argument.split_once('=').unwrap_or((&argument, ""));
        (name.trim() == option).then(|| value.trim().trim_matches('"').to_owned())
    })
}

/// Returns the comma-separated arguments of the attributes called `name`.
fn list_arguments(attributes: &[Attribute], name: &str) -> impl Iterator<Item = String> {
    attributes.iter().filter(move |attribute| attribute.path().is_ident(name)).flat_map(|attribute| {
        let arguments = attribute.meta.require_list().unwrap().tokens.to_string();
        arguments.split(',').map(|argument| argument.trim().to_owned()).collect::<Vec<_>>()
    })
}
