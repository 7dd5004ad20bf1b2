//! `doctor`: one line for each check of an installation.

use std::process::ExitCode;

use console::style;

use super::{connect::Globals, exit::ATTENTION, input::KcpExports, terminal};
use crate::doctor::{self, Finding};

pub async fn run(kcp: KcpExports, globals: &Globals) -> anyhow::Result<ExitCode> {
    let api = globals.connect()?;
    let home = globals.home(&api).await?;
    let findings = doctor::examine(api, home, globals.namespace.as_deref(), kcp.open(globals).await?.as_ref()).await?;
    let mut rows = Vec::new();
    for (name, finding) in &findings {
        let (mark, text, remedy) = match finding {
            Finding::Pass(text) => (style("ok").green(), text, None),
            Finding::Warn(text, remedy) => (style("warn").yellow(), text, Some(remedy)),
            Finding::Fail(text, remedy) => (style("FAIL").red(), text, Some(remedy)),
        };
        rows.push(vec![mark.to_string(), (*name).into(), terminal::clean(text).into()]);
        rows.extend(
            remedy.map(|remedy| vec![String::new(), String::new(), format!("to mend: {}", terminal::clean(remedy))]),
        );
    }
    terminal::print(&terminal::table(&rows))?;
    let has_failed = findings.iter().any(|(_, finding)| matches!(finding, Finding::Fail(..)));
    Ok(if has_failed { ATTENTION.into() } else { ExitCode::SUCCESS })
}
