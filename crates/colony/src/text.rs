//! Text for people.

/// `text` with everything escaped that would control a terminal, but for line ends and tabs.
/// So is whatever only looks like a space, which is often the very cause of an error.
pub fn printable(text: &str) -> String {
    let mut safe = String::new();
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' | ' ' => safe.push(character),
            _ if character.is_control() || character.is_whitespace() => {
                safe.extend(character.escape_default())
            }
            _ => safe.push(character),
        }
    }
    safe
}

/// A number with its thousands set apart.
pub fn grouped(number: impl Into<u64>) -> String {
    indicatif::HumanCount(number.into()).to_string()
}
