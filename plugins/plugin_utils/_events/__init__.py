"""The logic of the event sources in extensions/eda."""
