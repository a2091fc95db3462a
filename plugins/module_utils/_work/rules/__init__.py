"""Make the engine's decisions, as pure functions of the model."""
