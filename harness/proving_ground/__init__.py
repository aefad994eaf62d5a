"""One simulator of production with a planted truth, in which each hazard is a switch."""
