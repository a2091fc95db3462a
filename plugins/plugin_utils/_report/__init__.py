"""Report on a run: as terminal lines, a table, an HTML page, or files."""
