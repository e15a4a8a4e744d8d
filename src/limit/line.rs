//! Waiters in order of arrival within each rank. Every operation takes constant time.

use super::class::RANKS;
use slab::Slab;

/// A line that has run empty gives its memory back, if it has room for more than this.
const KEPT_ROOM: usize = 1024;

#[derive(Debug)]
struct Node<T> {
    value: T,
    place: Option<Place>,
}

#[derive(Clone, Copy, Debug)]
struct Place {
    rank: usize,
    older: Option<usize>,
    newer: Option<usize>,
    /// Where the key is in [`Lane::keys`].
    index: usize,
}

#[derive(Debug, Default)]
pub(super) struct Lane {
    pub(super) oldest: Option<usize>,
    pub(super) newest: Option<usize>,
    /// In no order, for drawing one at random.
    pub(super) keys: Vec<usize>,
}

/// A value outlives its place in the line, so that its owner can come back for the outcome.
#[derive(Debug)]
pub(super) struct Line<T> {
    nodes: Slab<Node<T>>,
    lanes: [Lane; RANKS],
}

impl<T> Line<T> {
    pub(super) fn new() -> Self {
        Self { nodes: Slab::new(), lanes: Default::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.lanes.iter().map(|lane| lane.keys.len()).sum()
    }

    pub(super) fn lane(&self, rank: usize) -> &Lane {
        &self.lanes[rank]
    }

    /// The ranks that have waiters, best first.
    pub(super) fn ranks(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..RANKS).filter(|&rank| self.lane(rank).oldest.is_some())
    }

    pub(super) fn get(&self, key: usize) -> &T {
        &self.nodes[key].value
    }

    pub(super) fn get_mut(&mut self, key: usize) -> &mut T {
        &mut self.nodes[key].value
    }

    pub(super) fn push(&mut self, rank: usize, value: T) -> usize {
        let lane = &mut self.lanes[rank];
        let place = Place { rank, older: lane.newest, newer: None, index: lane.keys.len() };
        let key = self.nodes.insert(Node { value, place: Some(place) });
        lane.keys.push(key);
        lane.newest = Some(key);
        lane.oldest.get_or_insert(key);
        if let Some(older) = place_of(&mut self.nodes, place.older) {
            older.newer = Some(key);
        }
        key
    }

    /// Takes a value out of the line but keeps it. Gives its rank, if it was still in line.
    pub(super) fn unlink(&mut self, key: usize) -> Option<usize> {
        let place = self.nodes[key].place.take()?;
        let lane = &mut self.lanes[place.rank];
        match place_of(&mut self.nodes, place.older) {
            Some(older) => older.newer = place.newer,
            None => lane.oldest = place.newer,
        }
        match place_of(&mut self.nodes, place.newer) {
            Some(newer) => newer.older = place.older,
            None => lane.newest = place.older,
        }
        lane.keys.swap_remove(place.index);
        if let Some(moved) = place_of(&mut self.nodes, lane.keys.get(place.index).copied()) {
            moved.index = place.index;
        }
        Some(place.rank)
    }

    pub(super) fn remove(&mut self, key: usize) -> T {
        self.unlink(key);
        let value = self.nodes.remove(key).value;
        if self.nodes.is_empty() && self.nodes.capacity() > KEPT_ROOM {
            *self = Self::new();
        }
        value
    }
}

fn place_of<T>(nodes: &mut Slab<Node<T>>, key: Option<usize>) -> Option<&mut Place> {
    nodes[key?].place.as_mut()
}
