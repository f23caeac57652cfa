//! Reading long text arguments from a file or standard input.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Error, PathContext, Result};
use crate::thread::MAX_BODY_BYTES;

/// Reads the file at `path`, or standard input for `-`. Stops after `max_bytes + 1` bytes, so that the caller can also
/// reject unbounded input.
pub fn read_bytes(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Returns the file to read for a pair of flags such as `--body-file` and `--body`. A `text` of `-` selects standard input.
pub fn select_file<'a>(file: Option<&'a Path>, text: &'a OsStr) -> Option<&'a Path> {
    file.or(Some(Path::new(text)).filter(|path| is_stdin(path)))
}

/// Returns the content of the file that [`select_file`] selects, else `text`.
pub fn read_text(file: Option<&Path>, text: Option<String>) -> Result<Option<String>> {
    let file = select_file(file, text.as_deref().unwrap_or_default().as_ref());
    Ok(file.map(read_text_file).transpose()?.or(text))
}

/// Reads the file at `path`, or standard input for `-`, as unmodified text.
pub fn read_text_file(path: &Path) -> Result<String> {
    let name = if is_stdin(path) { Path::new("standard input") } else { path };
    let bytes = read_bytes(path, MAX_BODY_BYTES).with_path("read", name)?;
    if bytes.len() > MAX_BODY_BYTES {
        return Err(Error::failed(format!(
            "{} is larger than the limit of {} MiB",
            name.display(),
            MAX_BODY_BYTES >> 20
        ))
        .with_hint("store the content in a separate file, and refer to its path in the text"));
    }
    String::from_utf8(bytes)
        .map_err(|_| Error::failed(format!("{} is not UTF-8 text", name.display())).with_hint("save it as UTF-8"))
}
