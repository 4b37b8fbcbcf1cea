//! Checks the numbering of a plan's cards, works out their dependencies, and puts them in the order in which they run.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Card, TouchKind};
use crate::{FileFault, FileFaults};

/// Fills in each card's `needs`, and returns the cards in running order. If their dependencies form a cycle, adds
/// faults and returns them in number order.
pub(super) fn sort_into_running_order(mut cards: Vec<Card>, faults: &mut FileFaults) -> Vec<Card> {
    cards.sort_by_key(|card| card.number);
    check_numbering(&cards, faults);
    let graph = dependencies(&cards, faults);

    let mut needs: Vec<Vec<u32>> = graph
        .node_indices()
        .map(|node| graph.neighbors_directed(node, Incoming).map(|needed| graph[needed]).collect())
        .collect();
    for (card, needs) in cards.iter_mut().zip(&mut needs) {
        needs.sort_unstable();
        card.needs = std::mem::take(needs);
    }

    let order = lowest_first(&graph);
    if order.len() < cards.len() {
        report_cycles(&graph, &cards, faults);
        return cards;
    }
    order.into_iter().map(|node| std::mem::take(&mut cards[node.index()])).collect()
}

/// Adds a fault for each gap and each repeat in the numbers of `cards`, which are sorted by number.
fn check_numbering(cards: &[Card], faults: &mut FileFaults) {
    let mut last = 0;
    for card in cards {
        let problem = match card.number - last {
            1 => None,
            0 => Some(format!("another card has the number {last:02} too")),
            _ => Some(format!("there is no card {:02} before this one", last + 1)),
        };
        if let Some(problem) = problem {
            faults
                .push(FileFault::in_file(&card.file, format!("{problem}; number the cards 01, 02, 03… without gaps")));
        }
        last = card.number;
    }
}

/// Returns the cards' dependency graph. Node `i` is `cards[i]`, weighted with its number, and an edge leads from a card
/// to one that needs it.
fn dependencies(cards: &[Card], faults: &mut FileFaults) -> DiGraph<u32, ()> {
    let mut graph = DiGraph::new();
    let nodes: Vec<NodeIndex> = cards.iter().map(|card| graph.add_node(card.number)).collect();
    let by_number: HashMap<u32, NodeIndex> = cards.iter().map(|card| card.number).zip(nodes.iter().copied()).collect();
    // For each path: the last card that changed it, and the cards that have read it after that one.
    let mut users: HashMap<&str, (Option<NodeIndex>, Vec<NodeIndex>)> = HashMap::new();

    for (card, node) in cards.iter().zip(nodes) {
        let mut needed = Vec::new();
        for (number, spot) in &card.after {
            match by_number.get(number) {
                _ if *number == card.number => {
                    faults.push(spot.fault("a card cannot come after itself; remove its own number"))
                }
                Some(other) => needed.push(*other),
                None => faults.push(spot.fault(format!("`after` names card {number}, and there is no such card"))),
            }
        }
        for mention in &card.mentions {
            let (writer, readers) = users.entry(&mention.path).or_default();
            needed.extend(*writer);
            if mention.touch == TouchKind::Uses {
                readers.push(node);
            } else {
                needed.append(readers);
                *writer = Some(node);
            }
        }
        // A card may name one file twice, for two of its symbols.
        for other in needed.into_iter().filter(|other| *other != node) {
            graph.update_edge(other, node, ());
        }
    }
    graph
}

/// Returns a topological order that takes the lowest number first. It leaves out the cards that a cycle holds up.
fn lowest_first(graph: &DiGraph<u32, ()>) -> Vec<NodeIndex> {
    let mut unmet: Vec<usize> =
        graph.node_indices().map(|node| graph.neighbors_directed(node, Incoming).count()).collect();
    let mut ready: BinaryHeap<_> = graph.externals(Incoming).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node);
        for next in graph.neighbors_directed(node, Outgoing) {
            unmet[next.index()] -= 1;
            if unmet[next.index()] == 0 {
                ready.push(Reverse(next));
            }
        }
    }
    order
}

/// Adds a fault for each `after` that closes a cycle.
fn report_cycles(graph: &DiGraph<u32, ()>, cards: &[Card], faults: &mut FileFaults) {
    for mut cycle in petgraph::algo::kosaraju_scc(graph).into_iter().filter(|group| group.len() > 1) {
        cycle.sort();
        let numbers: Vec<u32> = cycle.iter().map(|node| graph[*node]).collect();
        let names = sys::text::list_first_few(numbers.iter().map(u32::to_string));
        // A shared path only makes a card need an earlier one, so each cycle has an `after` that names a later card.
        for card in cycle.iter().map(|node| &cards[node.index()]) {
            for (number, spot) in
                card.after.iter().filter(|(number, _)| *number > card.number && numbers.contains(number))
            {
                faults.push(spot.fault(format!(
                    "`after: {number}` closes a cycle among cards {names} (cards that share a path run in number \
                     order); remove it, or renumber the cards"
                )));
            }
        }
    }
}
