//! The references between the modules of a crate, with each path resolved to the module that defines its target.

use std::collections::{BTreeMap, BTreeSet};

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, ExprCall, ItemImpl, ItemMod, ItemUse, Lit, Macro, Token, Type, UseTree};

/// The segments of a module path. The crate root has no segments.
pub type ModulePath = Vec<String>;

/// Limits the resolution of a name that is imported under its own name, as in `use serde;`.
const MAX_ALIAS_DEPTH: usize = 8;

/// The contents of one source file. An inline module, such as `tests`, counts as part of its file.
#[derive(Default)]
pub struct Module {
    /// Every imported or qualified path.
    pub paths: Vec<ModulePath>,
    /// The string literals passed to `Command::new`.
    pub programs: Vec<String>,
    /// The types that have an inherent `impl` block in this file.
    pub impl_types: Vec<String>,
    /// The path that each imported name refers to.
    aliases: BTreeMap<String, ModulePath>,
    /// The prefixes of the glob imports outside inline modules.
    glob_prefixes: Vec<ModulePath>,
    inline_depth: usize,
}

impl Module {
    /// Makes `path`, which may occur in an inline module, relative to the file's module.
    fn strip_inline_prefix(&self, mut path: ModulePath) -> ModulePath {
        let super_count = path.iter().take_while(|segment| *segment == "super").count();
        path.split_off(super_count.min(self.inline_depth))
    }

    fn add_import(&mut self, mut path: ModulePath, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(prefix) => {
                path.push(prefix.ident.to_string());
                return self.add_import(path, &prefix.tree);
            }
            UseTree::Group(group) => return group.items.iter().for_each(|item| self.add_import(path.clone(), item)),
            UseTree::Glob(_) => return self.glob_prefixes.extend((self.inline_depth == 0).then_some(path)),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        let alias = alias.unwrap_or_else(|| path.last().unwrap().clone());
        let path = self.strip_inline_prefix(path);
        self.aliases.entry(alias).or_insert_with(|| path.clone());
        self.paths.push(path);
    }
}

fn list_segments(path: &syn::Path) -> ModulePath {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_import(Vec::new(), &item.tree);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        self.inline_depth += 1;
        visit::visit_item_mod(self, item);
        self.inline_depth -= 1;
    }

    fn visit_item_impl(&mut self, item: &ItemImpl) {
        if let (None, Type::Path(self_type)) = (&item.trait_, &*item.self_ty) {
            self.impl_types.extend(list_segments(&self_type.path).pop());
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A single segment is a local name, or one whose import is already recorded.
        if path.segments.len() > 1 {
            self.paths.push(self.strip_inline_prefix(list_segments(path)));
        }
        visit::visit_path(self, path);
    }

    fn visit_expr_call(&mut self, call: &ExprCall) {
        if let (Expr::Path(function), Some(Expr::Lit(argument))) = (&*call.func, call.args.first())
            && let Lit::Str(program) = &argument.lit
            && list_segments(&function.path).ends_with(&["Command", "new"].map(String::from))
        {
            self.programs.push(program.value());
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_macro(&mut self, call: &Macro) {
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
        visit::visit_macro(self, call);
    }
}

pub struct ModuleGraph {
    pub modules: BTreeMap<ModulePath, Module>,
}

impl ModuleGraph {
    /// Parses `sources`, which are pairs of a path relative to `src/` and the content of that file.
    pub fn parse(sources: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let mut modules = BTreeMap::<ModulePath, Module>::new();
        for (file, source) in sources {
            let segments = file.as_ref().trim_end_matches(".rs").split('/');
            let path = segments.filter(|segment| !["mod", "lib"].contains(segment)).map(String::from).collect();
            modules.entry(path).or_default().visit_file(&syn::parse_file(source.as_ref()).unwrap());
        }
        Self { modules }
    }

    /// Returns the module that defines the target of `path` in `scope`, and the segments of `path` within that module.
    fn resolve_path(&self, scope: &[String], path: &[String], alias_depth: usize) -> (ModulePath, ModulePath) {
        let mut module = scope.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            match (segment.as_str(), self.modules.get(&module).and_then(|module| module.aliases.get(segment))) {
                ("crate", _) => module.clear(),
                ("super", _) => drop(module.pop()),
                ("self", _) => {}
                _ if self.modules.contains_key(&child) => module = child,
                (_, Some(target)) if alias_depth < MAX_ALIAS_DEPTH => {
                    return self.resolve_path(&module, &[target, &path[index + 1..]].concat(), alias_depth + 1);
                }
                _ => return (module, path[index..].to_vec()),
            }
        }
        (module, Vec::new())
    }

    /// Returns every reference as the referring module, the full path of the target module and the item's name.
    pub fn list_references(&self) -> BTreeSet<(&ModulePath, ModulePath, Option<String>)> {
        let mut references = BTreeSet::new();
        for (source, module) in &self.modules {
            for prefix in &module.glob_prefixes {
                let is_module = self.resolve_path(source, prefix, 0).1.is_empty();
                assert!(!is_module, "{}: import names instead of `{}::*`", source.join("::"), prefix.join("::"));
            }
            for path in &module.paths {
                let (target, item_path) = self.resolve_path(source, path, 0);
                references.insert((source, target, item_path.into_iter().next()));
            }
        }
        references
    }

    /// Describes each reference that is part of a cycle between modules with the same parent. A module includes its
    /// descendants.
    pub fn list_cycle_references(&self) -> Vec<String> {
        let mut edges = BTreeMap::<(ModulePath, ModulePath), String>::new();
        for (source, target, item) in self.list_references() {
            if let Some(depth) = source.iter().zip(&target).position(|(a, b)| a != b) {
                let item_path = [target.clone(), Vec::from_iter(item)].concat().join("::");
                let description = format!("{} imports {item_path}", source.join("::"));
                edges.entry((source[..=depth].to_vec(), target[..=depth].to_vec())).or_insert(description);
            }
        }
        let is_reachable = |start: &ModulePath, goal: &ModulePath| {
            let (mut visited, mut stack) = (BTreeSet::new(), vec![start.clone()]);
            while let Some(module) = stack.pop() {
                if visited.insert(module.clone()) {
                    stack.extend(edges.keys().filter(|edge| edge.0 == module).map(|edge| edge.1.clone()));
                }
            }
            visited.contains(goal)
        };
        let cycle_edges = edges.iter().filter(|((source, target), _)| is_reachable(target, source));
        cycle_edges.map(|(_, description)| description.clone()).collect()
    }
}
