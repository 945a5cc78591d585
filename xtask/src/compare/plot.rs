//! Curves over message size, as SVG.

use std::fmt::Write;

use super::report::bytes;

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 360.0;
const LEFT: f64 = 56.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 44.0;
const BOTTOM: f64 = HEIGHT - 48.0;
/// Distinct to colour-blind readers too. The first is Halyard's.
const COLOURS: [&str; 7] = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#555555"];

/// A name, and a value at each size.
pub type Curve<'a> = (&'a str, Vec<(usize, f64)>);

#[derive(Clone, Copy)]
pub enum Scale {
    Linear,
    Logarithmic,
}

impl Scale {
    fn apply(self, value: f64) -> f64 {
        match self {
            Scale::Linear => value,
            Scale::Logarithmic => value.log10(),
        }
    }

    /// Round values that span the range.
    fn ticks(self, (least, most): (f64, f64)) -> Vec<f64> {
        match self {
            Scale::Logarithmic => (least.log10().floor() as i32..=most.log10().ceil() as i32)
                .map(|power| 10f64.powi(power))
                .collect(),
            Scale::Linear => {
                let power = 10f64.powf((most / 5.0).log10().floor());
                let step =
                    [1.0, 2.0, 5.0].map(|factor| factor * power).into_iter().find(|step| most / step <= 8.0);
                let step = step.unwrap_or(10.0 * power);
                (0..=(most / step).ceil() as u32).map(|index| f64::from(index) * step).collect()
            }
        }
    }
}

/// None unless some curve has two points. The first curve is drawn boldest.
pub fn svg(title: &str, scale: Scale, curves: &[Curve]) -> Option<String> {
    curves.iter().find(|(_, points)| points.len() > 1)?;
    let points = || curves.iter().flat_map(|(_, points)| points);
    let (first, last) = range(points().map(|&(size, _)| (size as f64).log2()));
    let ticks = scale.ticks(range(points().map(|&(_, value)| value)));
    let (low, high) = range(ticks.iter().map(|&tick| scale.apply(tick)));
    let x = |size: usize| LEFT + ((size as f64).log2() - first) / (last - first) * (RIGHT - LEFT);
    let y = |value: f64| BOTTOM - (scale.apply(value) - low) / (high - low) * (BOTTOM - TOP);

    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {HEIGHT}' width='{WIDTH}' \
         font-family='sans-serif' font-size='12'>\n<rect width='{WIDTH}' height='{HEIGHT}' fill='white'/>\n"
    );
    svg += &text(LEFT, 26.0, "font-size='15' font-weight='bold'", title);
    svg += &text((LEFT + RIGHT) / 2.0, HEIGHT - 10.0, "text-anchor='middle'", "Message size");
    for tick in ticks {
        svg += &line(&[(LEFT, y(tick)), (RIGHT, y(tick))], "#dddddd", 1.0);
        svg += &text(LEFT - 6.0, y(tick) + 4.0, "text-anchor='end'", &(tick as f32).to_string());
    }
    for power in (first.ceil() as u32..=last as u32).rev().step_by(3) {
        svg += &line(&[(x(1 << power), TOP), (x(1 << power), BOTTOM)], "#eeeeee", 1.0);
        svg += &text(x(1 << power), BOTTOM + 18.0, "text-anchor='middle'", &bytes(1 << power));
    }
    for (index, (name, points)) in curves.iter().enumerate().rev() {
        let (colour, width) = (COLOURS[index % COLOURS.len()], if index == 0 { 3.0 } else { 1.5 });
        let places: Vec<_> = points.iter().map(|&(size, value)| (x(size), y(value))).collect();
        let legend = TOP + 16.0 + 17.0 * index as f64;
        svg += &line(&places, colour, width);
        svg += &line(&[(LEFT + 12.0, legend), (LEFT + 36.0, legend)], colour, width);
        svg += &text(LEFT + 42.0, legend + 4.0, "", name);
    }
    Some(svg + "</svg>\n")
}

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), value| (least.min(value), most.max(value)))
}

fn line(points: &[(f64, f64)], colour: &str, width: f64) -> String {
    let mut places = String::new();
    for (x, y) in points {
        let _ = write!(places, "{x:.1},{y:.1} ");
    }
    format!(
        "<polyline points='{}' fill='none' stroke='{colour}' stroke-width='{width}'/>\n",
        places.trim_end()
    )
}

fn text(x: f64, y: f64, attributes: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x='{x:.1}' y='{y:.1}' {attributes}>{words}</text>\n")
}
