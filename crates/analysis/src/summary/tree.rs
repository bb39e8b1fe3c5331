//! Ranges as they nest, each with the GPU work that was launched in it.

use std::cmp::Reverse;

use super::launches::Credit;
use super::slots::Slots;
use super::tally::MOST_ROWS;
use super::{NamedRow, TreeRow};

/// How many of the ranges around one are looked at for a repeat of its name, to bound the cost.
pub const MOST_COMPARED: usize = 256;

/// The ranges of one name within one [`Node`].
#[derive(Clone, Copy, Default)]
pub struct Node {
    /// Comes before it in [`Tree::nodes`].
    parent: Option<usize>,
    /// The row of its name.
    name: usize,
    pub count: u64,
    pub total_ns: Option<u64>,
    pub credit: Credit,
}

impl Node {
    #[inline]
    pub fn add_ranges(&mut self, count: u64, length: Option<u64>) {
        self.count += count;
        if let Some(length) = length {
            self.total_ns = Some(self.total_ns.unwrap_or(0).saturating_add(length));
        }
    }
}

/// The tree of one process, or of several.
#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    /// In step with `nodes`: the parent's place plus one, and the name.
    places: Slots<[u32; 2], ()>,
    /// For the row of each name, what was launched in any range of that name.
    pub by_name: Vec<Credit>,
    /// What was launched in no range.
    pub outside: Credit,
    /// Whether nodes beyond [`MOST_ROWS`] were left out.
    pub is_cut: bool,
}

impl Tree {
    pub fn of_no_ranges(outside: Credit) -> Self {
        Self {
            outside,
            ..Self::default()
        }
    }

    /// The place of a node, which is made if need be. `None` if there is no room for it.
    #[inline(always)]
    pub fn place(&mut self, parent: Option<usize>, name: usize) -> Option<usize> {
        let key = [parent.map_or(0, |parent| parent as u32 + 1), name as u32];
        let known = self.places.find(key);
        known.or_else(|| self.grow(key, parent, name))
    }

    #[cold]
    fn grow(&mut self, key: [u32; 2], parent: Option<usize>, name: usize) -> Option<usize> {
        let place = self.nodes.len();
        // The last row is for the sum of all further names, if only at the top.
        if place >= MOST_ROWS && (parent, name) != (None, MOST_ROWS) {
            self.is_cut = true;
            return None;
        }
        self.places.insert(key, || ());
        self.nodes.push(Node {
            parent,
            name,
            ..Node::default()
        });
        Some(place)
    }

    /// Gives each name the credit of its nodes, leaving out those inside a node of the same name.
    pub fn credit_names(&mut self) {
        for node in &self.nodes {
            let outer = std::iter::successors(node.parent, |&place| self.nodes[place].parent);
            if !(outer.take(MOST_COMPARED)).any(|place| self.nodes[place].name == node.name) {
                self.by_name[node.name].add(node.credit);
            }
        }
    }

    /// Adds another tree. `names` gives the row that each of its names has here.
    pub fn merge(&mut self, other: &Self, names: &[usize]) {
        let mut places: Vec<Option<usize>> = Vec::new();
        for node in &other.nodes {
            let place = match node.parent.map(|parent| places[parent]) {
                Some(None) => None,
                parent => self.place(parent.flatten(), names[node.name]),
            };
            if let Some(place) = place {
                self.nodes[place].add_ranges(node.count, node.total_ns);
                self.nodes[place].credit.add(node.credit);
            }
            places.push(place);
        }
        for (&name, &credit) in names.iter().zip(&other.by_name) {
            let rows = self.by_name.len().max(name + 1);
            self.by_name.resize(rows, Credit::default());
            self.by_name[name].add(credit);
        }
        self.outside.add(other.outside);
        self.is_cut |= other.is_cut;
    }

    /// Each node, and then those inside it. Shares are of `whole_ns`.
    pub fn rows(&self, names: &[NamedRow], whole_ns: u64) -> Vec<TreeRow> {
        let mut order: Vec<_> = (0..self.nodes.len()).collect();
        // The least first, since they are taken from the end.
        order.sort_by_key(|&place| {
            let node = &self.nodes[place];
            let weight = (node.credit.gpu_ns, node.credit.operations, node.total_ns);
            (weight, Reverse(place))
        });
        let (mut children, mut waiting) = (vec![Vec::new(); order.len()], Vec::new());
        for place in order {
            match self.nodes[place].parent {
                Some(parent) => children[parent].push(place),
                None => waiting.push((place, None, 0)),
            }
        }
        let mut rows = Vec::new();
        while let Some((place, parent, depth)) = waiting.pop() {
            let (node, inside) = (&self.nodes[place], children[place].iter());
            waiting.extend((inside.clone()).map(|&child| (child, Some(rows.len()), depth + 1)));
            let own = inside.fold(node.credit, |own, &child| {
                own.less(self.nodes[child].credit)
            });
            let (name, launched) = (&names[node.name], node.credit.launched());
            let gpu_ns = launched.gpu_ns.filter(|_| whole_ns > 0);
            rows.push(TreeRow {
                name: name.name.clone(),
                domain: name.domain.clone(),
                label: name.label.clone(),
                depth,
                parent,
                count: node.count,
                total_ns: node.total_ns,
                launched,
                own_gpu_ns: own.launched().gpu_ns,
                gpu_share: gpu_ns.map(|gpu_ns| gpu_ns as f64 / whole_ns as f64),
            });
        }
        rows
    }
}
