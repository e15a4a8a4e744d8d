//! The SVG plots in docs/.

use std::{error::Error, fs, path::Path};

use lab::report::Progress;
use lab::score::{Fate, Outcome};
use lab::workload::Workload;
use plotters::{coord::Shift, element::DashedPathElement, prelude::*};

use crate::scenarios;

/// A shedder's name, its label, and a colour-blind-safe colour. The last is drawn on top.
const SHEDDERS: [(&str, &str, RGBColor); 4] = [
    ("none", "no shedder", RGBColor(190, 190, 190)),
    ("tower-20", "tower load_shed, limit 20", RGBColor(230, 159, 0)),
    ("acc-vegas", "tower-acc Vegas", RGBColor(213, 94, 0)),
    ("shed", "tower-shed", RGBColor(0, 114, 178)),
];

/// Lines that lie underneath are wider, so that they still show where several coincide.
const WIDTHS: [u32; SHEDDERS.len()] = [7, 4, 2, 3];

/// The CPU time of the plotted handler, and the requests a second that it can serve on its one core.
const COST: f64 = 0.002;
const CAPACITY: f64 = 1.0 / COST;

/// Offered loads, in multiples of the capacity.
const LOADS: [f64; 6] = [0.5, 0.9, 1.25, 2.0, 3.0, 4.0];

/// Runs are shorter than those of the tables, so that all of them take under three minutes.
const SWEEP_SCALE: f64 = 0.4;

const STEP: f64 = 0.25;
const FONT: &str = "sans-serif";

type Fallible = Result<(), Box<dyn Error>>;
type Line = Vec<(f64, f64)>;

pub fn draw(scale: f64, seed: u64) -> Fallible {
    let surge = scenarios::surge_and_recover("surge", scenarios::core(), COST).scaled(scale).seed(seed);
    let sweep = LOADS.map(|times| {
        scenarios::surge(&format!("{times}x"), scenarios::core(), COST, times)
            .scaled(SWEEP_SCALE * scale)
            .seed(seed)
    });
    let seconds: f64 = sweep.iter().chain([&surge]).map(Workload::end).sum();
    let mut progress = Progress::new(SHEDDERS.len() * (LOADS.len() + 1), seconds * SHEDDERS.len() as f64);

    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("docs");
    fs::create_dir_all(&docs)?;
    against_load(&docs.join("goodput.svg"), &sweep, &mut progress)?;
    over_time(&docs.join("surge.svg"), &surge, &mut progress)
}

fn against_load(file: &Path, sweep: &[Workload], progress: &mut Progress) -> Fallible {
    let mut lines = Vec::new();
    for (shedder, ..) in SHEDDERS {
        let mut line = vec![(0.0, 0.0)];
        for scenario in sweep {
            let scored = progress.run(scenario, shedder)?.scored();
            let seconds = scenario.scored.end - scenario.scored.start;
            line.push((scored.requests() as f64 / seconds, scored.count_on_time() as f64 / seconds));
        }
        lines.push(line);
    }
    let most = CAPACITY * LOADS[LOADS.len() - 1] * 1.05;
    let panel = Panel {
        x: ("requests offered a second", most),
        y: ("on-time answers a second", CAPACITY * 1.2),
        guide: ("a perfect shedder", vec![(0.0, 0.0), (CAPACITY, CAPACITY), (most, CAPACITY)]),
        lines,
        legend: Some(SeriesLabelPosition::MiddleRight),
    };
    save(file, "Goodput against load: a 2 ms CPU handler on one core", 440, [panel])
}

fn over_time(file: &Path, surge: &Workload, progress: &mut Progress) -> Fallible {
    let mut series = Vec::new();
    for (shedder, ..) in SHEDDERS {
        series.push(progress.run(surge, shedder)?.series(STEP));
    }
    let lines = |figure: fn(&Outcome) -> usize| -> Vec<Line> {
        let point = |(start, step): &(f64, Outcome)| (start + STEP / 2.0, figure(step) as f64 / STEP);
        series.iter().map(|steps| steps.iter().map(point).collect()).collect()
    };
    let length = surge.end();
    let answers = Panel {
        x: ("", length),
        y: ("on-time answers a second", CAPACITY * 1.6),
        guide: ("capacity", vec![(0.0, CAPACITY), (length, CAPACITY)]),
        lines: lines(Outcome::count_on_time),
        legend: None,
    };
    let timeouts = Panel {
        x: ("seconds", length),
        y: ("timeouts a second", CAPACITY * 5.0),
        guide: ("requests offered", lines(Outcome::requests).swap_remove(0)),
        lines: lines(|step| step.count_of(Fate::TimedOut)),
        legend: Some(SeriesLabelPosition::UpperRight),
    };
    save(file, "A surge to four times capacity (500 a second): a 2 ms CPU handler", 600, [answers, timeouts])
}

fn save<const N: usize>(file: &Path, title: &str, height: u32, panels: [Panel; N]) -> Fallible {
    let page = SVGBackend::new(file, (860, height)).into_drawing_area();
    page.fill(&WHITE)?;
    let areas = page.margin(12, 0, 0, 0).titled(title, (FONT, 22))?.split_evenly((N, 1));
    for (panel, area) in panels.into_iter().zip(&areas) {
        panel.draw(area)?;
    }
    page.present()?;
    eprintln!("wrote {}", file.display());
    Ok(())
}

/// One chart: a line for each of [`SHEDDERS`], and a dashed one to compare them with.
struct Panel {
    /// The axis's label and its upper end.
    x: (&'static str, f64),
    y: (&'static str, f64),
    guide: (&'static str, Line),
    lines: Vec<Line>,
    legend: Option<SeriesLabelPosition>,
}

impl Panel {
    fn draw(self, area: &DrawingArea<SVGBackend<'_>, Shift>) -> Fallible {
        let mut chart = ChartBuilder::on(area)
            .margin(12)
            .x_label_area_size(44)
            .y_label_area_size(64)
            .build_cartesian_2d(0.0..self.x.1, 0.0..self.y.1)?;
        let plain = |value: &f64| value.to_string();
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style((FONT, 16))
            .x_desc(self.x.0)
            .y_desc(self.y.0)
            .x_labels(12)
            .y_labels(7)
            .x_label_formatter(&plain)
            .y_label_formatter(&plain)
            .draw()?;

        let (label, guide) = self.guide;
        chart
            .draw_series(DashedLineSeries::new(guide, 5, 4, BLACK.into()))?
            .label(label)
            .legend(|(x, y)| DashedPathElement::new([(x, y), (x + 22, y)], 5, 4, BLACK));
        for (((_, label, colour), width), line) in SHEDDERS.into_iter().zip(WIDTHS).zip(self.lines) {
            let style = colour.stroke_width(width);
            chart
                .draw_series(LineSeries::new(line, style))?
                .label(label)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 22, y)], style));
        }
        if let Some(position) = self.legend {
            let mut legend = chart.configure_series_labels();
            legend.position(position).label_font((FONT, 16)).background_style(WHITE).draw()?;
        }
        Ok(())
    }
}
