"""A live ramp: its arms' traffic, the guards, the result, the plan, and its use as a holdout. See docs/ramp.md."""
