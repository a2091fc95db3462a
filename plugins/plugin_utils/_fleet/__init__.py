"""The fleet runner, which serves all clusters of a task on its own processes and threads."""
