mod exposures;
mod fields;
mod names;
mod restarts;
