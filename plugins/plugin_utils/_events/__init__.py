"""Implement the Event-Driven Ansible event sources in extensions/eda."""
