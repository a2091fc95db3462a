"""Run the jobs of all clusters of a task, on our own processes and threads."""
