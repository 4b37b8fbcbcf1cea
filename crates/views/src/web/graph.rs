//! The recipe as a drawing: the rows of a sound run from top to bottom, and beside each those that its bounce leads to.

use maud::{Markup, html};
use sys::text::{duration, shorten};
use view_models::{Dossier, Passage, Station};

use crate::{Tone, wording};

const WIDTH: i32 = 160;
const HEIGHT: i32 = 38;
const LEVEL: i32 = HEIGHT + 16;
const COLUMN: i32 = WIDTH + 44;
/// Room at the sides for the edges that go around.
const MARGIN: i32 = 34;

/// A row, and its top left corner.
struct Node<'a> {
    station: &'a Station,
    x: i32,
    y: i32,
}

pub(super) fn of(dossier: &Dossier) -> Markup {
    let mut nodes: Vec<Node<'_>> = Vec::new();
    for station in &dossier.route {
        let y = nodes
            .last()
            .map_or(2, |last| if last.station.is_main && !station.is_main { last.y } else { last.y + LEVEL });
        nodes.push(Node { station, x: MARGIN + if station.is_main { 0 } else { COLUMN }, y });
    }
    let height = nodes.last().map_or(0, |last| last.y + HEIGHT + 2);
    let node_of = |name: &Option<_>| nodes.iter().find(|node| Some(&node.station.name) == name.as_ref());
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
                @if let Some(to) = node_of(&node.station.on_done) { (edge(node, to, node.station.went_on, "onward")) }
                @if let Some(to) = node_of(&node.station.on_stuck) { (edge(node, to, node.station.went_back, "back")) }
            }
            @for node in &nodes { (node.html(dossier)) }
        }
    }
}

fn edge(from: &Node<'_>, to: &Node<'_>, times: usize, class: &str) -> Markup {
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

impl Node<'_> {
    fn html(&self, dossier: &Dossier) -> Markup {
        let station = self.station;
        let status = &dossier.status;
        let is_current = station.passage == Passage::Current;
        let remarks = [
            is_current.then(|| status.state.to_string()),
            wording::bounces(station, status),
            (station.seconds > 0.0 && station.bounces == 0).then(|| duration(station.seconds)),
            (station.cost.0 > 0.0 && !is_current).then(|| station.cost.to_string()),
        ];
        let remarks: Vec<String> = remarks.into_iter().flatten().collect();
        let tone = if is_current { Tone::of_state(status.state) } else { Tone::Plain };
        html! {
            g.node.(station.passage).(tone.class()) data-row=(station.name)
                transform={ "translate(" (self.x) " " (self.y) ")" } {
                title { (station.name) ", " (station.engine) ": " (station.passage) }
                rect width=(WIDTH) height=(HEIGHT) rx="6" {}
                text x=(WIDTH / 2) y=(if remarks.is_empty() { 23 } else { 16 }) { (shorten(&station.name.0, 20)) }
                text.remark x=(WIDTH / 2) y="31" { (remarks.join(" · ")) }
            }
        }
    }
}
