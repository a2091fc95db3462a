"""Do the part of a check that needs the spoke: reach a Service, or run a chart's test hooks."""
