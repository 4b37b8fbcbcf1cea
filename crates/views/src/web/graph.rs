//! Drawing a run's recipe as an SVG graph: the main path from top to bottom, and beside each of its rows those that its
//! bounce leads to.

use maud::{Markup, html};
use sys::text::{duration, shorten};
use view_models::{RowProgress, RowVisitState, RunDetails};

use crate::{Tone, wording};

/// The width of a node.
const WIDTH: i32 = 160;
/// The height of a node.
const HEIGHT: i32 = 38;
/// The vertical distance from one node's top to that of the next.
const LEVEL: i32 = HEIGHT + 16;
/// The horizontal distance from the main path's nodes to those beside them.
const COLUMN: i32 = WIDTH + 44;
/// The room at each side for the edges that curve around nodes.
const MARGIN: i32 = 34;

/// A box in the drawing of a recipe: one row, and the position of the box's top left corner.
struct GraphNode<'a> {
    row: &'a RowProgress,
    x: i32,
    y: i32,
}

/// Returns the drawing of the run's recipe, with the edges that the run has taken highlighted.
pub(super) fn of(run: &RunDetails) -> Markup {
    let mut nodes: Vec<GraphNode<'_>> = Vec::new();
    for row in &run.route {
        let y = nodes.last().map_or(2, |last| if last.row.is_main && !row.is_main { last.y } else { last.y + LEVEL });
        nodes.push(GraphNode { row, x: MARGIN + if row.is_main { 0 } else { COLUMN }, y });
    }
    let height = nodes.last().map_or(0, |last| last.y + HEIGHT + 2);
    let node_of = |name: &Option<_>| nodes.iter().find(|node| Some(&node.row.name) == name.as_ref());
    html! {
        svg.graph viewBox={ "0 0 " (2 * MARGIN + COLUMN + WIDTH) " " (height) }
            role="img" aria-label="The recipe, with the route that the run has taken" {
            defs { @for class in ["untaken", "onward", "back"] {
                marker #{ "head-" (class) } .(class) viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7"
                    markerHeight="7" markerUnits="userSpaceOnUse" orient="auto" {
                    path d="M0 0L8 4L0 8z" {}
                }
            } }
            @for node in &nodes {
                @if let Some(to) = node_of(&node.row.on_done) { (edge(node, to, node.row.went_on, "onward")) }
                @if let Some(to) = node_of(&node.row.on_stuck) { (edge(node, to, node.row.went_back, "back")) }
            }
            @for node in &nodes { (node.html(run)) }
        }
    }
}

/// Returns an arrow between two nodes, which the run has followed `times` times. `class` is its CSS class if that is
/// more than 0.
fn edge(from: &GraphNode<'_>, to: &GraphNode<'_>, times: usize, class: &str) -> Markup {
    let class = if times == 0 { "untaken" } else { class };
    let start = from.y + HEIGHT / 2;
    let end = to.y + HEIGHT / 2;
    let (path, label) = if from.x == to.x && to.y == from.y + LEVEL {
        (format!("M{} {}V{}", from.x + WIDTH / 2, from.y + HEIGHT, to.y), (from.x + WIDTH / 2 + 16, to.y - 4))
    } else if from.x == to.x {
        let (side, bulge) =
            if from.x == MARGIN { (from.x, from.x - 30) } else { (from.x + WIDTH, from.x + WIDTH + 30) };
        (
            format!("M{side} {}C{bulge} {0} {bulge} {1} {side} {1}", start - 6, end + 6),
            (side + (bulge - side) / 3, (start + end) / 2),
        )
    } else {
        let (leaves, arrives, shift) =
            if from.x < to.x { (from.x + WIDTH, to.x, -6) } else { (from.x, to.x + WIDTH, 6) };
        let middle = (leaves + arrives) / 2;
        let start = start + shift;
        let end = end + shift;
        (
            format!("M{leaves} {start}C{middle} {start} {middle} {end} {arrives} {end}"),
            (middle, (start + end) / 2 + shift * 3 / 2 + 4),
        )
    };
    html! {
        g.edge.(class) {
            path d=(path) marker-end={ "url(#head-" (class) ")" } {}
            @if times > 1 { text x=(label.0) y=(label.1) { "×" (times) } }
        }
    }
}

impl GraphNode<'_> {
    fn html(&self, run: &RunDetails) -> Markup {
        let row = self.row;
        let status = &run.status;
        let is_current = row.passage == RowVisitState::Current;
        let remarks = [
            is_current.then(|| status.state.to_string()),
            wording::bounces(row, status),
            (row.seconds > 0.0 && row.bounces == 0).then(|| duration(row.seconds)),
            (row.cost.0 > 0.0 && !is_current).then(|| row.cost.to_string()),
        ];
        let remarks: Vec<String> = remarks.into_iter().flatten().collect();
        let tone = if is_current { Tone::of_state(status.state) } else { Tone::Plain };
        html! {
            g.node.(row.passage).(tone.class()) data-row=(row.name)
                transform={ "translate(" (self.x) " " (self.y) ")" } {
                title { (row.name) ", " (row.engine) ": " (row.passage) }
                rect width=(WIDTH) height=(HEIGHT) rx="6" {}
                text x=(WIDTH / 2) y=(if remarks.is_empty() { 23 } else { 16 }) { (shorten(&row.name.0, 20)) }
                text.remark x=(WIDTH / 2) y="31" { (remarks.join(" · ")) }
            }
        }
    }
}
