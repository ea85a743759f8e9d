"""Standing loops: a regulator or a schedule, which decides at each tick whether a run is due."""
