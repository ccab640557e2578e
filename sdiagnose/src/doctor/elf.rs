//! Reads a number that a shared library exports, without loading the library.

const DYNAMIC_SYMBOLS: usize = 11;
const SECTION_SIZE: usize = 64;
const SYMBOL_SIZE: usize = 24;

/// For a 64-bit library of this machine's byte order.
pub fn exported_u32(file: &[u8], name: &str) -> Option<u32> {
    file.starts_with(b"\x7fELF\x02").then_some(())?;
    let sections = file.get(u64_at(file, 0x28)?..)?.chunks_exact(SECTION_SIZE).take(u16_at(file, 0x3c)?);
    let sections: Vec<&[u8]> = sections.collect();
    let content = |header: &[u8]| file.get(u64_at(header, 24)?..)?.get(..u64_at(header, 32)?);

    let table = sections.iter().find(|header| u32_at(header, 4) == Some(DYNAMIC_SYMBOLS))?;
    let names = content(sections.get(u32_at(table, 40)?)?)?;
    let name_of = |symbol: &[u8]| names.get(u32_at(symbol, 0)?..)?.split(|&byte| byte == 0).next();
    let symbol =
        content(table)?.chunks_exact(SYMBOL_SIZE).find(|symbol| name_of(symbol) == Some(name.as_bytes()))?;

    let home = sections.get(u16_at(symbol, 6)?)?;
    let offset = u64_at(symbol, 8)?.checked_sub(u64_at(home, 16)?)?;
    bytes_at(content(home)?, offset).map(u32::from_ne_bytes)
}

fn bytes_at<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn u16_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u16::from_ne_bytes(bytes_at(bytes, at)?).into())
}

fn u32_at(bytes: &[u8], at: usize) -> Option<usize> {
    u32::from_ne_bytes(bytes_at(bytes, at)?).try_into().ok()
}

fn u64_at(bytes: &[u8], at: usize) -> Option<usize> {
    u64::from_ne_bytes(bytes_at(bytes, at)?).try_into().ok()
}
