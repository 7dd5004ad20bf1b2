mod fields;
mod names;
mod restarts;
