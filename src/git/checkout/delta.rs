//! Applies a delta in the format of gitformat-pack(5). gix applies deltas only while it resolves a whole chain.

/// The object that `delta` builds from `base`. `None` if `delta` is invalid or its result exceeds `max_size` bytes.
pub(super) fn apply_delta(base: &[u8], mut delta: &[u8], max_size: usize) -> Option<Vec<u8>> {
    let (base_size, result_size) = (read_size(&mut delta)?, read_size(&mut delta)?);
    if base_size != base.len() || result_size > max_size {
        return None;
    }
    let mut result = Vec::with_capacity(result_size);
    while let Some(&opcode) = delta.split_off_first() {
        let bytes = match opcode {
            0 => return None,
            1..0x80 => delta.split_off(..usize::from(opcode))?,
            0x80.. => {
                let offset = read_operand(&mut delta, opcode & 0xf)?;
                let size = read_operand(&mut delta, (opcode >> 4) & 0x7)?;
                base.get(offset..)?.get(..if size == 0 { 0x10000 } else { size })?
            }
        };
        if bytes.len() > result_size - result.len() {
            return None;
        }
        result.extend_from_slice(bytes);
    }
    (result.len() == result_size).then_some(result)
}

/// Reads a little-endian integer with seven bits in each byte.
fn read_size(input: &mut &[u8]) -> Option<usize> {
    let mut size = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = input.split_off_first()?;
        size |= usize::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(size);
        }
    }
    None
}

/// Reads a little-endian integer of which `input` has only the bytes whose bits are set in `byte_mask`.
fn read_operand(input: &mut &[u8], byte_mask: u8) -> Option<usize> {
    let mut byte_indexes = (0..4).filter(|index| byte_mask & (1 << index) != 0);
    byte_indexes.try_fold(0, |value, index| Some(value | usize::from(*input.split_off_first()?) << (8 * index)))
}

#[cfg(test)]
mod tests {
    use super::apply_delta;

    #[test]
    fn apply_delta_copies_and_inserts() {
        assert_eq!(apply_delta(b"abcdef", b"\x06\x05\x91\x02\x03\x02xy", 5).unwrap(), b"cdexy");
        let base = vec![7; 0x10000];
        assert_eq!(apply_delta(&base, b"\x80\x80\x04\x80\x80\x04\x80", usize::MAX).unwrap(), base);
    }

    #[test]
    fn apply_delta_returns_none_when_delta_is_invalid() {
        let deltas: [&[u8]; 7] = [
            b"\x05\x01\x01x",
            b"\x06\x02\x01x",
            b"\x06\x01\x02xy",
            b"\x06\x02\x02x",
            b"\x06\x01\x00",
            b"\x06\x03\x91\x04\x03",
            b"\x06\x06\x90\x06",
        ];
        for delta in deltas {
            assert_eq!(apply_delta(b"abcdef", delta, 5), None, "{delta:?}");
        }
    }
}
