//! The oracle of the random histories: a tree as a map of independent cells, merged cell by cell.
//!
//! It uses no diff, no merge and no code of the product. Each line names its file, slot and value, so a checkout can
//! be read back into cells.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub const SLOT_COUNT: usize = 10;
/// The number of constant lines in each file, which is enough for git to detect every rename.
const PADDING_LINE_COUNT: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub file: usize,
    /// The line's slot in the file, or `None` for the cell that holds the file's name.
    pub slot: Option<usize>,
}

impl Cell {
    pub fn get_name_cell(self) -> Self {
        Self { slot: None, ..self }
    }
}

/// A map from cells to values. A cell without a value is a deleted line or file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModelTree(pub BTreeMap<Cell, usize>);

impl ModelTree {
    pub fn get(&self, cell: Cell) -> Option<usize> {
        self.0.get(&cell).copied()
    }

    pub fn set(&mut self, cell: Cell, value: Option<usize>) {
        match value {
            Some(value) => drop(self.0.insert(cell, value)),
            None => self.0.retain(|other, _| *other != cell && other.get_name_cell() != cell),
        }
    }

    pub fn list_files(&self) -> Vec<usize> {
        self.0.keys().filter(|cell| cell.slot.is_none()).map(|cell| cell.file).collect()
    }

    pub fn list_differences(&self, other: &Self) -> BTreeSet<Cell> {
        self.0.keys().chain(other.0.keys()).copied().filter(|cell| self.get(*cell) != other.get(*cell)).collect()
    }

    /// Returns `self` with the changes from `base` to `tip` applied, or `None` if both sides change a cell differently.
    pub fn apply(&self, base: &Self, tip: &Self) -> Option<Self> {
        let mut result = self.clone();
        for cell in base.list_differences(tip) {
            if self.get(cell) != base.get(cell) && self.get(cell) != tip.get(cell) {
                return None;
            }
            match tip.get(cell) {
                Some(value) => result.0.insert(cell, value),
                None => result.0.remove(&cell),
            };
        }
        result.0.keys().all(|cell| result.0.contains_key(&cell.get_name_cell())).then_some(result)
    }

    /// Whether git's merge may conflict: both sides change a file with no unchanged line between their changes.
    pub fn is_adjacent(&self, base: &Self, tip: &Self) -> bool {
        let (ours, theirs) = (base.list_differences(self), base.list_differences(tip));
        let is_separator = |cell: Cell| base.get(cell).is_some() && !ours.contains(&cell) && !theirs.contains(&cell);
        let are_adjacent = |cell: &Cell, other: &Cell| match (cell.slot, other.slot) {
            _ if cell.file != other.file => false,
            (Some(first), Some(second)) => {
                !(first.min(second)..first.max(second)).any(|slot| is_separator(Cell { slot: Some(slot), ..*cell }))
            }
            (first, second) => first == second,
        };
        ours.iter().any(|cell| theirs.iter().any(|other| are_adjacent(cell, other)))
    }

    /// Reads the tree in `directory`. Returns `None` if a file or a line occurs twice, as after a merge that missed a
    /// rename.
    pub fn read(directory: &Path) -> Option<Self> {
        let mut tree = Self::default();
        for entry in std::fs::read_dir(directory).unwrap().map(Result::unwrap) {
            let Some(name) = entry.file_name().to_str().unwrap().strip_prefix("file").map(str::to_owned) else {
                continue;
            };
            let text = std::fs::read_to_string(entry.path()).unwrap();
            let parse_numbers =
                |line: &str| line.split(' ').skip(1).map(|field| field.parse().unwrap()).collect::<Vec<usize>>();
            let file = parse_numbers(text.lines().next().unwrap())[0];
            let mut cells = vec![(Cell { file, slot: None }, name.parse().unwrap())];
            let lines = text.lines().filter(|line| line.starts_with("line")).map(parse_numbers);
            cells.extend(lines.map(|numbers| (Cell { file, slot: Some(numbers[1]) }, numbers[2])));
            if !cells.into_iter().all(|(cell, value)| tree.0.insert(cell, value).is_none()) {
                return None;
            }
            assert_eq!(text, tree.format_file(file));
        }
        Some(tree)
    }

    /// Writes this tree to `directory`, replacing the files of `previous_tree`.
    pub fn write(&self, previous_tree: &Self, directory: &Path) {
        let get_path =
            |tree: &Self, file| tree.get(Cell { file, slot: None }).map(|name| directory.join(format!("file{name}")));
        let files: BTreeSet<usize> = self.list_differences(previous_tree).iter().map(|cell| cell.file).collect();
        files
            .iter()
            .filter_map(|file| get_path(previous_tree, *file))
            .for_each(|path| std::fs::remove_file(path).unwrap());
        for file in files {
            get_path(self, file).iter().for_each(|path| std::fs::write(path, self.format_file(file)).unwrap());
        }
    }

    fn format_file(&self, file: usize) -> String {
        let padding = (0..PADDING_LINE_COUNT).map(|index| format!("padding {file} {index}\n"));
        let format_line = |slot| Some(format!("line {file} {slot} {}\n", self.get(Cell { file, slot: Some(slot) })?));
        padding.chain((0..SLOT_COUNT).filter_map(format_line)).collect()
    }
}
