//! The pass over the cells: death, nutrient, scent, toxin, growth and combat.
//!
//! Every cell computes its next state from the previous tick's planes alone, with random numbers
//! keyed on its position. So chunks can be run in any order, on any thread.

mod coefficients;
mod contest;
mod fields;
mod tally;

use std::iter::{from_fn, once};
use std::sync::Mutex;

use fearless_simd::{Simd, dispatch};

use self::coefficients::{Tables, Vitals};
pub(crate) use self::tally::Tally;
use crate::colony::{Colony, Slot};
use crate::phase::{Observer, Phase};
use crate::planes::{CHUNK, Chunk, Layout, Planes, prefetch};
use crate::random::{Dice, Purpose};
use crate::rules::Rules;
use crate::simd::{InstructionSet, Shortlist};

/// The fewest chunks that repay waking a thread.
const CHUNKS_PER_WORKER: usize = 4;

/// A thread takes this fraction of the chunks that are left at a time.
const SHARES: usize = 6;

/// Work that needs no cells, and so can be done while other threads start on them.
type Chore<'a> = &'a mut (dyn FnMut() + Send);

/// What every chunk of one tick reads.
#[derive(Clone, Copy)]
struct Pass<'a> {
    layout: &'a Layout,
    before: &'a Planes,
    tables: &'a Tables,
    rules: &'a Rules,
    dice: Dice,
    instructions: InstructionSet,
    observer: Observer<'a>,
}

/// The chunk of the next planes that is being written.
struct Target<'a> {
    /// The index of its first cell.
    start: usize,
    owner: &'a mut Chunk<u16>,
    source: &'a mut Chunk<u16>,
    age: &'a mut Chunk<u8>,
    nutrient: &'a mut Chunk<u8>,
    toxin: &'a mut Chunk<u8>,
    scent: &'a mut Chunk<u8>,
}

/// Consecutive chunks of the next planes.
struct Band<'a> {
    start: usize,
    owner: &'a mut [Chunk<u16>],
    source: &'a mut [Chunk<u16>],
    age: &'a mut [Chunk<u8>],
    nutrient: &'a mut [Chunk<u8>],
    toxin: &'a mut [Chunk<u8>],
    scent: &'a mut [Chunk<u8>],
}

impl<'a> Band<'a> {
    fn whole(planes: &'a mut Planes, layout: &Layout) -> Self {
        Self {
            start: layout.origin,
            owner: planes.owner.chunks_mut(layout),
            source: planes.source.chunks_mut(layout),
            age: planes.age.chunks_mut(layout),
            nutrient: planes.nutrient.chunks_mut(layout),
            toxin: planes.toxin.chunks_mut(layout),
            scent: planes.scent.chunks_mut(layout),
        }
    }

    fn len(&self) -> usize {
        self.owner.len()
    }

    /// Removes and returns the first `chunks` chunks, of which there must be that many.
    fn take_front(&mut self, chunks: usize) -> Self {
        fn front<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
            rest.split_off_mut(..len).expect("the band is long enough")
        }
        let start = self.start;
        self.start += chunks * CHUNK;
        Self {
            start,
            owner: front(&mut self.owner, chunks),
            source: front(&mut self.source, chunks),
            age: front(&mut self.age, chunks),
            nutrient: front(&mut self.nutrient, chunks),
            toxin: front(&mut self.toxin, chunks),
            scent: front(&mut self.scent, chunks),
        }
    }

    /// Removes and returns the last `chunks` chunks.
    fn take_back(&mut self, chunks: usize) -> Self {
        let front = self.take_front(self.len() - chunks);
        std::mem::replace(self, front)
    }

    fn chunk(&mut self, index: usize) -> Target<'_> {
        Target {
            start: self.start + index * CHUNK,
            owner: &mut self.owner[index],
            source: &mut self.source[index],
            age: &mut self.age[index],
            nutrient: &mut self.nutrient[index],
            toxin: &mut self.toxin[index],
            scent: &mut self.scent[index],
        }
    }
}

/// What the phases of one chunk hand to each other.
#[derive(Debug)]
#[repr(C, align(64))]
struct Scratch {
    packed: Chunk<Vitals>,
    vitals: [Chunk<u16>; 4],
    /// All ones where a cardinal neighbour has another owner.
    border: Chunk<u16>,
    /// A random byte for rounding.
    dither: Chunk<u16>,
    /// The nutrient that a cell returns by dying.
    remains: Chunk<u16>,
    challenger: Chunk<u16>,
    situation: Chunk<u16>,
    deaths: Shortlist,
    claims: Shortlist,
    fights: Shortlist,
    winners: Shortlist,
    /// The claims that may yet succeed, with their chances, and how many there are.
    hopefuls: Chunk<(u16, f32)>,
    hopeful: usize,
}

/// One thread's share of the memory.
#[derive(Debug)]
struct Worker {
    scratch: Scratch,
    tallies: Vec<Tally>,
}

impl Worker {
    fn new(slots: usize) -> Self {
        let scratch = Scratch {
            packed: [Vitals::default(); CHUNK],
            vitals: [[0; CHUNK]; 4],
            border: [0; CHUNK],
            dither: [0; CHUNK],
            remains: [0; CHUNK],
            challenger: [0; CHUNK],
            situation: [0; CHUNK],
            deaths: Shortlist::EMPTY,
            claims: Shortlist::EMPTY,
            fights: Shortlist::EMPTY,
            winners: Shortlist::EMPTY,
            hopefuls: [(0, 0.0); CHUNK],
            hopeful: 0,
        };
        Self { scratch, tallies: Vec::with_capacity(slots) }
    }
}

impl Pass<'_> {
    /// Shares `band` out among `workers`, the first of which does `chore` before its cells.
    fn share<'b>(&self, mut band: Band<'b>, workers: &mut [Worker], chore: Chore<'_>) {
        match workers {
            [alone] => {
                chore();
                self.work(alone, once(band));
            }
            // A pair works inwards from both ends until it meets. That balances the load, and each
            // thread still finds the same cells in its cache as on the last tick.
            [first, second] => {
                let rest = Mutex::new(band);
                // Shares shrink as the two close in, so a slow core holds the other up but briefly.
                let next = |take: fn(&mut Band<'b>, usize) -> Band<'b>| {
                    let mut rest = rest.lock().expect("splitting a band does not panic");
                    let chunks = rest.len().div_ceil(SHARES);
                    (chunks > 0).then(|| take(&mut rest, chunks))
                };
                rayon::join(
                    || {
                        chore();
                        self.work(first, from_fn(|| next(Band::take_front)));
                    },
                    || self.work(second, from_fn(|| next(Band::take_back))),
                );
            }
            _ => {
                let total = workers.len();
                let (upper, lower) = workers.split_at_mut((total / 2).next_multiple_of(2));
                let top = band.take_front(band.len() * upper.len() / total);
                rayon::join(
                    || self.share(top, upper, chore),
                    || self.share(band, lower, &mut || ()),
                );
            }
        }
    }

    fn work<'b>(&self, worker: &mut Worker, bands: impl Iterator<Item = Band<'b>>) {
        self.tables.prefetch();
        worker.tallies.clear();
        worker.tallies.resize(self.tables.fighters.len(), Tally::default());
        for band in bands {
            self.run(band, worker);
        }
    }

    fn run(&self, mut band: Band<'_>, worker: &mut Worker) {
        dispatch!(self.instructions.level, simd => {
            for index in 0..band.len() {
                self.chunk(simd, &mut band.chunk(index), worker);
            }
        });
    }

    #[inline(always)]
    fn chunk<S: Simd>(&self, simd: S, to: &mut Target<'_>, worker: &mut Worker) {
        let Worker { scratch, tallies } = worker;
        let mut keys = self.dice.stream(Purpose::Cells, to.start as u64);

        self.observer.enter(Phase::Coefficients);
        self.look_up(simd, to.start, scratch);
        self.observer.enter(Phase::Death);
        self.death(simd, keys.bits() as u32, to, scratch);
        self.observer.enter(Phase::Nutrient);
        self.nutrient(simd, to, scratch);
        self.observer.enter(Phase::Scent);
        self.scent(simd, to, scratch);
        self.observer.enter(Phase::Toxin);
        self.toxin(simd, to, scratch);
        self.observer.enter(Phase::Growth);
        self.challenge(simd, keys.bits() as u32, to, scratch);
        let key = keys.bits();
        self.weigh_claims(key, to.start, scratch);
        self.growth(key, to.start, scratch);
        self.observer.enter(Phase::Combat);
        self.combat(keys.bits(), to.start, scratch, tallies);
        self.settle(to, scratch, tallies);
    }

    /// Starts to fetch what the chunk after `start` will read of `plane`, `rows` to its south. The
    /// processor does not foresee so many short runs. Each phase asks for a plane or two, since a
    /// single burst would stall.
    #[inline(always)]
    fn anticipate<T>(&self, plane: &[T], start: usize, rows: usize) {
        prefetch(plane, start + CHUNK + rows * self.layout.stride, CHUNK);
    }
}

/// The memory that the pass over the cells reuses from tick to tick.
#[derive(Debug)]
pub(crate) struct Engine {
    tables: Tables,
    workers: Vec<Worker>,
    slots: usize,
}

/// The inputs of [`Engine::run`].
pub(crate) struct Inputs<'a> {
    pub layout: &'a Layout,
    pub before: &'a Planes,
    pub rules: &'a Rules,
    pub dice: Dice,
    pub instructions: InstructionSet,
    pub observer: Observer<'a>,
}

impl Engine {
    /// An engine for at most `capacity` colonies.
    pub fn new(capacity: usize) -> Self {
        let slots = Slot::FIRST + capacity;
        let (tables, workers) = (Tables::new(slots), vec![Worker::new(slots)]);
        Self { tables, workers, slots }
    }

    /// Takes all that the next [`run`](Self::run) needs to know of the colonies.
    pub fn prepare(&mut self, colonies: &[Option<Colony>], rules: &Rules) {
        self.tables.refresh(colonies, rules);
    }

    /// Computes the planes `after` one tick, calls `chore` once, and returns each slot's tally.
    pub fn run(&mut self, inputs: Inputs<'_>, after: &mut Planes, chore: Chore<'_>) -> &[Tally] {
        let Inputs { layout, before, rules, dice, instructions, observer } = inputs;
        let threads = self.threads(layout);
        while self.workers.len() < threads {
            self.workers.push(Worker::new(self.slots));
        }

        let tables = &self.tables;
        let workers = &mut self.workers[..threads];
        Pass { layout, before, tables, rules, dice, instructions, observer }.share(
            Band::whole(after, layout),
            workers,
            chore,
        );

        let (first, others) = workers.split_first_mut().expect("there is a worker");
        for other in others {
            first.tallies.iter_mut().zip(&other.tallies).for_each(|(sum, part)| sum.merge(part));
        }
        &first.tallies
    }

    /// How many of the pool's threads to use: no more than have enough to do, nor than fit into
    /// four bytes a cell.
    pub fn threads(&self, layout: &Layout) -> usize {
        let worker_bytes = size_of::<Worker>() + self.slots * size_of::<Tally>();
        let affordable = (4 * layout.size.cells() as usize / worker_bytes).max(2);
        match (layout.chunks / CHUNKS_PER_WORKER).min(affordable) {
            0 | 1 => 1,
            useful => useful.min(rayon::current_num_threads()),
        }
    }
}
