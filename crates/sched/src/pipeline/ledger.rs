//! Who has written and read how much. This knows nothing of the items, so that the checks before the
//! start and the running pipeline count in the same way.

use crate::Rate;

/// One node's input. Positions count a stream's items from its start.
#[derive(Clone, Debug)]
pub(super) struct Port {
    pub(super) from: usize,
    pub(super) consumes: usize,
    pub(super) read: u64,
}

/// One node's inputs and its output stream.
#[derive(Clone, Debug)]
pub(super) struct Account {
    pub(super) name: String,
    pub(super) firing_rate: Rate,
    pub(super) inputs: Vec<Port>,
    /// Zero for a sink.
    pub(super) produces: usize,
    /// It starts at the length of a delay.
    pub(super) written: u64,
    /// The most items that may be unread.
    pub(super) capacity: usize,
    /// The nodes, and which of their ports, that read the output and are not done.
    pub(super) readers: Vec<(usize, usize)>,
    /// It will never fire again.
    pub(super) done: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Ledger(pub(super) Vec<Account>);

/// Most frames are single items, and a division would be a fair share of such a firing.
#[inline]
fn frames(items: usize, frame: usize) -> usize {
    if frame > 1 { items / frame } else { items }
}

impl Ledger {
    #[inline]
    pub(super) fn available(&self, port: &Port) -> usize {
        (self.0[port.from].written - port.read) as usize
    }

    /// The items of `node`'s output that its slowest reader has yet to read.
    #[inline]
    pub(super) fn unread(&self, node: usize) -> usize {
        let account = &self.0[node];
        let positions = account.readers.iter().map(|&(node, port)| self.0[node].inputs[port].read);
        (account.written - positions.min().unwrap_or(account.written)) as usize
    }

    /// The firings for which `node` has input.
    #[inline]
    pub(super) fn supplied(&self, node: usize) -> usize {
        let each =
            self.0[node].inputs.iter().map(|port| frames(self.available(port), port.consumes));
        each.min().unwrap_or(usize::MAX)
    }

    /// The firings for which `node`, with `unread` items out, has room.
    #[inline]
    pub(super) fn room(&self, node: usize, unread: usize) -> usize {
        match &self.0[node] {
            Account { produces: 0, .. } => usize::MAX,
            account => frames(account.capacity - unread, account.produces),
        }
    }

    #[inline]
    pub(super) fn record(&mut self, node: usize, firings: usize) {
        let account = &mut self.0[node];
        account.written += (firings * account.produces) as u64;
        for port in &mut account.inputs {
            port.read += (firings * port.consumes) as u64;
        }
    }

    /// The inputs of `node` that lack the items for one firing.
    pub(super) fn starved(&self, node: usize) -> impl Iterator<Item = &Port> {
        self.0[node].inputs.iter().filter(|port| self.available(port) < port.consumes)
    }

    /// Marks `node` as done, so that it holds nobody back.
    pub(super) fn retire(&mut self, node: usize) {
        self.0[node].done = true;
        for port in 0..self.0[node].inputs.len() {
            let from = self.0[node].inputs[port].from;
            self.0[from].readers.retain(|&(reader, _)| reader != node);
        }
    }
}
