"""An additive model's design: each row's place in a few small tables, and no matrix."""
