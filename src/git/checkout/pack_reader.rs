//! Reads many blobs from pack files, and inflates each pack entry once, however many delta chains contain it.
//!
//! It uses `pread`: the pages of a mapped pack count as resident memory, which would grow with the history.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use gix::odb::pack::data::entry::Header;
use gix::odb::pack::{data, index};
use gix::zlib::Inflate;
use rayon::prelude::*;

use super::delta::apply_delta;
use crate::document::file_tree;
use crate::error::Result;
use crate::git::ObjectId;

/// Larger objects, longer chains and further packs are left to gix.
const MAX_OBJECT_SIZE: usize = 8 << 20;
const MAX_CHAIN_LENGTH: usize = 256;
const MAX_PACK_COUNT: usize = 64;
/// The type and size, then the offset or SHA-256 id of a delta's base.
const MAX_HEADER_SIZE: usize = 48;

struct Pack {
    index: index::File,
    file: File,
}

pub(super) struct PackReader {
    /// Sorted by descending object count.
    packs: Vec<Pack>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PackEntry {
    pack_index: usize,
    data_offset: u64,
    inflated_size: usize,
}

/// The pack entries that build one blob: its base, then each delta.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DeltaChain {
    entries: Vec<PackEntry>,
    /// The position of the blob's id in the argument of [`PackReader::find_chains`].
    pub position: usize,
}

/// Entry headers by pack index and offset. The chains of neighboring files share most of their entries.
type HeaderCache = HashMap<(usize, u64), Option<data::Entry>>;

/// Receives the `position` of a chain and its blob, or `None` if the blob must be read with gix.
type BlobConsumer<'a, T> = &'a (dyn Fn(usize, Option<&[u8]>) -> Result<T> + Sync);

impl PackReader {
    /// Opens the packs in `objects_dir`. One that cannot be opened, as during a repack, is skipped.
    pub fn open(objects_dir: &Path, hash_kind: gix::hash::Kind) -> Result<Self> {
        let paths = file_tree::list_entries(&objects_dir.join("pack"))?.into_iter().map(|(path, _)| path);
        let open_index = |path: PathBuf| index::File::at(path, hash_kind).ok();
        let mut indexes: Vec<_> =
            paths.filter(|path| path.extension() == Some("idx".as_ref())).filter_map(open_index).collect();
        indexes.sort_by_key(|index| std::cmp::Reverse(index.num_objects()));
        let open_pack =
            |index: index::File| Some(Pack { file: File::open(index.path().with_extension("pack")).ok()?, index });
        Ok(Self { packs: indexes.into_iter().filter_map(open_pack).take(MAX_PACK_COUNT).collect() })
    }

    /// The chains of the blobs among `ids`, except those that must be read with gix.
    pub fn find_chains(&self, ids: impl IndexedParallelIterator<Item = ObjectId>) -> Vec<DeltaChain> {
        let find_chain = |headers: &mut HeaderCache, (position, id)| self.find_chain(id, position, headers);
        ids.enumerate().map_init(HeaderCache::default, find_chain).flatten_iter().collect()
    }

    fn find_chain(&self, id: ObjectId, position: usize, headers: &mut HeaderCache) -> Option<DeltaChain> {
        let find_offset = |pack: &Pack, id| pack.index.pack_offset_at_index(pack.index.lookup(id)?).ok();
        let (pack_index, pack, mut offset) =
            self.packs.iter().enumerate().find_map(|(index, pack)| Some((index, pack, find_offset(pack, id)?)))?;
        let mut entries = Vec::new();
        while entries.len() < MAX_CHAIN_LENGTH {
            let read_header = || {
                let mut header = [0; MAX_HEADER_SIZE];
                let header_size = pack.file.read_at(&mut header, offset).ok()?;
                data::Entry::from_bytes(&header[..header_size], offset, id.kind()).ok()
            };
            let entry = headers.entry((pack_index, offset)).or_insert_with(read_header).as_ref()?;
            let inflated_size =
                usize::try_from(entry.decompressed_size).ok().filter(|size| *size <= MAX_OBJECT_SIZE)?;
            entries.push(PackEntry { pack_index, data_offset: entry.data_offset, inflated_size });
            offset = match entry.header {
                Header::OfsDelta { base_distance } => entry.checked_base_pack_offset(base_distance)?,
                Header::RefDelta { base_id } => find_offset(pack, base_id)?,
                Header::Blob => {
                    entries.reverse();
                    return Some(DeltaChain { entries, position });
                }
                Header::Commit | Header::Tree | Header::Tag => return None,
            };
        }
        None
    }

    /// Calls `consume` once for each of `chains`, on all cores, and returns its results in any order.
    pub fn read_blobs<T: Send>(&self, mut chains: Vec<DeltaChain>, consume: BlobConsumer<T>) -> Result<Vec<T>> {
        chains.par_sort_unstable();
        let groups: Vec<&[DeltaChain]> = chains.chunk_by(|a, b| a.entries[0] == b.entries[0]).collect();
        let build_decoder = || Decoder {
            packs: &self.packs,
            consume,
            inflate: Inflate::default(),
            input: Vec::new(),
            results: Vec::new(),
        };
        // Short jobs balance the load, since a few blobs hold most of the bytes.
        let decoders = groups
            .into_par_iter()
            .with_max_len(16)
            .try_fold(build_decoder, |mut decoder, group| decoder.decode_group(group, 0, &[]).map(|()| decoder));
        let results: Result<Vec<Vec<T>>> = decoders.map(|decoder| Ok(decoder?.results)).collect();
        Ok(results?.into_iter().flatten().collect())
    }
}

struct Decoder<'a, T> {
    packs: &'a [Pack],
    consume: BlobConsumer<'a, T>,
    inflate: Inflate,
    input: Vec<u8>,
    results: Vec<T>,
}

impl<T> Decoder<'_, T> {
    /// Decodes the sorted `chains`, whose entries are equal up to and including the one at `depth`. `base` is the
    /// result of the entries before it. An object stays in memory only while several deltas depend on it.
    fn decode_group(&mut self, mut chains: &[DeltaChain], mut depth: usize, base: &[u8]) -> Result<()> {
        let mut object = self.decode_entry(chains[0].entries[depth], depth, base);
        loop {
            depth += 1;
            let is_finished = |chain: &DeltaChain| object.is_none() || chain.entries.len() == depth;
            let (finished_chains, longer_chains) = chains.split_at(chains.partition_point(is_finished));
            for chain in finished_chains {
                self.results.push((self.consume)(chain.position, object.as_deref())?);
            }
            let mut groups = longer_chains.chunk_by(|a, b| a.entries[depth] == b.entries[depth]);
            let (Some(base), Some(last_group)) = (&object, groups.next_back()) else { return Ok(()) };
            groups.try_for_each(|group| self.decode_group(group, depth, base))?;
            (chains, object) = (last_group, self.decode_entry(last_group[0].entries[depth], depth, base));
        }
    }

    fn decode_entry(&mut self, entry: PackEntry, depth: usize, base: &[u8]) -> Option<Vec<u8>> {
        // A pack does not store the deflated size. This exceeds zlib's worst case.
        let max_input_size = entry.inflated_size + entry.inflated_size / 7 + 64;
        if self.input.len() < max_input_size {
            self.input = vec![0; max_input_size];
        }
        let input = &mut self.input[..max_input_size];
        let input_size = self.packs[entry.pack_index].file.read_at(input, entry.data_offset).ok()?;
        let mut output = vec![0; entry.inflated_size];
        self.inflate.reset();
        let (status, _, output_size) = self.inflate.once(&input[..input_size], &mut output).ok()?;
        if status != gix::zlib::Status::StreamEnd || output_size != output.len() {
            return None;
        }
        if depth == 0 { Some(output) } else { apply_delta(base, &output, MAX_OBJECT_SIZE) }
    }
}
