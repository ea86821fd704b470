use proptest::prelude::*;

use super::*;

fn ring() -> (Pages, Writer<Pages>, Reader<Pages>) {
    let pages = Pages::private().unwrap();
    // SAFETY: there is one of each.
    unsafe { (pages.clone(), Writer::new(pages.clone()), Reader::new(pages)) }
}

proptest! {
    #![proptest_config(crate::proto::tests::seeded(32))]

    #[test]
    fn the_stream_survives_any_mix_of_writes_reads_and_sweeps(
        steps in prop::collection::vec((length(), length(), any::<bool>()), 1..40),
    ) {
        let (_, mut writer, mut reader) = ring();
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        let pattern = (0..=250).collect::<Vec<u8>>().repeat(4200);
        for (write, read, sweep) in steps {
            let written = writer.write(&pattern[..write]).unwrap();
            sent.extend_from_slice(&pattern[..written]);
            prop_assert!(written == write || sent.len() - received.len() > Pages::PIECE);
            let goal = sent.len().min(received.len() + read);
            while received.len() < goal {
                let before = received.len();
                reader.read(&mut received, goal - before).unwrap();
                prop_assert!(received.len() > before);
            }
            if sweep {
                writer.sweep();
            }
        }
        while !reader.is_empty() {
            reader.read(&mut received, usize::MAX).unwrap();
        }
        prop_assert!(sent == received);
    }
}

fn length() -> impl Strategy<Value = usize> {
    prop_oneof![
        0..100usize,
        0..20_000usize,
        0..1usize << 20,
        (0..=20).prop_map(|bits| 1usize << bits)
    ]
}

#[test]
fn laps_follow_the_traffic() {
    let (_, mut writer, mut reader) = ring();
    let mut pass = |writer: &mut Writer<Pages>, len| {
        assert_eq!(writer.write(&vec![0; len]).unwrap(), len);
        let mut received = Vec::new();
        while received.len() < len {
            let left = len - received.len();
            reader.read(&mut received, left).unwrap();
        }
    };
    (0..1000).for_each(|_| pass(&mut writer, 100));
    assert_eq!(writer.lap, Pages::QUIET);

    // An unread byte stands for a reader that is behind.
    writer.write(&[0]).unwrap();
    (0..1000).for_each(|_| pass(&mut writer, 30_000));
    writer.sweep();
    assert_eq!(writer.lap, Pages::CAPACITY);
}

#[test]
fn a_trickle_keeps_no_more_pages_than_silence() {
    let (_, mut writer, mut reader) = ring();
    for len in [200_000, 10, 10] {
        writer.write(&vec![0; len]).unwrap();
        while !reader.is_empty() {
            reader.read(&mut Vec::new(), usize::MAX).unwrap();
        }
        writer.sweep();
    }
    assert!(!writer.is_warm());
}

#[test]
fn a_position_that_cannot_be_is_an_error() {
    for garbage in [Pages::CAPACITY as u64 + 1, u64::MAX] {
        let (pages, mut writer, mut reader) = ring();
        pages.store(Word::Tail, garbage, Relaxed);
        pages.store(Word::Head, garbage, Relaxed);
        assert!(reader.read(&mut Vec::new(), 10).is_err());
        assert!(writer.write(&vec![0; Pages::CAPACITY + 1]).is_err());
    }
}
