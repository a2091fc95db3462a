"""Run Argo CD's and Helm's hooks."""
