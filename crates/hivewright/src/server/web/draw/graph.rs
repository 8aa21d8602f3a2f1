//! Graphs in columns, each node to the right of those that it comes after.

use serde::Serialize;

const NODE: (usize, usize) = (200, 76);
const GAP: (usize, usize) = (44, 14);

#[derive(Default, Serialize)]
pub(crate) struct Node {
    pub(crate) title: String,
    pub(crate) note: String,
    /// The word on its badge, which also gives its colour.
    pub(crate) state: String,
    pub(crate) link: Option<String>,
    pub(crate) is_current: bool,
}

#[derive(Serialize)]
pub(crate) struct Graph {
    size: (usize, usize),
    node_size: (usize, usize),
    nodes: Vec<((usize, usize), Node)>,
    edges: Vec<String>,
}

/// Each node's column. Where a cycle leaves no node ready, the first that remains goes next.
fn columns(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let mut before = vec![Vec::new(); count];
    edges.iter().for_each(|&(from, to)| before[to].push(from));
    let mut columns: Vec<Option<usize>> = vec![None; count];
    loop {
        let unplaced = || (0..count).filter(|&node| columns[node].is_none());
        let ready = unplaced().find(|&node| before[node].iter().all(|&from| columns[from].is_some()));
        let Some(node) = ready.or_else(|| unplaced().next()) else {
            return columns.into_iter().flatten().collect();
        };
        columns[node] =
            Some(before[node].iter().filter_map(|&from| columns[from]).max().map_or(0, |last| last + 1));
    }
}

impl Graph {
    /// Each edge leads from one key to another. Those with an unknown end are left out.
    pub(crate) fn new<K: PartialEq>(
        nodes: impl IntoIterator<Item = (K, Node)>,
        edges: impl IntoIterator<Item = (K, K)>,
    ) -> Self {
        let (keys, nodes): (Vec<K>, Vec<Node>) = nodes.into_iter().unzip();
        let position = |key: K| keys.iter().position(|known| *known == key);
        let edges =
            Vec::from_iter(edges.into_iter().filter_map(|(from, to)| position(from).zip(position(to))));
        let columns = columns(nodes.len(), &edges);
        let corner = |node: usize| {
            let row = columns[..node].iter().filter(|column| **column == columns[node]).count();
            (columns[node] * (NODE.0 + GAP.0), row * (NODE.1 + GAP.1))
        };
        let corners = Vec::from_iter((0..nodes.len()).map(corner));
        let curve = |&(from, to): &(usize, usize)| {
            let x1 = corners[from].0 + NODE.0;
            let y1 = corners[from].1 + NODE.1 / 2;
            let x2 = corners[to].0;
            let y2 = corners[to].1 + NODE.1 / 2;
            let middle = x1.midpoint(x2);
            format!("M{x1} {y1}C{middle} {y1} {middle} {y2} {x2} {y2}m-6 -4l6 4l-6 4")
        };
        Self {
            size: corners
                .iter()
                .fold((0, 0), |size, (x, y)| (size.0.max(x + NODE.0), size.1.max(y + NODE.1))),
            node_size: NODE,
            edges: edges.iter().map(curve).collect(),
            nodes: corners.iter().copied().zip(nodes).collect(),
        }
    }
}
