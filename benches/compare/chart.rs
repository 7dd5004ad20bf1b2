//! Bars as SVG, each panel on a linear scale of its own.

const ROW: usize = 24;
const LEFT: f64 = 240.0;
const LONGEST_BAR: f64 = 380.0;

type Panel<'a> = (&'a str, &'a [(&'a str, f64)]);

pub fn draw(panels: &[Panel<'_>]) -> String {
    let mut shapes = String::new();
    let mut y = 0;
    for (title, bars) in panels {
        y += ROW + 6;
        shapes += &format!("<text x=\"12\" y=\"{y}\" font-weight=\"bold\">{title}: CPU per review</text>\n");
        let longest = bars.iter().map(|(_, micros)| *micros).fold(0.0, f64::max);
        for (name, micros) in *bars {
            y += ROW;
            let width = LONGEST_BAR * micros / longest;
            let colour = if ["floor", "OPA"].contains(name) { "#9aa0a6" } else { "#1a73e8" };
            shapes += &format!("<text x=\"{}\" y=\"{y}\" text-anchor=\"end\">{name}</text>", LEFT - 8.0);
            shapes +=
                &format!("<rect x=\"{LEFT}\" y=\"{}\" width=\"{width:.1}\" height=\"16\" fill=\"{colour}\"/>", y - 13);
            shapes += &format!("<text x=\"{:.1}\" y=\"{y}\">{micros:.1} µs</text>\n", LEFT + width + 6.0);
        }
        y += 6;
    }
    let size = format!("width=\"720\" height=\"{}\"", y + 10);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} font-family=\"sans-serif\" font-size=\"12\">\n<rect {size} fill=\"white\"/>\n{shapes}</svg>\n"
    )
}
