"""Hold the controller's code that runs inside Ansible: tasks, variables, connections and the display."""
