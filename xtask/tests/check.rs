//! `cargo xtask check`, on saved reports and on a project of its own.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

/// The exit code, and the output with runs of spaces made single.
fn xtask(directory: &Path, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.current_dir(directory).env_remove("CARGO_TARGET_DIR").args(arguments);
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let words: Vec<_> = text.split(' ').filter(|word| !word.is_empty()).collect();
    (output.status.code().unwrap(), words.join(" "))
}

/// A report whose rows are an id, our operations a second, and their spread.
fn report(cores: u32, rows: &[(&str, f64, f64)]) -> String {
    let row = |&(id, value, spread): &(&str, f64, f64)| {
        json!({
            "id": id, "table": "t", "workload": "w", "headline": false, "status": "measured",
            "kind": "rate", "unit": "op/s",
            "contestants": [{
                "name": "tightloop", "role": "ours", "state": "measured",
                "value": value, "spread": spread, "figures": [],
            }],
        })
    };
    let machine = json!({"processor": "p", "cores": cores, "kernel": "k", "compiler": "c"});
    json!({
        "format": 1, "commit": "abc", "dirty": false, "machine": machine, "full": false, "scale": 1,
        "peer_versions": {}, "rows": rows.iter().map(row).collect::<Vec<_>>(),
    })
    .to_string()
}

fn check_files(before: impl AsRef<[u8]>, after: impl AsRef<[u8]>) -> (i32, String) {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.json"), before).unwrap();
    fs::write(directory.path().join("b.json"), after).unwrap();
    xtask(directory.path(), &["check", "a.json", "b.json"])
}

#[test]
fn the_exit_code_follows_the_worst_verdict() {
    let before = report(2, &[("row", 100.0, 0.02)]);
    for (value, spread, code, verdict) in [
        (98.0, 0.02, 0, "+2.0% same"),
        (200.0, 0.02, 0, "-50.0% faster"),
        (50.0, 0.02, 1, "+100.0% slower"),
        (80.0, 0.4, 3, "+25.0% inconclusive"),
    ] {
        let (exit, output) = check_files(&before, report(2, &[("row", value, spread)]));
        assert!(exit == code && output.contains(verdict), "{exit}: {output}");
        assert!(!output.contains("machines differ"));
    }
}

#[test]
fn one_sided_rows_and_different_machines_are_named() {
    let (exit, output) =
        check_files(report(2, &[("old", 1.0, 0.0)]), report(8, &[("new", 1.0, 0.0)]));
    assert_eq!(exit, 0);
    for expected in ["old – – – removed", "new – – – added", "machines differ"] {
        assert!(output.contains(expected), "{output}");
    }
}

#[test]
fn a_file_saved_by_a_windows_tool_reads_the_same() {
    let text = report(2, &[("row", 100.0, 0.02)]);
    let marked = format!("\u{feff}{text}\r\n");
    let wide: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(check_files(marked, wide), check_files(&text, &text));
}

#[test]
fn a_bad_file_is_an_error_that_names_it() {
    let good = report(2, &[("row", 100.0, 0.02)]);
    let failed = good.replace(r#""state":"measured""#, r#""state":"failed""#);
    let newer = good.replace(r#""format":1"#, r#""format":2"#);
    for bad in [&good[..50], "", &failed, &newer, &report(2, &[("row", 0.0, 0.0)])] {
        let (exit, output) = check_files(&good, bad);
        assert!(exit == 2 && output.contains("b.json"), "{exit}: {output}");
    }
}

/// Speaks criterion's command line, and reports the costs in `CASES` without measuring anything.
const BENCH: &str = r#"
fn main() {
    let last = std::env::args().last().unwrap();
    for (id, cost) in CASES {
        if last == "--list" {
            println!("{id}: benchmark");
        } else if last == format!("^{id}$") && cost > 0 {
            let new = format!("{}/{id}/new", std::env::var("CRITERION_HOME").unwrap());
            let sample = format!("{{\"iters\": [{}], \"times\": [{cost}]}}", neighbour::ONE);
            std::fs::create_dir_all(&new).unwrap();
            std::fs::write(format!("{new}/sample.json"), sample).unwrap();
        }
    }
}"#;

#[test]
fn another_projects_edits_are_checked_and_its_tree_is_left_alone() {
    let parent = tempfile::tempdir().unwrap();
    let project = parent.path().join("my project");
    let write = |path: &str, text: &str| {
        let path = parent.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    let set_cases = |cases: [(&str, u32); 3]| {
        write(
            "my project/benches/b.rs",
            &format!("const CASES: [(&str, u32); 3] = {cases:?};{BENCH}"),
        );
    };
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@localhost"]);
        let output = git.current_dir(&project).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    };
    let check = |revision| {
        let manifest = "my project/Cargo.toml";
        xtask(parent.path(), &["check", "--manifest-path", manifest, "--against", revision])
    };
    write("neighbour/Cargo.toml", "package = { name = 'neighbour', edition = '2024' }");
    write("neighbour/src/lib.rs", "pub const ONE: u32 = 1;");
    write(
        "my project/Cargo.toml",
        "package = { name = 'mine', edition = '2024' }
         dependencies.neighbour.path = '../neighbour'
         bench = [{ name = 'b', harness = false }]",
    );
    write("my project/.gitignore", "/target");
    write("my project/benches/builtin.rs", "");
    set_cases([("steady", 100), ("hot", 100), ("old", 1)]);
    git(&["init"]);
    git(&["add", "."]);
    git(&["commit", "--message", "first"]);

    set_cases([("steady", 100), ("hot", 130), ("new", 1)]);
    let status = git(&["status", "--porcelain"]);
    let (exit, output) = check("HEAD");
    assert_eq!(exit, 1, "{output}");
    for expected in [
        "steady 100 ns 100 ns +0.0% same",
        "hot 100 ns 130 ns +30.0% slower",
        "new – – – added",
        "old – – – removed",
        "Leaving out builtin",
    ] {
        assert!(output.contains(expected), "{output}");
    }
    assert_eq!(git(&["status", "--porcelain"]), status);

    // Going back to an older revision must rebuild it.
    git(&["commit", "--all", "--message", "second"]);
    assert_eq!((check("HEAD").0, check("HEAD~").0), (0, 1));

    set_cases([("steady", 100), ("hot", 0), ("new", 1)]);
    let (exit, output) = check("HEAD");
    assert!(exit == 2 && output.contains("hot/new/sample.json"), "{output}");
    let (exit, output) = check("nowhere");
    assert!(exit == 2 && output.contains("\"nowhere\" is not a revision"), "{output}");
}
