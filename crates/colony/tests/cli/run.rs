//! `colony run`.

use std::io::Cursor;

use tightloop_grid::{Size, World};

use crate::Desk;

fn png_pixels(bytes: Vec<u8>) -> ((u32, u32), usize) {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    let colours = std::collections::BTreeSet::from_iter(pixels.chunks(3)).len();
    (reader.info().size(), colours)
}

#[test]
fn the_hash_and_the_table_are_the_librarys() {
    let mut world = World::builder().size(Size::default()).founders(50).seed(1).build().unwrap();
    let history = Vec::from_iter((0..100).map(|_| world.tick()));
    let desk = Desk::new();
    for threads in [1, 3] {
        let run = "run --size 400x200 --colonies 50 --seed 1 --ticks 100 --stats s.csv --threads";
        assert_eq!(desk.ok(&format!("{run} {threads}")), format!("hash {:016x}", world.hash()));
    }
    let table = String::from_utf8(desk.read("s.csv")).unwrap();
    assert!(table.starts_with("tick,occupied,colonies,changed,"));
    assert_eq!(table.lines().count(), 101);
    for (row, it) in table.lines().skip(1).zip(history) {
        assert!(
            row.starts_with(&format!(
                "{},{},{},{},",
                it.tick, it.occupied, it.colonies, it.changed
            ))
        );
    }
}

#[test]
fn a_resumed_run_equals_an_unbroken_one() {
    let desk = Desk::new();
    desk.ok("run --size 90x70 --seed 4 --ticks 60 --save w");
    desk.ok("run --resume w --ticks 30 --save w");
    let resumed = desk.ok("run --size 90x70 --seed 4 --resume w --ticks 10");
    assert_eq!(resumed, desk.ok("run --size 90x70 --seed 4 --ticks 100"));

    desk.refuses("run --resume w --seed 5", "its `seed` is 4, not 5");
    desk.refuses("run --resume w --size 9x9", "its `size` is 90x70");
    desk.write("cut", &desk.read("w")[..1000]);
    desk.refuses("run --resume cut", "cannot resume from cut: the snapshot is truncated");
    desk.refuses("run --resume absent", "cannot resume from absent");
}

#[test]
fn pictures_open_and_show_something() {
    let desk = Desk::new();
    desk.ok("run --size 80x50 --ticks 40 --scale 2 --png w.png --gif w.gif --plot p.png");
    assert!(matches!(png_pixels(desk.read("w.png")), ((160, 100), 10..)));
    assert!(matches!(png_pixels(desk.read("p.png")), ((1200, 680), 100..)));

    let film = gif::Decoder::new(Cursor::new(desk.read("w.gif"))).unwrap();
    let frames = Vec::from_iter(film.into_iter().map(Result::unwrap));
    let lit = |nth: usize| frames[nth].buffer.iter().filter(|&&index| index != 0).count();
    assert_eq!((frames.len(), frames[0].width), (42, 160));
    assert!(lit(0) < lit(10) && lit(10) < lit(40));
}

#[test]
fn the_smallest_runs_can_be_drawn() {
    let desk = Desk::new();
    for run in
        ["--size 1x1 --ticks 0 --colonies 0", "--size 1x1 --ticks 1", "--size 8192x1 --ticks 3"]
    {
        desk.ok(&format!("run {run} --png w.png --gif w.gif --plot p.svg"));
        assert!(String::from_utf8(desk.read("p.svg")).unwrap().contains("Populations of"));
    }
}

#[test]
fn a_name_stays_text_in_a_chart() {
    let desk = Desk::new();
    let mut world = World::builder().size(Size::new(20, 20).unwrap()).build().unwrap();
    let founder = tightloop_grid::Founder::at(5, 5).radius(3).name("<b>&".parse().unwrap());
    world.spawn(founder).unwrap();
    world.save(desk.path("w")).unwrap();
    desk.ok("run --resume w --ticks 2 --plot p.svg");
    assert!(String::from_utf8(desk.read("p.svg")).unwrap().contains("&lt;b&gt;&amp;"));
}

#[test]
fn mistakes_are_refused_before_anything_is_run_or_overwritten() {
    let desk = Desk::new();
    desk.ok("run --size 9x9 --ticks 1 --save w");
    desk.write("old", "precious");
    for (flags, cause) in [
        ("--size 0x5", "from 1 to 8192"),
        ("--size 8193x5", "from 1 to 8192"),
        ("--size 3x3 --colonies 10", "do not fit"),
        ("--threads 0", "`threads` is 0"),
        ("--png w.png --scale 64", "at most 16384 pixels"),
        ("--save nowhere/w", "cannot write nowhere/w"),
        ("--gif .", "it is a directory"),
        ("--png ./old", "name the same file"),
        ("--resume w --plot w", "`plot` and `resume` name the same file"),
    ] {
        desk.refuses(&format!("run --ticks 1000000000 --stats old {flags}"), cause);
        assert_eq!(desk.read("old"), b"precious");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_reported_and_the_snapshot_is_still_saved() {
    let desk = Desk::new();
    desk.refuses(
        "run --size 9x9 --ticks 2000 --stats /dev/full --save w",
        "cannot write /dev/full",
    );
    assert!(World::load(desk.path("w")).unwrap().ticks() > 0);
}

#[cfg(unix)]
#[test]
fn ctrl_c_still_saves() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process};

    let desk = Desk::new();
    let mut command =
        desk.command("run --size 50x50 --ticks 1000000000 --save w --stats /dev/stdout");
    let mut running = crate::Running(command.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(running.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.next().expect("the table shows that the run has begun");
    kill_process(Pid::from_child(&running.0), Signal::INT).unwrap();

    let last = lines.last().unwrap();
    assert_eq!(running.0.wait().unwrap().code(), Some(130));
    let ticks = World::load(desk.path("w")).unwrap().ticks();
    assert_eq!(last, desk.ok("run --resume w --ticks 0"));
    assert_eq!(last, desk.ok(&format!("run --size 50x50 --ticks {ticks}")));
}
