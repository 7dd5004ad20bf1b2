//! A progress bar for work that takes long.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};
use parking_lot::Mutex;

/// Drawn on standard error, and only if that is a terminal. While one bar is in use, any other is hidden.
pub fn bar(what: &'static str, length: usize) -> ProgressBar {
    static SHOWN: Mutex<Option<WeakProgressBar>> = Mutex::new(None);
    let mut shown = SHOWN.lock();
    if shown.as_ref().and_then(WeakProgressBar::upgrade).is_some_and(|bar| !bar.is_finished()) {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(length as u64).with_style(style).with_prefix(what).with_finish(ProgressFinish::AndClear);
    *shown = Some(bar.downgrade());
    bar
}
