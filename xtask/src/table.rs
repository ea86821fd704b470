//! Tables of text, for a terminal or for Markdown.

use std::fmt;

/// A heading row and the rows under it. A cell may have several lines.
#[derive(Debug)]
pub struct Table(Vec<Vec<Vec<String>>>);

impl Table {
    pub fn new<S: Into<String>>(headings: impl IntoIterator<Item = S>) -> Self {
        let mut table = Self(Vec::new());
        table.row(headings);
        table
    }

    /// Adds a row of one-line cells.
    pub fn row<S: Into<String>>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.tall_row(cells.into_iter().map(|cell| vec![cell.into()]).collect());
    }

    pub fn tall_row(&mut self, cells: Vec<Vec<String>>) {
        self.0.push(cells);
    }

    pub fn markdown(&self) -> String {
        let cell = |lines: &Vec<String>| {
            lines.iter().map(|line| markdown_text(line)).collect::<Vec<_>>().join("<br>")
        };
        let line = |row: &Vec<Vec<String>>| {
            format!("| {} |\n", row.iter().map(cell).collect::<Vec<_>>().join(" | "))
        };
        let rule = format!("{}|\n", "|---".repeat(self.0[0].len()));
        [line(&self.0[0]), rule].into_iter().chain(self.0[1..].iter().map(line)).collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let lines = self.0.iter().flat_map(|row| &row[column]);
            lines.map(|line| printable(line).chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.0[0].len()).map(width).collect();
        for (index, row) in self.0.iter().enumerate() {
            for line in 0..row.iter().map(Vec::len).max().unwrap_or(0) {
                let cells = row.iter().zip(&widths).map(|(cell, &width)| {
                    format!("{:width$}  ", printable(cell.get(line).map_or("", String::as_str)))
                });
                writeln!(f, "{}", cells.collect::<String>().trim_end())?;
            }
            if index == 0 {
                let rules: Vec<_> = widths.iter().map(|&width| "-".repeat(width)).collect();
                writeln!(f, "{}", rules.join("  "))?;
            }
        }
        Ok(())
    }
}

/// `text` with its control characters spelt out, so that a terminal shows it and does not obey it.
pub fn printable(text: &str) -> String {
    let show = |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(show).collect()
}

/// `text` as Markdown that reads as `text`.
pub fn markdown_text(text: &str) -> String {
    let show = |c: char| if r"\`*_[]<>|&~".contains(c) { format!("\\{c}") } else { c.to_string() };
    printable(text).chars().map(show).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Table {
        let mut table = Table::new(["id", "time"]);
        table.tall_row(vec![vec!["a|<b>\x1b".into()], vec!["1 µs".into(), "p99 2 µs".into()]]);
        table
    }

    #[test]
    fn columns_line_up_and_control_characters_are_spelt_out() {
        let expected = [
            "id           time",
            "-----------  --------",
            r"a|<b>\u{1b}  1 µs",
            "             p99 2 µs",
        ];
        assert_eq!(table().to_string().lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn markup_in_a_cell_stays_text() {
        let expected = ["| id | time |", "|---|---|", r"| a\|\<b\>\\u{1b} | 1 µs<br>p99 2 µs |"];
        assert_eq!(table().markdown().lines().collect::<Vec<_>>(), expected);
    }
}
